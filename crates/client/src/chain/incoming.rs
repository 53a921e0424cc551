//! What a token account has been sent, whichever program moved it.

use serde::Deserialize;

use super::Client;
use super::history::{Backlog, Cursor, Floor, Walk};
use super::transaction::{Loaded, Signed};
use crate::{ClientError, Pubkey, Result};

#[derive(Deserialize)]
struct Fetched {
    transaction: Signed,
    meta: Meta,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Meta {
    loaded_addresses: Option<Loaded>,
    pre_token_balances: Vec<Balance>,
    post_token_balances: Vec<Balance>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Balance {
    account_index: usize,
    ui_token_amount: Amount,
}

#[derive(Deserialize)]
struct Amount {
    amount: String,
}

impl Client {
    /// Up to `most` of the account's transactions after `cursor`, oldest first, with the base units that it gained in each.
    pub async fn gains_of(
        &self,
        account: &Pubkey,
        cursor: Option<Cursor>,
        most: usize,
    ) -> Result<Vec<(Cursor, u64)>> {
        let floor = cursor.map_or(Floor::at(0), Floor::after);
        let mut backlog =
            Backlog::list(Walk::new(self, *account, floor, self.slot().await?).trusting()).await?;
        let mut gains = Vec::new();
        while gains.len() < most
            && let Some(listed) = backlog.take_through(u64::MAX).await?
        {
            let unreadable = ClientError::TransactionUnavailable(listed.signature);
            let gain = match listed.failed {
                true => 0,
                false => self
                    .fetch_transaction::<Fetched>(listed.signature)
                    .await?
                    .gain_of(account)
                    .ok_or(unreadable)?,
            };
            gains.push((Cursor { signature: listed.signature, slot: listed.slot }, gain));
        }
        Ok(gains)
    }
}

impl Fetched {
    fn gain_of(self, account: &Pubkey) -> Option<u64> {
        let loaded = self.meta.loaded_addresses.unwrap_or_default();
        let keys = [self.transaction.message.account_keys, loaded.writable, loaded.readonly].concat();
        let index = keys.iter().position(|key| *key == account.to_string())?;
        let held = |balances: &[Balance]| match balances.iter().find(|one| one.account_index == index) {
            Some(balance) => balance.ui_token_amount.amount.parse::<u64>().ok(),
            None => Some(0),
        };
        Some(held(&self.meta.post_token_balances)?.saturating_sub(held(&self.meta.pre_token_balances)?))
    }
}
