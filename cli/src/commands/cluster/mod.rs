mod book;
mod change;
pub mod exec;
mod history;
pub mod job;
mod nodes;
mod verify;

use anyhow::Result;
use clap::Subcommand;
pub use history::Spend;
use ionet_client::{Client, Pubkey};
use ionet_cranks::{Cranks, Done};
use ionet_rent::Account;
use serde_json::json;

use crate::context::Context;
use crate::output::Output;
use crate::renting::{Named, view};
use crate::values;

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Job(job::Command),
    /// Hold machines without a job, all or none. After an interruption, run it again
    Book(book::Book),
    /// List a renter's clusters that have not been closed, or with --all every one
    List(history::List),
    /// Show a cluster's nodes and where its deposit is
    Show(Named),
    /// Print every payment into and out of a cluster's escrow as CSV, with its transaction's signature
    Receipt(Named),
    /// Fund more hours, at the listings' present prices
    Extend(change::Extend),
    /// Remove a node, add one in a free place, or both
    Replace(change::Replace),
    /// Name a key that can stop and replace nodes, or with none, take that power back
    Delegate {
        #[command(flatten)]
        named: Named,
        #[arg(value_parser = values::address)]
        delegate: Option<Pubkey>,
    },
    /// Stop the meter and refund the rest
    Stop(change::Stop),
    /// Take every step that is due: settle, pay, refund, burn and close. Anyone may
    Settle(Named),
}

impl Command {
    pub fn attaches(&self) -> bool {
        matches!(self, Self::Job(job::Command::Attach { .. }))
    }

    pub async fn run(self, context: &Context) -> Result<Output> {
        if let Some(cloud) = context.cloud()? {
            return cloud.cluster(context, self).await;
        }
        let client = &context.client().await?;
        match self {
            Self::Job(command) => command.run(context, client).await,
            Self::Book(args) => args.run(context, client).await,
            Self::List(args) => args.run(context, client).await,
            Self::Show(named) => {
                view::show(context, client, context.cluster(client, &named.cluster).await?).await
            }
            Self::Receipt(named) => {
                history::receipt(context, client, context.cluster(client, &named.cluster).await?).await
            }
            Self::Extend(args) => args.run(context, client).await,
            Self::Replace(args) => args.run(context, client).await,
            Self::Delegate { named, delegate } => {
                let cluster = live(context, client, &named).await?;
                let signature = context
                    .submit(client, &[client.cluster_delegate(context.wallet()?, cluster, delegate)])
                    .await?;
                let delegate = delegate.map(|key| key.to_string());
                let text = format!("The delegate is now {}.", delegate.as_deref().unwrap_or("nobody"));
                Ok(Output::sent(text, json!({"delegate": delegate}), signature))
            }
            Self::Stop(args) => args.run(context, client).await,
            Self::Settle(named) => {
                let cluster = context.cluster(client, &named.cluster).await?;
                let ended = Account::read(client, cluster).await?.require_live().err();
                let mut output = steps(&client.tend_cluster(&cluster, &context.key()?).await?.into_result()?);
                output.text.extend(ended.map(|ended| format!("\nNote: {ended}.")));
                Ok(output)
            }
        }
    }
}

/// The cluster's address. For one that has ended, it fails with how and when.
async fn live(context: &Context, client: &Client, named: &Named) -> Result<Pubkey> {
    let cluster = context.cluster(client, &named.cluster).await?;
    Account::read(client, cluster).await?.require_live()?;
    Ok(cluster)
}

pub fn steps(done: &[Done]) -> Output {
    let item = |done: &Done| json!({"step": done.step, "account": done.account.to_string(), "signature": done.signature.to_string()});
    Output::list(done.iter().map(item).collect(), &["step", "account", "signature"], "Nothing is due.")
}
