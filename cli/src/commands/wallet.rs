use anyhow::Result;
use clap::Subcommand;
use ionet_client::display::{TokenAmounts, sol};
use ionet_client::economics::Checked;
use ionet_client::market::state::PaymentToken;
use ionet_client::{Holding, Keypair, Pubkey, Signer, associated_token_account};
use serde_json::json;

use crate::context::Context;
use crate::output::Output;
use crate::{files, values};

#[derive(Subcommand)]
pub enum Command {
    /// Make a key file at --keypair. It never replaces one
    New,
    /// Make a key file at --keypair from what a wallet exports: a private key or a recovery phrase, read from stdin
    Import(super::wallet_import::Import),
    /// Show an address and its balances
    Show {
        /// [default: your own]
        #[arg(value_parser = values::address)]
        wallet: Option<Pubkey>,
    },
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Output> {
        match self {
            Self::New => {
                let (key, path) = (Keypair::new(), context.key_path()?);
                files::write_key(&path, &key)?;
                let text =
                    format!("Made {} in {}. There is no other copy of it.", key.pubkey(), path.display());
                Ok(Output::new(text, json!({"address": key.pubkey().to_string(), "keypair": path})))
            }
            Self::Import(import) => import.run(context),
            Self::Show { wallet } => show(context, context.wallet_or(wallet)?).await,
        }
    }
}

async fn show(context: &Context, wallet: Pubkey) -> Result<Output> {
    let client = context.client().await?;
    let lamports = client.checked(client.rpc().get_balance(&wallet).await)?;
    let (mut lines, mut balances) =
        (vec![wallet.to_string(), format!("{} SOL", sol(lamports))], json!({"SOL": sol(lamports)}));
    let mut tokens = client.all::<PaymentToken>().await?;
    tokens.retain(|token| !token.terms.symbol().is_empty());
    tokens.sort_by_key(|token| token.terms.symbol);
    let mut others = Vec::new();
    for token in tokens {
        let usual = associated_token_account(&wallet, &token.mint, &token.token_program);
        let mut holdings = client.holdings(&wallet, &token.mint).await?;
        let amount = holdings.iter().try_fold(0u64, |sum, holding| sum.plus(holding.amount))?;
        lines.push(token.show(amount));
        holdings.retain(|holding| holding.account != usual && holding.amount > 0);
        for Holding { account, amount } in holdings {
            lines.push(format!(
                "  of which {} is in account {account}, which ionet does not spend from",
                token.whole(amount)
            ));
            others.push(json!({"account": account.to_string(), "token": token.terms.symbol(), "amount": token.whole(amount)}));
        }
        balances[token.terms.symbol()] = token.whole(amount).into();
    }
    Ok(Output::new(
        lines.join("\n"),
        json!({"address": wallet.to_string(), "balances": balances, "other_accounts": others}),
    ))
}
