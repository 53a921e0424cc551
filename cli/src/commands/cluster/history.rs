//! What a renter has rented, and what it cost.

use std::time::UNIX_EPOCH;

use anyhow::Result;
use clap::{Args, ValueEnum};
use ionet_client::display::{TokenAmounts, time};
use ionet_client::economics::Checked;
use ionet_client::{Client, Pubkey};
use ionet_rent::Account;
use ionet_rent::history::{self, Payment, Summary};
use serde_json::{Value, json};

use crate::context::Context;
use crate::failure::invalid;
use crate::output::{Output, csv};
use crate::renting::view;
use crate::values;

const UNNAMED: &str = "(no name)";

#[derive(Args)]
pub struct List {
    /// [default: your own]
    #[arg(long, value_parser = values::address)]
    pub renter: Option<Pubkey>,
    /// Add those that have been closed, from the indexer
    #[arg(long)]
    pub all: bool,
}

impl List {
    pub async fn run(self, context: &Context, client: &Client) -> Result<Output> {
        let api = if self.all { Some(context.current_api(client).await?) } else { None };
        let renter = context.wallet_or(self.renter)?;
        let rentals = history::rentals(client, api.as_ref(), &context.progress_store(), &renter).await?;
        let columns = [
            "name",
            "cluster",
            "state",
            "end_reason",
            "started_at",
            "hours",
            "token",
            "deposit",
            "paid",
            "fees",
            "refund",
        ];
        let when_empty =
            if self.all { "No rentals." } else { "No open clusters. --all lists the closed ones too." };
        Ok(Output::list(rentals.iter().map(view::summary).collect(), &columns, when_empty))
    }
}

#[derive(Args)]
pub struct Spend {
    /// Count only what was charged in this much time, like 7d, or from this day on, like 2027-01-31
    #[arg(long, value_name = "DURATION|DATE", value_parser = since)]
    since: Option<Since>,
    /// What to add up by. Each token has its own rows
    #[arg(long, value_enum, default_value = "name")]
    by: Grouping,
    /// [default: your own]
    #[arg(long, value_parser = values::address)]
    renter: Option<Pubkey>,
}

#[derive(Clone, Copy)]
enum Since {
    SecondsAgo(u32),
    Time(i64),
}

fn since(text: &str) -> Result<Since, String> {
    let parsed =
        values::date(text).map(Since::Time).or_else(|_| values::duration(text).map(Since::SecondsAgo));
    parsed.map_err(|_| format!("`{text}` is neither a duration like 7d nor a date like 2027-01-31"))
}

#[derive(Clone, Copy, ValueEnum)]
enum Grouping {
    Name,
    Cluster,
    Token,
    /// Through IO Cloud
    Member,
    /// Through IO Cloud
    Day,
}

impl Spend {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let since = |now: i64| match self.since {
            Some(Since::SecondsAgo(seconds)) => now - i64::from(seconds),
            Some(Since::Time(time)) => time,
            None => 0,
        };
        if let Some(cloud) = context.cloud()?.filter(|_| self.renter.is_none()) {
            let by = match self.by {
                Grouping::Name => "name",
                Grouping::Member => "member",
                Grouping::Day => "day",
                Grouping::Cluster | Grouping::Token => {
                    return Err(invalid("IO Cloud adds up by name, member or day"));
                }
            };
            return cloud.spend(since(UNIX_EPOCH.elapsed()?.as_secs().try_into()?), by).await;
        }
        let client = &context.client().await?;
        let since = since(client.now().await?);
        let (api, renter) = (context.current_api(client).await?, context.wallet_or(self.renter)?);
        let rentals = history::rentals(client, Some(&api), &context.progress_store(), &renter).await?;
        let (column, group_of): (_, fn(&Summary) -> String) = match self.by {
            Grouping::Name => ("name", |rental| rental.name.clone().unwrap_or(UNNAMED.into())),
            Grouping::Cluster => ("cluster", |rental| rental.cluster.to_string()),
            Grouping::Token => ("token", |rental| rental.token.terms.symbol()),
            Grouping::Member | Grouping::Day => {
                return Err(invalid("only IO Cloud adds up by member or day"));
            }
        };
        let mut rows = Vec::new();
        for history::Spend { group, token, rentals, paid, fees } in
            history::spend(client, &rentals, since, group_of).await?
        {
            let [paid, fees, total] = [paid, fees, paid.plus(fees)?].map(|amount| token.whole(amount));
            rows.push(json!({column: group, "rentals": rentals, "paid": paid, "fees": fees, "total": total, "token": token.terms.symbol()}));
        }
        let columns = [column, "rentals", "paid", "fees", "total", "token"];
        let mut output = Output::list(rows, &columns[usize::from(column == "token")..], "Nothing was spent.");
        if column != "token" {
            for all in history::spend(client, &rentals, since, |_| String::new()).await? {
                output.text += &format!("\nIn all: {}", all.token.show(all.paid.plus(all.fees)?));
            }
        }
        Ok(output)
    }
}

pub async fn receipt(context: &Context, client: &Client, cluster: Pubkey) -> Result<Output> {
    let (token, name) =
        (Account::read(client, cluster).await?.token, view::name_of(context, &cluster).await?);
    let (payments, is_whole) = history::payments(client, &cluster).await?;
    if !is_whole {
        tracing::warn!(
            "the RPC node has forgotten this cluster's start, so payments are missing; try another --url"
        );
    }
    let item = |payment: &Payment| {
        json!({
            "time": time(payment.time),
            "what": payment.what,
            "amount": token.whole(payment.amount),
            "token": token.terms.symbol(),
            "signature": payment.signature.to_string(),
            "name": name,
        })
    };
    let items: Vec<Value> = payments.iter().map(item).collect();
    Ok(Output::new(csv(&items, &["time", "what", "amount", "token", "signature", "name"]), items.into()))
}
