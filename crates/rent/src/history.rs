//! A renter's rentals, open and past, and what they have cost.

use std::collections::HashMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use ionet_client::api::{Api, base58, found};
use ionet_client::economics::Checked;
use ionet_client::events::{ClusterAction, Event, LeaseAction};
use ionet_client::market::state::{ClusterStatus, EndReason, Funds, PaymentToken};
use ionet_client::{Client, Pubkey, Signature, values};
use ionet_job::Roster;
use serde::Deserialize;

use crate::{Account, Error, ProgressStore, Result};

const CONCURRENT_READS: usize = 8;
const END_REASONS: [EndReason; 8] = {
    use EndReason::*;
    [Stopped, Expired, HostLost, Finished, Replaced, Declined, Unready, NotStarted]
};

/// One rental, with its amounts in the token's base units.
#[derive(Clone, Debug)]
pub struct Summary {
    pub cluster: Pubkey,
    /// Known for a job that was started with this progress store.
    pub name: Option<String>,
    pub token: PaymentToken,
    pub hours: u32,
    pub started_at: Option<i64>,
    pub ended_at: Option<i64>,
    pub end_reason: Option<String>,
    pub seconds_left: Option<u32>,
    pub deposit: u64,
    pub paid: u64,
    pub fees: u64,
    pub refund: u64,
    pub in_escrow: u64,
}

impl Summary {
    pub fn of(account: &Account, name: Option<String>) -> Result<Self> {
        let Account { status, funds, .. } = account;
        Ok(Self {
            cluster: account.cluster,
            name,
            token: account.token.clone(),
            hours: status.hours,
            started_at: (status.started_at != 0).then_some(status.started_at),
            ended_at: status.end.map(|_| status.ended_at),
            end_reason: status.end.map(|reason| reason.name().into()),
            seconds_left: account.seconds_left,
            deposit: funds.deposited,
            paid: funds.earned,
            fees: funds.fees,
            refund: funds.refunded,
            in_escrow: funds.free.plus(funds.held)?,
        })
    }

    pub fn state(&self) -> &'static str {
        match (self.ended_at, self.started_at) {
            (Some(_), _) => "ended",
            (None, None) => "starting",
            (None, Some(_)) => "running",
        }
    }
}

/// A row of the indexer's list of clusters.
#[derive(Deserialize)]
struct Indexed {
    #[serde(with = "base58")]
    address: Pubkey,
    #[serde(with = "base58")]
    mint: Pubkey,
    #[serde(with = "base58")]
    renter: Pubkey,
    hours: u32,
    started_at: Option<i64>,
    ended_at: Option<i64>,
    end_reason: Option<String>,
    deposit: String,
    earned: String,
    fees: String,
    refund: String,
    in_escrow: String,
}

impl Indexed {
    fn summary(self, tokens: &[PaymentToken]) -> Result<Summary> {
        let wrong = |cause: String| {
            Error::Other(anyhow::anyhow!("the indexer is wrong about {}: {cause}", self.address))
        };
        let token = tokens.iter().find(|token| token.mint == self.mint);
        let token = token.ok_or_else(|| wrong("its token is not listed".into()))?;
        let amount = |text: &str| values::amount(text, token.decimals).map_err(wrong);
        Ok(Summary {
            cluster: self.address,
            name: None,
            token: token.clone(),
            hours: self.hours,
            started_at: self.started_at,
            ended_at: self.ended_at,
            end_reason: self.end_reason.clone(),
            seconds_left: None,
            deposit: amount(&self.deposit)?,
            paid: amount(&self.earned)?,
            fees: amount(&self.fees)?,
            refund: amount(&self.refund)?,
            in_escrow: amount(&self.in_escrow)?,
        })
    }
}

