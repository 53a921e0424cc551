//! Reads that say how fresh they are, for a reader that must miss nothing.

use anchor_lang::prelude::Clock;
use serde_json::json;
use solana_account::Account;
use solana_account_decoder_client_types::UiDataSliceConfig;
use solana_rpc_client_api::config::{RpcAccountInfoConfig, RpcProgramAccountsConfig};
use solana_rpc_client_api::filter::{Memcmp, RpcFilterType};
use solana_rpc_client_api::request::RpcRequest;
use solana_rpc_client_api::response::RpcConfirmedTransactionStatusWithSignature as Status;

use super::Client;
use super::accounts::{CLOCK, KEYS_PER_REQUEST};
use crate::{ClientError, Pubkey, Result, Signature};

/// An entry of an address's history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Listed {
    pub signature: Signature,
    pub slot: u64,
    pub failed: bool,
}

/// Accounts as they all were at one moment.
pub struct Reading {
    /// No transaction of a later slot shows in the accounts.
    pub clock: Clock,
    pub accounts: Vec<Option<Account>>,
}

impl Reading {
    /// The clock takes one of a request's keys.
    pub const MOST_ACCOUNTS: usize = KEYS_PER_REQUEST - 1;
}

/// Which of a program's accounts to list, and how much of each.
#[derive(Clone, Debug)]
pub struct Selection {
    pub program: Pubkey,
    /// Bytes that an account must have, each at its offset.
    pub patterns: Vec<(usize, Vec<u8>)>,
    /// The range of each account's data to read, or `None` for all of it.
    pub part: Option<std::ops::Range<usize>>,
}

impl Client {
    /// The newest slot that has this client's commitment.
    pub async fn slot(&self) -> Result<u64> {
        self.checked(self.rpc.get_slot_with_commitment(self.commitment.config()).await)
    }

    /// The node has pruned the transactions of earlier slots.
    pub async fn first_kept_slot(&self) -> Result<u64> {
        self.checked(self.rpc.get_first_available_block().await)
    }

    /// Up to `limit` entries that are older than `before`, newest first, from a node that has reached
    /// `least_slot`. A short page need not be the last, and the newest entries may not be settled.
    pub async fn history_page(
        &self,
        address: &Pubkey,
        before: Option<Signature>,
        limit: usize,
        least_slot: u64,
    ) -> Result<Vec<Listed>> {
        let options = json!({
            "before": before.map(|signature| signature.to_string()),
            "limit": limit,
            "commitment": self.commitment.config().commitment,
            "minContextSlot": least_slot,
        });
        let params = json!([address.to_string(), options]);
        let page: Vec<Status> =
            self.checked(self.rpc.send(RpcRequest::GetSignaturesForAddress, params).await)?;
        let listed = |Status { signature, slot, err, .. }| {
            let signature =
                signature.parse().map_err(|_| ClientError::Rpc("a signature is malformed".into()))?;
            Ok(Listed { signature, slot, failed: err.is_some() })
        };
        page.into_iter().map(listed).collect()
    }

    /// Reads at most [`Reading::MOST_ACCOUNTS`] in one request, from a node that has reached `least_slot`.
    pub async fn read_together(&self, addresses: &[Pubkey], least_slot: u64) -> Result<Reading> {
        let keys = [addresses, &[CLOCK]].concat();
        let config = RpcAccountInfoConfig { min_context_slot: Some(least_slot), ..self.account_config() };
        let found = self.checked(self.rpc.get_multiple_ui_accounts_with_config(&keys, config).await)?.value;
        // Lamports sent to a closed account's address do not make it exist again.
        let open =
            found.into_iter().map(|account| account?.to_account().filter(|found| !found.data.is_empty()));
        let mut accounts: Vec<_> = open.collect();
        let clock =
            accounts.pop().flatten().and_then(|clock| bincode::deserialize::<Clock>(&clock.data).ok());
        match clock {
            Some(clock) if clock.slot >= least_slot && accounts.len() == addresses.len() => {
                Ok(Reading { clock, accounts })
            }
            _ => Err(ClientError::Rpc("its list of accounts is stale or incomplete".into())),
        }
    }

    /// The addresses and data of the selected accounts, from a node that has reached `least_slot`.
    pub async fn select(&self, selection: &Selection, least_slot: u64) -> Result<Vec<(Pubkey, Vec<u8>)>> {
        let found = self.selected(selection, Some(least_slot)).await?;
        Ok(found.into_iter().map(|(address, account)| (address, account.data)).collect())
    }

    pub(super) async fn selected(
        &self,
        selection: &Selection,
        least_slot: Option<u64>,
    ) -> Result<Vec<(Pubkey, Account)>> {
        let Selection { program, patterns, part } = selection;
        let filters =
            patterns.iter().map(|(at, bytes)| RpcFilterType::Memcmp(Memcmp::new_base58_encoded(*at, bytes)));
        let config = RpcProgramAccountsConfig {
            filters: Some(filters.collect()),
            account_config: RpcAccountInfoConfig {
                min_context_slot: least_slot,
                data_slice: part
                    .clone()
                    .map(|part| UiDataSliceConfig { offset: part.start, length: part.len() }),
                ..self.account_config()
            },
            with_context: least_slot.map(|_| true),
            ..Default::default()
        };
        let found = self.checked(self.rpc.get_program_ui_accounts_with_config(program, config).await)?;
        let accounts = found.into_iter().map(|(address, account)| Some((address, account.to_account()?)));
        accounts
            .collect::<Option<_>>()
            .ok_or_else(|| ClientError::Rpc("an account's data is malformed".into()))
    }
}
