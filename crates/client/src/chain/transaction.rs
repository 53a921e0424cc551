//! Fetching one transaction, and decoding its events.

use backon::Retryable;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use solana_rpc_client_api::request::RpcRequest;

use super::{Client, Commitment};
use crate::artifacts::NamedInstruction;
use crate::events::Event;
use crate::{ClientError, Pubkey, Result, Signature};

/// A transaction, with the events of our programs in the order of their emission.
/// A failed one has none.
#[derive(Clone, Debug)]
pub struct Transaction {
    pub signature: Signature,
    pub slot: u64,
    pub events: Vec<Event>,
    /// Our programs' instructions in the order in which they ran, those that other programs called included.
    pub instructions: Vec<&'static NamedInstruction>,
}

// Read as JSON, so that a new transaction version needs no new decoder.
#[derive(Deserialize)]
struct Fetched {
    slot: u64,
    transaction: Signed,
    meta: Meta,
}

#[derive(Deserialize)]
pub(super) struct Signed {
    signatures: Vec<String>,
    pub message: Message,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Message {
    pub account_keys: Vec<String>,
    pub instructions: Vec<Call>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Meta {
    err: Option<serde_json::Value>,
    inner_instructions: Option<Vec<InnerGroup>>,
    loaded_addresses: Option<Loaded>,
    log_messages: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
pub(super) struct Loaded {
    pub writable: Vec<String>,
    pub readonly: Vec<String>,
}

#[derive(Deserialize)]
struct InnerGroup {
    /// That of the transaction's instruction which made these calls.
    index: usize,
    instructions: Vec<Call>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Call {
    pub program_id_index: usize,
    pub data: String,
}

impl Client {
    /// A node that lacks the transaction gives an error: it may only be lagging, so never skip it.
    pub async fn transaction(&self, signature: Signature) -> Result<Transaction> {
        self.decode(signature, self.fetch_transaction(signature).await?)
    }

    /// As [`Self::transaction`], from the result of a `getTransaction` that was made elsewhere.
    pub fn decode_transaction(&self, signature: Signature, result: serde_json::Value) -> Result<Transaction> {
        let fetched =
            serde_json::from_value(result).map_err(|_| ClientError::TransactionUnavailable(signature))?;
        self.decode(signature, fetched)
    }

    /// The events of a transaction that has just been confirmed.
    pub async fn events_of(&self, signature: Signature) -> Result<Vec<Event>> {
        Ok(self.decode(signature, self.fetch_confirmed(signature).await?)?.events)
    }

    pub(super) async fn logs_of(&self, signature: Signature) -> Result<Vec<String>> {
        Ok(self.fetch_confirmed::<Fetched>(signature).await?.meta.log_messages.unwrap_or_default())
    }

    /// A node may list a transaction a moment after it has confirmed it.
    pub(super) async fn fetch_confirmed<T: DeserializeOwned>(&self, signature: Signature) -> Result<T> {
        let client = self.with_commitment(Commitment::Confirmed);
        let fetch = || client.fetch_transaction(signature);
        let is_late = |error: &ClientError| matches!(error, ClientError::TransactionUnavailable(_));
        fetch.retry(super::landing::patiently()).when(is_late).await
    }

    pub(super) async fn fetch_transaction<T: DeserializeOwned>(&self, signature: Signature) -> Result<T> {
        let commitment = self.commitment.config().commitment;
        let options =
            json!({"encoding": "json", "commitment": commitment, "maxSupportedTransactionVersion": 1});
        let reply = self.rpc.send(RpcRequest::GetTransaction, json!([signature.to_string(), options])).await;
        self.checked::<Option<T>>(reply)?.ok_or(ClientError::TransactionUnavailable(signature))
    }

    fn decode(
        &self,
        signature: Signature,
        Fetched { slot, transaction, meta }: Fetched,
    ) -> Result<Transaction> {
        let incomplete = || ClientError::TransactionUnavailable(signature);
        // A node that does not record inner instructions would otherwise seem to show no events.
        let lacks_events = meta.err.is_none() && meta.inner_instructions.is_none();
        if lacks_events || transaction.signatures.first() != Some(&signature.to_string()) {
            return Err(incomplete());
        }
        let loaded = meta.loaded_addresses.unwrap_or_default();
        let keys = [transaction.message.account_keys, loaded.writable, loaded.readonly].concat();
        let groups = meta.inner_instructions.filter(|_| meta.err.is_none()).unwrap_or_default();
        let read = |call: &Call| {
            let program = keys.get(call.program_id_index).and_then(|key| key.parse::<Pubkey>().ok());
            program.zip(super::base58::decode(&call.data)).ok_or_else(incomplete)
        };
        let (mut events, mut named) = (Vec::new(), Vec::new());
        for (index, call) in transaction.message.instructions.iter().enumerate() {
            let (program, data) = read(call)?;
            named.extend(NamedInstruction::of(&self.programs, &program, &data).map(|name| (index, name)));
        }
        for InnerGroup { index, instructions } in &groups {
            for call in instructions {
                let (program, data) = read(call)?;
                events.extend(Event::decode(&self.programs, &program, &data)?);
                named
                    .extend(NamedInstruction::of(&self.programs, &program, &data).map(|name| (*index, name)));
            }
        }
        named.sort_by_key(|(index, _)| *index);
        Ok(Transaction {
            signature,
            slot,
            events,
            instructions: named.into_iter().map(|(_, name)| name).collect(),
        })
    }
}
