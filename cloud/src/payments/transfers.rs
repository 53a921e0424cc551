//! Credit for tokens that are sent to an account's own address, and moving those on to the funding wallet.
//!
//! Each finalized transaction is credited once, together with the cursor that says how far the history has been read.

use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use ionet_client::economics::{MicroUsd, mul_div_floor};
use ionet_client::history::Cursor;
use ionet_client::instructions::create_associated_account;
use ionet_client::market::state::PaymentToken;
use ionet_client::{Client, Commitment, Keypair, Pubkey, Signer, associated_token_account, genesis};

use crate::ledger::Entry;
use crate::retention::DAY;
use crate::wire::EntryKind;
use crate::{Cloud, now};

/// An address is read in every pass for an hour after it was shown, and otherwise in one pass of this many.
const QUIET_PASSES: u32 = 100;
/// A node may list a transaction some time after it shows its balance.
const SETTLING_SECONDS: i64 = 60;
/// Less is credited, and stays at the address until it is worth a transaction's fee.
const LEAST_SWEPT: u64 = 1_000_000;
const TRANSACTIONS_A_PASS: usize = 50;

record! {
    struct Deposit {
        account: String,
        mint: String,
        token_account: String,
        balance: i64,
        changed_at: i64,
        read_signature: Option<String>,
        read_slot: i64,
    }
}

pub fn address_key(cloud: &Cloud, account: &str) -> Keypair {
    Keypair::new_from_array(cloud.vault.derive("deposits", account))
}

pub fn passes<'a>(cloud: &'a Cloud) -> impl Fn() -> BoxFuture<'a, Result<()>> {
    let count = AtomicU32::new(0);
    move || pass(cloud, count.fetch_add(1, Ordering::Relaxed).is_multiple_of(QUIET_PASSES)).boxed()
}

async fn pass(cloud: &Cloud, reads_all: bool) -> Result<()> {
    let since = if reads_all { 0 } else { now() - DAY / 24 };
    let deposits: Vec<Deposit> = rows!(
        cloud.database.read().await?,
        "SELECT * FROM deposits WHERE shown_at >= $1 OR changed_at >= $1",
        since
    )?;
    if deposits.is_empty() {
        return Ok(());
    }
    let client = &cloud.client().with_commitment(Commitment::Finalized);
    let addresses =
        deposits.iter().map(|one| one.token_account.parse()).collect::<Result<Vec<Pubkey>, _>>()?;
    let (balances, mut outcome) = (client.token_balances(&addresses).await?, Ok(()));
    for ((deposit, address), balance) in deposits.iter().zip(addresses).zip(balances) {
        let has_changed = i64::try_from(balance)? != deposit.balance;
        if has_changed
            || now() < deposit.changed_at + SETTLING_SECONDS
            || (reads_all && deposit.changed_at > now() - DAY)
        {
            outcome = outcome.and(
                deposit
                    .follow(cloud, client, address, balance)
                    .await
                    .with_context(|| deposit.account.clone()),
            );
        }
    }
    outcome
}

impl Deposit {
    async fn follow(&self, cloud: &Cloud, client: &Client, address: Pubkey, balance: u64) -> Result<()> {
        let token = client.fetch_token(&self.mint.parse()?).await?;
        let cursor = self.read_signature.as_ref().map(|signature| {
            anyhow::Ok(Cursor { signature: signature.parse()?, slot: self.read_slot.try_into()? })
        });
        let gains = client.gains_of(&address, cursor.transpose()?, TRANSACTIONS_A_PASS).await?;
        for (cursor, gain) in &gains {
            self.credit(cloud, cursor, value_floor(cloud, &token, *gain).await?).await?;
        }
        let is_new = i64::try_from(balance)? != self.balance;
        if !is_new && gains.is_empty() {
            return Ok(());
        }
        // It is noted before the sweep, which would hide that there is a history to read.
        self.note(cloud, self.balance).await?;
        if value_floor(cloud, &token, balance).await? >= LEAST_SWEPT {
            // The balance is left as it was, so the next pass tries again if this fails.
            return self.sweep(cloud, &token, address).await;
        }
        self.note(cloud, balance.try_into()?).await
    }

    async fn credit(&self, cloud: &Cloud, cursor: &Cursor, amount: u64) -> Result<()> {
        let (mut db, account, signature) =
            (cloud.database.lock(&self.account).await?, &*self.account, cursor.signature.to_string());
        // One transaction may bring both tokens.
        let reference = &format!("{signature}/{}", self.mint);
        if number!(
            db,
            "SELECT COUNT(*) FROM ledger WHERE reference = $1 AND account = $2",
            reference,
            account
        )? == 0
        {
            Entry { account, kind: EntryKind::Transfer, amount: amount.try_into()?, reference, job: None }
                .post(&mut db)
                .await?;
        }
        execute!(
            db,
            "UPDATE deposits SET read_signature = $3, read_slot = $4 WHERE account = $1 AND mint = $2",
            account,
            &self.mint,
            signature,
            i64::try_from(cursor.slot)?
        )?;
        Ok(db.commit().await?)
    }

    async fn note(&self, cloud: &Cloud, balance: i64) -> Result<()> {
        let mut db = cloud.database.write().await?;
        execute!(
            db,
            "UPDATE deposits SET balance = $3, changed_at = $4 WHERE account = $1 AND mint = $2",
            &self.account,
            &self.mint,
            balance,
            now()
        )?;
        Ok(db.commit().await?)
    }

    async fn sweep(&self, cloud: &Cloud, token: &PaymentToken, from: Pubkey) -> Result<()> {
        let (key, wallet) = (address_key(cloud, &self.account), cloud.wallet.pubkey());
        // The finalized balance may be from before the last sweep.
        let amount = cloud.client().token_balance(&from).await?;
        if amount > 0 {
            let open = create_associated_account(&wallet, &wallet, &token.mint, &token.token_program);
            let to = associated_token_account(&wallet, &token.mint, &token.token_program);
            cloud
                .client()
                .send(&[open, genesis::transfer(&key.pubkey(), &from, &to, amount)], &cloud.wallet, &[&key])
                .await?;
        }
        Ok(())
    }
}

/// In millionths of a dollar. $IO counts at the low edge of its price's confidence band, rounded down.
async fn value_floor(cloud: &Cloud, token: &PaymentToken, amount: u64) -> Result<u64> {
    if token.mint == cloud.token.mint || amount == 0 {
        return Ok(amount);
    }
    let price = cloud.client().price_band(token).await?.lowest()?;
    let scale = 10u128
        .checked_pow(u32::from(price.places) + u32::from(price.decimals))
        .context("the price has too many places")?;
    Ok(mul_div_floor(
        u128::from(amount) * u128::from(price.mantissa),
        10u128.pow(MicroUsd::DECIMALS.into()),
        scale,
    )?)
}
