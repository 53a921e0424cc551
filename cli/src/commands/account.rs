//! Logging in to IO Cloud, and the account there.

use anyhow::Result;
use clap::{Args, Subcommand};
use ionet_client::display::time;
use ionet_cloud::wire::{self, Amount, DepositAddress, Dollars, Empty, List, Payment, Secret, SecretValue};
use reqwest::Method;
use serde_json::json;

use crate::cloud::Cloud;
use crate::context::Context;
use crate::failure::{failure, invalid};
use crate::files;
use crate::output::Output;
use crate::prompt::read_unseen;

#[derive(Args)]
pub struct Login {
    /// The cloud [default: $IONET_CLOUD_URL, or the one that the network names]
    #[arg(value_name = "URL")]
    cloud: Option<String>,
}

impl Login {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let local = files::read_json::<ionet_cloud::Login>(
            &context.home().join("localnet").join(ionet_cloud::Login::FILE),
        )?;
        let named = self.cloud.or(std::env::var("IONET_CLOUD_URL").ok().filter(|url| !url.is_empty()));
        let local = local.filter(|_| named.is_none() && context.is_local().unwrap_or(false));
        let url = named.or(local.as_ref().map(|local| local.url.clone())).or(context.cloud_url()?);
        let url = Cloud::new(
            &url.ok_or_else(|| invalid("name the cloud, like `ionet login https://cloud.example`"))?,
            String::new(),
        )?
        .url;
        let key = match (std::env::var("IONET_API_KEY").ok().filter(|key| !key.is_empty()), local) {
            (Some(key), _) => key,
            (None, Some(local)) => local.api_key,
            (None, None) => read_unseen(&format!(
                "Make a key at {}keys. Paste it, which is not shown, and press Enter:",
                url.as_str()
            ))?,
        };
        let login = ionet_cloud::Login::new(url.as_str().trim_end_matches('/').into(), key.trim().into());
        let Output { text, json } = show(&Cloud::new(&login.url, login.api_key.clone())?).await?;
        files::write_json(&context.home().join(ionet_cloud::Login::FILE), &login)?;
        Ok(Output::new(
            format!("{text}\nRenting commands now go through it. `ionet logout` ends that."),
            json,
        ))
    }
}

pub fn logout(context: &Context) -> Result<Output> {
    ionet_support::files::remove(&context.home().join(ionet_cloud::Login::FILE))?;
    Ok(Output::new(
        "The key is gone from this computer. It works until it is revoked in the cloud.",
        json!({}),
    ))
}

#[derive(Args)]
pub struct Account {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Show the address to which USDC or $IO can be sent, or with an amount begin a card payment
    Pay {
        #[arg(value_name = "DOLLARS", value_parser = |text: &str| Dollars::try_from(text.to_owned()))]
        amount: Option<Dollars>,
    },
    /// Keep secrets in the cloud, for jobs to name
    #[command(subcommand)]
    Secret(SecretCommand),
}

#[derive(Subcommand)]
enum SecretCommand {
    /// Set one, to what is typed or piped in
    Set { name: String },
    /// List their names
    #[command(alias = "ls")]
    List,
    /// Remove one
    #[command(alias = "remove")]
    Rm { name: String },
}

impl Account {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let cloud = context.cloud()?.ok_or_else(|| {
            failure("NotLoggedIn", "run `ionet login`, or set IONET_CLOUD_URL and IONET_API_KEY")
        })?;
        match self.command {
            None => show(&cloud).await,
            Some(Command::Pay { amount: None }) => {
                let deposit: DepositAddress =
                    cloud.write(Method::POST, &["deposit-address"], &Empty {}).await?;
                let tokens =
                    deposit.tokens.iter().map(|token| format!("\n  {} (mint {})", token.symbol, token.mint));
                Ok(Output::new(
                    format!(
                        "Send either of these to {}, and no other token:{}",
                        deposit.address,
                        String::from_iter(tokens)
                    ),
                    json!(deposit),
                ))
            }
            Some(Command::Pay { amount: Some(amount) }) => {
                let payment: Payment = cloud.write(Method::POST, &["payments"], &Amount { amount }).await?;
                Ok(Output::new(
                    format!(
                        "Pay ${amount} within an hour at {}",
                        payment.checkout_url.as_deref().unwrap_or_default()
                    ),
                    json!(payment),
                ))
            }
            Some(Command::Secret(SecretCommand::Set { name })) => {
                let value = read_unseen("Paste the secret, which is not shown, and press Enter:")?
                    .trim_end_matches(['\r', '\n'])
                    .into();
                let secret: Secret =
                    cloud.write(Method::PUT, &["secrets", &name], &SecretValue { value }).await?;
                Ok(Output::new(format!("Jobs can now list {name} under `secrets`."), json!(secret)))
            }
            Some(Command::Secret(SecretCommand::List)) => {
                let secrets: List<Secret> = cloud.get(&["secrets"], &[]).await?;
                let rows = secrets
                    .items
                    .iter()
                    .map(|secret| json!({"name": secret.name, "updated_at": time(secret.updated_at)}));
                Ok(Output::list(rows.collect(), &["name", "updated_at"], "There are no secrets."))
            }
            Some(Command::Secret(SecretCommand::Rm { name })) => {
                cloud.write::<Empty>(Method::DELETE, &["secrets", &name], &Empty {}).await?;
                Ok(Output::new(format!("Removed {name}."), json!({"name": name})))
            }
        }
    }
}

async fn show(cloud: &Cloud) -> Result<Output> {
    let account: wire::Account = cloud.get(&["account"], &[]).await?;
    let wire::Account { name, credit, held, scope, .. } = &account;
    let text = format!(
        "{name}, at {}: ${credit} of credit, and ${held} held for jobs. The key's scope is {}.",
        cloud.url,
        scope.name()
    );
    Ok(Output::new(text, json!(account)))
}
