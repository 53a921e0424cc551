//! Running IO Cloud, and its operator's commands.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use clap::Subcommand;
use futures_util::future::OptionFuture;
use ionet_client::{Pace, Signer};
use ionet_cloud::wire::Dollars;
use ionet_cloud::{Config, Operator, Options, Service, StripeKeys};
use serde_json::json;

use super::services::{LOCAL_INTERVAL, listen, stop_on_signal};
use crate::context::Context;
use crate::failure::{failed_check, invalid};
use crate::output::Output;

/// How often each open rental is read from the chain.
const INTERVAL: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[arg(long, default_value = "127.0.0.1:7400")]
    listen: SocketAddr,
    /// Where people reach it, for the links that it makes [default: the address that it listens on]
    #[arg(long, value_name = "URL", global = true, env = "IONET_CLOUD_PUBLIC_URL")]
    public_url: Option<String>,
    /// postgres://USER:PASSWORD@HOST:PORT/NAME or sqlite://PATH [default: sqlite://HOME/cloud/cloud.db]
    #[arg(long, value_name = "URL", global = true, env = "IONET_CLOUD_DATABASE")]
    database: Option<String>,
    /// Serve Prometheus metrics here
    #[arg(long, value_name = "ADDRESS")]
    metrics: Option<SocketAddr>,
    /// Stripe's API. Cards are taken once STRIPE_SECRET_KEY and STRIPE_WEBHOOK_SECRET are set
    #[arg(long, value_name = "URL", default_value = "https://api.stripe.com")]
    stripe_url: String,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make an account, with an admin's key and an invitation
    AddAccount { name: String },
    /// List the accounts
    Accounts,
    /// Give an account credit, or with a negative amount take some back
    Grant {
        account: String,
        #[arg(value_name = "DOLLARS", allow_negative_numbers = true, value_parser = |text: &str| Dollars::try_from(text.to_owned()))]
        amount: Dollars,
        /// Your words for it, like an invoice's number. The same words count once
        #[arg(long)]
        reference: String,
    },
    /// Give someone a new password, and sign them out
    ResetPassword { email: String },
    /// Add up the ledger, and check every account against it
    Books,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let (wallet, folder) = (context.key()?, context.home().join("cloud"));
        let database_url =
            self.database.unwrap_or_else(|| format!("sqlite://{}", folder.join("cloud.db").display()));
        let public_url = |address| self.public_url.clone().unwrap_or_else(|| format!("http://{address}"));
        if let Some(command) = self.command {
            return command
                .run(Operator::open(&database_url, &wallet.pubkey()).await?, &public_url(self.listen))
                .await;
        }
        let stripe = match ["STRIPE_SECRET_KEY", "STRIPE_WEBHOOK_SECRET"]
            .map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
        {
            [Some(secret_key), Some(webhook_secret)] => {
                Some(StripeKeys { url: self.stripe_url, secret_key, webhook_secret })
            }
            [None, None] => None,
            _ => return Err(invalid("cards need both STRIPE_SECRET_KEY and STRIPE_WEBHOOK_SECRET")),
        };
        let (client, stop, listener) =
            (context.client().await?, stop_on_signal()?, listen(self.listen).await?);
        let metrics = OptionFuture::from(self.metrics.map(listen)).await.transpose()?;
        let (public_url, address) = (public_url(listener.local_addr()?), wallet.pubkey());
        let config = Config {
            folder,
            database_url,
            public_url: public_url.clone(),
            indexer_url: context.api_url()?,
            options: self.options,
            stripe,
        };
        let service = Service::new(client, wallet, config, stop.clone()).await?;
        tracing::info!("IO Cloud is at {public_url}, and pays from {address}");
        service
            .run(
                listener,
                metrics,
                Pace::new(if context.is_local()? { LOCAL_INTERVAL } else { INTERVAL }, stop),
            )
            .await?;
        Ok(Output::silent())
    }
}

impl Command {
    async fn run(self, operator: Operator, public_url: &str) -> Result<Output> {
        Ok(match self {
            Self::AddAccount { name } => {
                let added = operator.add_account(&name, public_url).await?;
                let text = format!(
                    "Account:    {}\nAPI key:    {}\nInvitation: {}\nNeither is shown again.",
                    added.account, added.api_key, added.invitation_url
                );
                Output::new(text, json!(added))
            }
            Self::Accounts => {
                let row = |(account, name, credit, held)| json!({"account": account, "name": name, "credit": Dollars(credit), "held": Dollars(held)});
                Output::list(
                    operator.accounts().await?.into_iter().map(row).collect(),
                    &["account", "name", "credit", "held"],
                    "There are no accounts.",
                )
            }
            Self::Grant { account, amount, reference } => {
                let credit = operator.grant(&account, amount, &reference).await?;
                Output::new(
                    format!("{account} has ${credit} of credit."),
                    json!({"account": account, "credit": credit}),
                )
            }
            Self::ResetPassword { email } => {
                let password = operator.reset_password(&email).await?;
                Output::new(format!("Their password is now {password}"), json!({"password": password}))
            }
            Self::Books => {
                let books = operator.books().await?;
                let text = format!(
                    "In:  ${} from the operator, ${} by transfer, ${} by card.\nNow: ${} of credit, ${} held for {} open rentals, ${} spent.",
                    books.from_operator,
                    books.from_transfers,
                    books.from_cards,
                    books.credit,
                    books.held,
                    books.open_rentals,
                    books.spent
                );
                let output = Output::new(text, json!(books));
                if !books.unbalanced.is_empty() {
                    return Err(failed_check(
                        "Unbalanced",
                        format!("these differ from their ledger: {}", books.unbalanced.join(", ")),
                        output,
                    ));
                }
                output
            }
        })
    }
}
