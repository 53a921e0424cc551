use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use clap::{Args, value_parser};
use ionet_client::api::Api;
use ionet_client::economics::hours::{HOUR, after};
use ionet_client::events::{Event, LeaseAction};
use ionet_client::market::state::{Cluster, MAX_BOOKING_HOURS, MAX_NODES};
use ionet_client::{Booking, Client, Keypair, Pubkey, Request, Signer, associated_token_account, sha256};
use tokio::time::{Instant, sleep};

use super::view;
use crate::context::{Context, find_token};
use crate::failure::{failure, invalid};
use crate::output::{Output, TokenAmounts, dollars};
use crate::{files, filter, values};

const PENDING_VERSION: u16 = 1;
const POLL: Duration = Duration::from_millis(200);
/// How many offers to look through for those that take the token and the hours.
const SEARCH_DEPTH: usize = 10_000;

#[derive(Args)]
pub struct Book {
    /// Book the cheapest offers that match, as in `ionet offers`
    #[arg(required_unless_present = "device")]
    filter: Option<String>,
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u16).range(1..=i64::from(MAX_NODES)))]
    nodes: u16,
    /// Book these devices instead
    #[arg(long, conflicts_with_all = ["filter", "nodes"], value_delimiter = ',', value_parser = values::address)]
    device: Vec<Pubkey>,
    #[arg(long, value_parser = value_parser!(u32).range(1..=i64::from(MAX_BOOKING_HOURS)))]
    hours: u32,
    #[arg(long, default_value = "usdc", value_name = "TOKEN")]
    pay_in: String,
    /// Commit to all the hours, for the listings' discounts. Stopping early forfeits the discount
    #[arg(long)]
    commit: bool,
    /// The most a processor-hour may cost, replacements included. The deposit covers it
    #[arg(long, value_name = "DOLLARS", value_parser = values::dollars)]
    max_price: Option<u64>,
    /// How far the token's price may move against you before the booking is refused
    #[arg(long, default_value = "1", value_name = "PERCENT", value_parser = values::percent)]
    slippage: u16,
    /// A key that may stop and replace nodes, and never withdraw
    #[arg(long, value_parser = values::address)]
    delegate: Option<Pubkey>,
    /// The key file of a sponsor, who pays and gets the refunds
    #[arg(long, value_name = "FILE")]
    payer: Option<PathBuf>,
    /// How long to wait for the meter to start
    #[arg(long, default_value = "60s", value_name = "DURATION", value_parser = values::duration)]
    wait: u32,
}

impl Book {
    pub async fn run(self, context: &Context, client: &Client) -> Result<Output> {
        let (renter, api) = (context.key()?, context.api(client).await?);
        let payer = self.payer.as_deref().map_or_else(|| context.key(), files::read_key)?;
        let request = Request {
            renter: renter.pubkey(),
            payer: payer.pubkey(),
            delegate: self.delegate,
            mint: find_token(client, &self.pay_in).await?.mint,
            devices: self.device.clone(),
            hours: self.hours,
            committed_hours: if self.commit { self.hours } else { 0 },
            max_price: self.max_price,
            slippage_bps: self.slippage,
            // There is no job to describe yet.
            spec_hash: [0; 32],
        };
        // The same command finds the same file, so a retry after a lost reply finishes one cluster.
        let name = sha256(&borsh::to_vec(&(client.id(), &request, &self.filter, self.nodes))?);
        let pending = context.home().join("bookings").join(hex::encode(&name[..16]));
        let booking = match unfinished(client, &pending).await? {
            Some(booking) => booking,
            None => self.plan(context, client, &api, request).await?,
        };
        files::write(&pending, &borsh::to_vec(&(PENDING_VERSION, &booking))?)?;

        let signatures = client.book(&booking, &api, &renter, &payer).await.inspect_err(|error| {
            if error.is_refusal() {
                files::remove(&pending).ok();
            }
        })?;
        let turned_down = await_start(client, booking.cluster, self.wait).await?;
        if turned_down {
            files::remove(&pending)?;
            return Err(undo(client, booking.cluster, &renter, &payer).await?);
        }
        let mut output = view::show(client, booking.cluster).await?;
        output.json["signatures"] = signatures.iter().map(ToString::to_string).collect();
        output.text.extend(signatures.first().map(|signature| format!("\nSignature: {signature}")));
        files::remove(&pending)?;
        Ok(output)
    }

