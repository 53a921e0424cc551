use std::time::Duration;

use anyhow::Result;
use clap::Subcommand;
use ionet_client::economics::Bps;
use ionet_client::events::{Event, LotAction};
use ionet_client::instructions::{Payout, Purchase, TOKEN_PROGRAM, create_associated_account};
use ionet_client::market::state::{Lot, LotKind, PaymentToken};
use ionet_client::{Client, Keyed, Pace, Pubkey};
use serde_json::{Value, json};

use super::services::stop_on_signal;
use crate::context::{Context, find_token};
use crate::failure::{invalid, name_of};
use crate::output::{Output, TokenAmounts, io, percent};
use crate::values;

const KEEPER_INTERVAL: Duration = Duration::from_secs(10);
/// How far the prices may move between the quote and the purchase.
const SLIPPAGE: Bps = Bps(10);

#[derive(Subcommand)]
pub enum Command {
    /// List the lots that wait, with their price in $IO
    Show,
    /// Buy lots with $IO, at the Pyth price less their discount. $IO paid for fees is burned
    Buy {
        /// Only this lot
        #[arg(long, value_parser = values::address)]
        lot: Option<Pubkey>,
        /// Only lots of this token
        #[arg(long)]
        token: Option<String>,
        /// At most this many tokens from each lot
        #[arg(long)]
        amount: Option<String>,
        /// Only lots whose discount has reached this
        #[arg(long, default_value = "0", value_name = "PERCENT", value_parser = values::percent)]
        min_discount: u16,
        /// Keep buying as lots appear, until stopped
        #[arg(long)]
        keeper: bool,
    },
    /// Take your own waiting earnings unconverted
    Withdraw,
}

/// A lot, priced.
struct Priced {
    lot: Keyed<Lot>,
    token: PaymentToken,
    amount: u64,
    discount: Bps,
    cost: u64,
}

#[derive(Default)]
struct Wanted {
    lot: Option<Pubkey>,
    mint: Option<Pubkey>,
    amount: Option<String>,
    min_discount: Bps,
}

fn kind(lot: &Lot) -> &'static str {
    match lot.kind {
        LotKind::Fees => "fees",
        LotKind::Earnings => "earnings",
        LotKind::Rent => "rent",
    }
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let client = &context.client().await?;
        match self {
            Self::Show => {
                let items = priced(client, &Wanted::default()).await?.iter().map(Priced::json).collect();
                Ok(Output::list(
                    items,
                    &["lot", "kind", "token", "amount", "discount_percent", "io"],
                    "Nothing waits at the desk.",
                ))
            }
            Self::Buy { lot, token, amount, min_discount, keeper } => {
                let mint = match token {
                    Some(token) => Some(find_token(client, &token).await?.mint),
                    None => None,
                };
                let wanted = Wanted { lot, mint, amount, min_discount: Bps(min_discount) };
                if keeper {
                    keep(context, client, &wanted).await
                } else {
                    buy_once(context, client, &wanted).await
                }
            }
            Self::Withdraw => withdraw(context, client).await,
        }
    }
}

async fn priced(client: &Client, wanted: &Wanted) -> Result<Vec<Priced>> {
    let mut lots = client.all::<Lot>().await?;
    lots.retain(|lot| {
        wanted.lot.is_none_or(|only| only == lot.address) && wanted.mint.is_none_or(|only| only == lot.mint)
    });
    let (network, now, mut priced) = (client.fetch_network().await?, client.now().await?, Vec::new());
    lots.sort_by_key(|lot| lot.mint);
    for lots in lots.chunk_by(|a, b| a.mint == b.mint) {
        let token = client.fetch_token(&lots[0].mint).await?;
        let (price, io_price) =
            (client.price(&token).await?, client.price(&client.fetch_token(&client.io_mint).await?).await?);
        let most = wanted
            .amount
            .as_ref()
            .map_or(Ok(u64::MAX), |text| values::amount(text, token.decimals))
            .map_err(invalid)?;
        for lot in lots {
            let (amount, discount) = (lot.amount.min(most), lot.discount(network.params(), now)?);
            if discount >= wanted.min_discount {
                let cost = lot.cost(amount, price, io_price, network.params(), now)?;
                priced.push(Priced { lot: lot.clone(), token: token.clone(), amount, discount, cost });
            }
        }
    }
    Ok(priced)
}

