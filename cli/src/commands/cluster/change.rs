//! Changing a cluster that has been booked.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, value_parser};
use ionet_client::display::{TokenAmounts, dollars, duration, time};
use ionet_client::economics::hours::{HOUR, after};
use ionet_client::market::state::{Cluster, MAX_BOOKING_HOURS};
use ionet_client::{Client, Pubkey, Renewal};
use ionet_rent::{ExtensionOrder, Hours, ReplacementOrder};

use super::live;
use crate::context::Context;
use crate::output::Output;
use crate::renting::{Named, Printer, view};
use crate::{files, values};

#[derive(Args)]
pub struct Stop {
    #[command(flatten)]
    pub named: Named,
    /// How long to wait for the workers' last checkpoints
    #[arg(long, default_value = "20s", value_name = "DURATION", value_parser = values::duration)]
    pub wait: u32,
}

impl Stop {
    pub async fn run(self, context: &Context, client: &Client) -> Result<Output> {
        let address = context.cluster(client, &self.named.cluster).await?;
        let Some(cluster) = client.find::<Cluster>(&address).await? else {
            return view::show(context, client, address).await;
        };
        let committed_until =
            cluster.started_at().map(|start| after(start, cluster.order.committed_hours * HOUR));
        if cluster.status.end.is_none() && committed_until > Some(client.now().await?) {
            context
                .confirm("The commitment is not over, so stopping forfeits the discount on the time used.")?;
        }
        let signature = context.submit(client, &[client.cluster_stop(context.wallet()?, address)]).await?;
        let rental = context.renter(client, &Printer::new(false), None).await?.rental(address);
        let account = rental.settle(Duration::from_secs(self.wait.into())).await?;
        let record = rental.record().await?;
        let Output { mut text, mut json } = view::account(&account, record.name)?;
        if record.has_volume && account.status.started_at != 0 {
            crate::commands::volume::start_keeper(context, &rental).await?;
            match rental.until_volume_is_saved(Duration::from_secs(self.wait.into())).await {
                Ok(status) => {
                    text += &format!("\n{}", view::volume(&status));
                    json["volume"] = serde_json::json!(status);
                }
                Err(error) => {
                    text += &format!(
                        "\nWarning: the volume's last save is not safe yet, and is tried for a week: {error}."
                    )
                }
            }
        }
        if account.funds.held > 0 {
            let until = time(after(client.now().await?, cluster.rules.checkpoint_grace));
            text += &format!(
                "\nThat much is held for last checkpoints. What they do not bill by {until} is refunded by `ionet cluster settle`."
            );
        }
        Ok(Output::sent(text, json, signature))
    }
}

#[derive(Args)]
pub struct Extend {
    #[command(flatten)]
    pub named: Named,
    /// How many hours to add
    #[arg(long, required_unless_present = "to", value_parser = value_parser!(u32).range(1..=i64::from(MAX_BOOKING_HOURS)))]
    pub hours: Option<u32>,
    /// The hours that it should have in all. This form is harmless to repeat
    #[arg(long, conflicts_with = "hours", value_name = "HOURS")]
    pub to: Option<u32>,
    #[arg(long, default_value = "1", value_name = "PERCENT", value_parser = values::percent)]
    slippage: u16,
    /// The key file of the cluster's sponsor, if they pay for this too
    #[arg(long, value_name = "FILE")]
    pub payer: Option<PathBuf>,
    /// Extend it beyond the life of the host's key to the store, which will then get no outputs or state
    #[arg(long)]
    no_store: bool,
}

impl Extend {
    pub async fn run(self, context: &Context, client: &Client) -> Result<Output> {
        let address = live(context, client, &self.named).await?;
        let rental = context.renter(client, &Printer::new(false), None).await?.rental(address);
        let payer = self.payer.as_deref().map_or_else(|| context.key(), |path| Ok(files::read_key(path)?))?;
        let order = ExtensionOrder {
            hours: self.to.map_or(Hours::More(self.hours.unwrap_or(0)), Hours::InAll),
            slippage_bps: self.slippage,
            may_outlast_store: self.no_store,
        };
        let Some(renewal) = rental.plan_extension(order, &payer).await? else {
            return view::show(context, client, address).await;
        };
        let total = renewal.total_hours;
        let hours = total - renewal.cluster.status.hours;
        let Renewal { hourly, hourly_before, deposit, token, limits, .. } = &renewal;
        let mut change = match hourly == hourly_before {
            true => String::new(),
            false => format!(", where the time so far costs ${}", dollars(hourly_before.0)),
        };
        if renewal.most_hourly() > *hourly {
            change += &format!(
                ". Should hosts raise them meanwhile, it is at most ${}",
                dollars(renewal.most_hourly().0)
            );
        }
        if let Some(limits) = limits {
            change += &format!(
                ". The ceiling for replacements becomes ${} a processor-hour",
                dollars(limits.max_price)
            );
        }
        context.show_and_confirm(&format!(
            "{hours} more hours cost ${} an hour at the listed prices{change}. That puts {} into escrow.",
            dollars(hourly.0),
            token.show(*deposit)
        ))?;
        let signature = rental.extend(&renewal, &payer).await?;
        let Output { text, json } = view::show(context, client, address).await?;
        Ok(Output::sent(format!("Extended to {total} hours.\n{text}"), json, signature))
    }
}

#[derive(Args)]
pub struct Replace {
    #[command(flatten)]
    named: Named,
    /// The device to remove
    #[arg(long, required_unless_present = "with", value_name = "DEVICE", value_parser = values::address)]
    remove: Option<Pubkey>,
    /// The device to add, paid for from the same escrow
    #[arg(long, value_name = "DEVICE", value_parser = values::address)]
    with: Option<Pubkey>,
    /// Agree to the token's present price, if an hour of the cluster then costs at most this many tokens.
    /// It is needed once that price has halved or doubled, and only the renter may give it
    #[arg(long, requires = "with", value_name = "TOKENS")]
    max_hourly_cost: Option<String>,
}

impl Replace {
    pub async fn run(self, context: &Context, client: &Client) -> Result<Output> {
        let address = live(context, client, &self.named).await?;
        let rental = context.renter(client, &Printer::new(false), None).await?.rental(address);
        let order =
            ReplacementOrder { remove: self.remove, add: self.with, max_hourly_cost: self.max_hourly_cost };
        let plan = rental.plan_replacement(&order).await?;
        if let Some((device, hourly)) = self.with.zip(plan.hourly) {
            let mut cost = format!("Device {device} costs ${} an hour.", dollars(hourly));
            if plan.seconds_short > 0 {
                cost += &format!(
                    " The escrow covers it until {} before the cluster's end.",
                    duration(plan.seconds_short)
                );
            }
            context.confirm(&cost)?;
        }
        let signature = rental.replace(&plan).await?;
        let Output { text, json } = view::show(context, client, address).await?;
        Ok(Output::sent(text, json, signature))
    }
}