/// The open rentals come from the chain. With an indexer's `api`, the closed ones are added. The latest come first.
pub async fn rentals(
    client: &Client,
    api: Option<&Api>,
    store: &dyn ProgressStore,
    renter: &Pubkey,
) -> Result<Vec<Summary>> {
    let open: Vec<Pubkey> = client.clusters_of(renter).await?.iter().map(|cluster| cluster.address).collect();
    let read = |cluster| async move { Summary::of(&Account::read(client, cluster).await?, None) };
    let mut summaries: Vec<Summary> =
        stream::iter(open.clone()).map(read).buffered(CONCURRENT_READS).try_collect().await?;
    if let Some(api) = api {
        let tokens: Vec<PaymentToken> = client.all().await?.into_iter().map(|token| token.account).collect();
        for row in indexed(api, renter).await?.into_iter().filter(|row| !open.contains(&row.address)) {
            summaries.push(row.summary(&tokens)?);
        }
    }
    let mut records: HashMap<_, _> = store.rentals().await?.into_iter().collect();
    for summary in &mut summaries {
        summary.name = records.remove(&summary.cluster).and_then(|record| record.name);
    }
    summaries.sort_by_key(|one| {
        std::cmp::Reverse((one.started_at.or(one.ended_at).unwrap_or(i64::MAX), one.cluster))
    });
    Ok(summaries)
}

/// For a cluster that has closed, and whose start the RPC node has forgotten. It has no more than the API gives.
pub(crate) async fn indexed_account(client: &Client, api: &Api, cluster: Pubkey) -> Result<Option<Account>> {
    #[derive(Deserialize)]
    struct Detail {
        cluster: Indexed,
    }
    let detail = found(api.get::<Detail>(&format!("/v1/clusters/{cluster}"), &[("limit", 1)]).await)?;
    let Some(Detail { cluster: row }) = detail else { return Ok(None) };
    let (renter, token) = (row.renter, client.fetch_token(&row.mint).await?);
    let past = row.summary(std::slice::from_ref(&token))?;
    let (started_at, ended_at) = (past.started_at.unwrap_or(0), past.ended_at.unwrap_or(0));
    let end = END_REASONS.into_iter().find(|reason| Some(reason.name()) == past.end_reason.as_deref());
    let funds = Funds {
        deposited: past.deposit,
        free: past.in_escrow,
        earned: past.paid,
        fees: past.fees,
        refunded: past.refund,
        ..Funds::default()
    };
    let status = ClusterStatus { hours: past.hours, started_at, ended_at, end, ..ClusterStatus::default() };
    Ok(Some(Account {
        cluster,
        renter,
        token,
        status,
        funds,
        seconds_left: None,
        unreported: 0,
        leases: Vec::new(),
    }))
}

async fn indexed(api: &Api, renter: &Pubkey) -> Result<Vec<Indexed>> {
    Ok(api.every("/v1/clusters", &[("renter", renter.to_string())]).await?)
}

/// What some rentals in one token have cost, in its base units.
#[derive(Clone, Debug)]
pub struct Spend {
    pub group: String,
    pub token: PaymentToken,
    pub rentals: u32,
    pub paid: u64,
    pub fees: u64,
}

/// Adds up what was charged from `since` on, by group and token. Time counts when it is settled, which is hourly.
pub async fn spend(
    client: &Client,
    rentals: &[Summary],
    since: i64,
    group_of: impl Fn(&Summary) -> String,
) -> Result<Vec<Spend>> {
    let mut groups: Vec<Spend> = Vec::new();
    for rental in rentals.iter().filter(|rental| rental.ended_at.is_none_or(|end| end >= since)) {
        let Some(started_at) = rental.started_at else { continue };
        let (paid_before, fees_before) =
            if started_at < since { charged_before(client, &rental.cluster, since).await? } else { (0, 0) };
        let (group, token) = (group_of(rental), &rental.token);
        let place = groups.iter().position(|one| one.group == group && one.token.mint == token.mint);
        let place = place.unwrap_or_else(|| {
            groups.push(Spend { group, token: token.clone(), rentals: 0, paid: 0, fees: 0 });
            groups.len() - 1
        });
        let total = &mut groups[place];
        total.rentals = total.rentals.plus(1)?;
        total.paid = total.paid.plus(rental.paid.minus(paid_before)?)?;
        total.fees = total.fees.plus(rental.fees.minus(fees_before)?)?;
    }
    groups.sort_by_key(|one| (one.token.terms.symbol, std::cmp::Reverse(one.paid)));
    Ok(groups)
}