impl Priced {
    fn json(&self) -> Value {
        json!({
            "lot": self.lot.address.to_string(),
            "kind": kind(&self.lot),
            "token": self.token.terms.symbol(),
            "amount": self.token.whole(self.amount),
            "discount_percent": percent(self.discount.0),
            "io": io(self.cost),
        })
    }

    async fn buy(mut self, context: &Context, client: &Client) -> Result<Output> {
        let (buyer, io_token) = (context.wallet()?, client.fetch_token(&client.io_mint).await?);
        super::stake::require_io(client, &buyer, self.cost).await?;
        let (mut instructions, to) = match self.lot.kind {
            LotKind::Earnings => {
                client.payout(&buyer, &self.lot.payee, &client.io_mint, &TOKEN_PROGRAM).await?
            }
            _ => (Vec::new(), Payout::to(&buyer, &client.io_mint, &TOKEN_PROGRAM)),
        };
        let max_io = self.cost.saturating_add(SLIPPAGE.of_floor(self.cost)?);
        let purchase = Purchase {
            buyer,
            lot: &self.lot,
            token: &self.token,
            io_token: &io_token,
            amount: self.amount,
            max_io,
        };
        instructions.push(create_associated_account(
            &buyer,
            &buyer,
            &self.token.mint,
            &self.token.token_program,
        ));
        instructions.push(client.desk_buy(purchase, to));
        let signature = context.submit(client, &instructions).await?;
        for event in client.events_of(signature).await? {
            if let Event::LotChanged(sale) = event
                && let LotAction::Sold { io, .. } = sale.action
            {
                (self.amount, self.cost) = (sale.amount, io);
            }
        }
        let fate = match self.lot.kind {
            LotKind::Fees => "was burned",
            LotKind::Earnings => "went to the supplier",
            LotKind::Rent => "went to the device's stakers",
        };
        let text = format!(
            "Bought {} of {} for {} IO, which {fate}.",
            self.token.show(self.amount),
            kind(&self.lot),
            io(self.cost)
        );
        Ok(Output::sent(text, self.json(), signature))
    }
}

async fn buy_once(context: &Context, client: &Client, wanted: &Wanted) -> Result<Output> {
    let lots = priced(client, wanted).await?;
    if !lots.is_empty() {
        let offers = lots.iter().map(|lot| format!("{} for {} IO", lot.token.show(lot.amount), io(lot.cost)));
        context.confirm(&format!("This buys {}.", offers.collect::<Vec<_>>().join(", ")))?;
    }
    let mut bought = Vec::new();
    for lot in lots {
        match lot.buy(context, client).await {
            // Rent whose stakers have all left is the supplier's to withdraw, and cannot be bought.
            Err(error) if name_of(&error) == "PoolEmpty" && wanted.lot.is_none() => {}
            outcome => bought.push(outcome?),
        }
    }
    Ok(Output::joined(bought, "No such lot waits at the desk."))
}

async fn keep(context: &Context, client: &Client, wanted: &Wanted) -> Result<Output> {
    context.key()?;
    context.confirm("The keeper spends this wallet's $IO on every matching lot, until it is stopped.")?;
    let pace = Pace::new(KEEPER_INTERVAL, stop_on_signal()?);
    let pass = || async {
        let now = client.now().await?;
        for lot in priced(client, wanted).await? {
            match lot.buy(context, client).await {
                Ok(bought) => tracing::info!("{}", bought.text.replace('\n', " ")),
                Err(error) => tracing::warn!("{error:#}"),
            }
        }
        anyhow::Ok(now)
    };
    while pace.step("keeper", pass()).await {}
    Ok(Output::silent())
}

async fn withdraw(context: &Context, client: &Client) -> Result<Output> {
    let (payee, mut taken) = (context.wallet()?, Vec::new());
    for lot in client.all::<Lot>().await?.iter().filter(|lot| lot.payee == payee) {
        let token = client.fetch_token(&lot.mint).await?;
        let instructions = [
            create_associated_account(&payee, &payee, &token.mint, &token.token_program),
            client.desk_withdraw(lot, &token),
        ];
        match context.submit(client, &instructions).await {
            Err(error) if name_of(&error) == "StakersRemain" => {}
            outcome => {
                let json = json!({"token": token.terms.symbol(), "amount": token.whole(lot.amount)});
                taken.push(Output::sent(format!("Withdrew {}.", token.show(lot.amount)), json, outcome?));
            }
        }
    }
    Ok(Output::joined(taken, "None of your earnings wait at the desk."))
}