    async fn plan(
        &self,
        context: &Context,
        client: &Client,
        api: &Api,
        mut request: Request,
    ) -> Result<Booking> {
        if let Some(filter) = &self.filter {
            let (mint, params) = (request.mint.to_string(), *client.fetch_network().await?.params());
            let needed_until = after(client.now().await?, params.start_window + self.hours * HOUR);
            let mut offers = api.offers(&filter::parse(filter).map_err(invalid)?, SEARCH_DEPTH).await?;
            offers.retain(|offer| {
                offer.available_until >= needed_until
                    && (offer.tokens.is_empty() || offer.tokens.contains(&mint))
            });
            if offers.len() < usize::from(self.nodes) {
                let found = offers.len();
                return Err(failure(
                    "NotEnoughOffers",
                    format!(
                        "{found} devices match and take that token and time, and you asked for {}",
                        self.nodes
                    ),
                ));
            }
            request.devices = offers.iter().take(self.nodes.into()).map(|offer| offer.device).collect();
        }
        let (booking, bill) = client.plan(request, rand::random()).await?;
        let (request, token, total) =
            (&booking.request, client.fetch_token(&booking.request.mint).await?, bill.total()?);
        let held = client
            .token_balance(&associated_token_account(&request.payer, &token.mint, &token.token_program))
            .await?;
        if held < total {
            let message = format!(
                "this takes {} and {} holds {}; fund it. Nothing was changed",
                token.show(total),
                request.payer,
                token.whole(held)
            );
            return Err(failure("InsufficientFunds", message));
        }
        context.confirm(&format!(
            "Nodes: {}. Hours: {}. At ${} an hour, that is {} + {} in fees = {} into escrow.\n\
             You are billed by the second, and the rest is refunded. No job runs on the nodes yet.",
            request.devices.len(),
            request.hours,
            dollars(booking.args.order.hourly_budget),
            token.whole(bill.cost),
            token.whole(bill.renter_fees),
            token.show(total),
        ))?;
        Ok(booking)
    }
}

/// The booking that an earlier run of the same command began, unless it can no longer go on.
async fn unfinished(client: &Client, path: &Path) -> Result<Option<Booking>> {
    let Ok(bytes) = std::fs::read(path) else { return Ok(None) };
    let Ok((PENDING_VERSION, booking)) = borsh::from_slice::<(u16, Booking)>(&bytes) else {
        return Err(failure(
            "UnreadableFile",
            format!("{} is damaged; check `ionet cluster list`, then remove it", path.display()),
        ));
    };
    let is_live = match client.find::<Cluster>(&booking.cluster).await? {
        Some(cluster) => cluster.status.end.is_none(),
        None => client.now().await? < booking.args.order.start_deadline,
    };
    Ok(is_live.then_some(booking))
}

/// Waits for the meter, and returns true if a node dropped out first.
async fn await_start(client: &Client, cluster: Pubkey, seconds: u32) -> Result<bool> {
    let give_up = Instant::now() + Duration::from_secs(seconds.into());
    loop {
        let cluster = client.fetch::<Cluster>(&cluster).await?;
        let dropped_out = cluster.started_at().is_none() && cluster.status.active < cluster.order.nodes;
        if dropped_out || cluster.started_at().is_some() || Instant::now() >= give_up {
            return Ok(dropped_out);
        }
        sleep(POLL).await;
    }
}

/// Refunds a cluster that cannot start, and returns the error that says why.
async fn undo(client: &Client, cluster: Pubkey, renter: &Keypair, payer: &Keypair) -> Result<anyhow::Error> {
    client.send(&[client.cluster_stop(renter.pubkey(), cluster)], payer, &[renter]).await?;
    client.tend_cluster(&cluster, payer).await?.into_result()?;
    let mut events = client.history(&cluster).await?.into_iter().flat_map(|transaction| transaction.events);
    let reason = events.find_map(|event| match event {
        Event::LeaseChanged(changed) => match changed.action {
            LeaseAction::Declined { reason } => Some(format!("a worker declined: {reason}")),
            _ => None,
        },
        _ => None,
    });
    Ok(failure(
        "Declined",
        format!("{}. The deposit was refunded in full", reason.as_deref().unwrap_or("a node dropped out")),
    ))
}