/// What had been paid for a rental before that time, and its fees.
async fn charged_before(client: &Client, cluster: &Pubkey, time: i64) -> Result<(u64, u64)> {
    let events = client.history(cluster).await?.into_iter().flat_map(|transaction| transaction.events);
    let mut charged = None;
    for event in events.filter(|event| event.stamp().account == *cluster && event.stamp().time < time) {
        if let Event::ClusterChanged(changed) = event {
            charged = Some((changed.funds.earned, changed.funds.fees));
        }
    }
    let forgotten = || {
        anyhow::anyhow!(
            "the RPC node has forgotten the start of cluster {cluster}, so its cost cannot be divided"
        )
    };
    Ok(charged.ok_or_else(forgotten)?)
}

/// Tokens that entered or left a cluster's escrow.
#[derive(Clone, Debug)]
pub struct Payment {
    pub time: i64,
    pub what: &'static str,
    pub amount: u64,
    pub signature: Signature,
}

/// The oldest come first. The flag is false if the RPC node has forgotten the start, so that some are missing.
pub async fn payments(client: &Client, cluster: &Pubkey) -> Result<(Vec<Payment>, bool)> {
    let (mut payments, mut is_whole) = (Vec::new(), false);
    for transaction in client.history(cluster).await? {
        let mut for_stakers = false;
        for event in transaction.events {
            let (what, amount) = match &event {
                Event::LeaseChanged(lease) => {
                    for_stakers = matches!(lease.action, LeaseAction::PaidStakers { .. });
                    continue;
                }
                _ if event.stamp().account != *cluster => continue,
                Event::ClusterOpened(opened) => {
                    is_whole = true;
                    ("deposit", opened.funds.deposited)
                }
                Event::ClusterChanged(changed) if changed.amount > 0 => {
                    (purpose(changed.action, for_stakers), changed.amount)
                }
                _ => continue,
            };
            payments.push(Payment {
                time: event.stamp().time,
                what,
                amount,
                signature: transaction.signature,
            });
        }
    }
    Ok((payments, is_whole))
}

fn purpose(action: ClusterAction, for_stakers: bool) -> &'static str {
    match action {
        ClusterAction::Extended => "deposit",
        ClusterAction::Refunded => "refund",
        ClusterAction::Swept => "fee to the treasury",
        ClusterAction::Burned => "fee burned",
        ClusterAction::Converted => "fee to the desk",
        _ if for_stakers => "paid to stakers",
        _ => "paid to the supplier",
    }
}

/// What each lease in a roster has cost before fees, by its address. A closed one is found in the cluster's history.
pub async fn lease_costs(
    client: &Client,
    account: &Account,
    roster: &Roster,
) -> Result<HashMap<String, u64>> {
    let mut costs: HashMap<_, _> =
        account.leases.iter().map(|lease| (lease.lease.to_string(), lease.cost)).collect();
    let mut holders = roster.seats.iter().flat_map(|seat| seat.holder.iter().chain(&seat.former));
    if holders.any(|holder| !costs.contains_key(&holder.lease)) {
        for event in client.history(&account.cluster).await?.into_iter().flat_map(|one| one.events).rev() {
            if let Event::LeaseChanged(changed) = event {
                costs.entry(changed.stamp.account.to_string()).or_insert(changed.status.cost);
            }
        }
    }
    Ok(costs)
}
