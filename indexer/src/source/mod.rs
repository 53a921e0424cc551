//! Reading the programs' events from RPC nodes, any of which may lag, fail or have pruned its history.

mod backlog;
mod founding;
mod reader;
mod recover;
mod wake;
mod walk;

use std::time::Duration;

use anchor_lang::AccountDeserialize;
use anchor_spl::token_interface::{Mint, TokenAccount};
use anyhow::{Context, Result};
use backon::{ExponentialBuilder, Retryable};
pub use founding::founding_slot;
use ionet_client::{Client, ClientError, Listed, Pubkey, Reading, Transaction};
pub use reader::{Reader, events_between};
pub use recover::Recovery;
use solana_account::Account;
use sqlx::query_scalar;
pub use wake::wake_on_logs;
pub use walk::Floor;

use crate::apply::Progress;
use crate::database::Database;

/// It holds a 256th of three million devices. Parsed, a reply takes several times its size.
const MOST_REPLY_BYTES: usize = 12 << 20;

/// Why the chain's history cannot be read. Only the first can quote a node.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Chain(#[from] ClientError),
    #[error("the RPC nodes' listings of {0} contradict each other; they will be asked again")]
    Inconsistent(Pubkey),
    #[error(
        "the index needs slot {needed} next, but the RPC nodes keep only slots from {kept_from} on; add one \
         that keeps more with --rpc, or start a new database, which begins from the current accounts"
    )]
    Pruned { needed: u64, kept_from: u64 },
    #[error("the database was made from another chain than the RPC nodes'; name others, or another database")]
    OtherChain,
    #[error("the RPC nodes have not settled slot {0}; they may have stalled")]
    Stalled(u64),
}

/// The client with failover, if it had none, and a bound on each reply.
pub fn guarded(client: &Client) -> Result<Client> {
    Ok(client.with_endpoints(client.endpoints()?.with_reply_limit(MOST_REPLY_BYTES)))
}

/// Holds the nodes to the chain that the database was made from, if it names one yet.
pub async fn pin_chain(client: &Client, database: &Database) -> Result<()> {
    let select = query_scalar("SELECT genesis_hash FROM deployment");
    if let Some(hash) = select.fetch_one(&mut *database.read().await?).await? {
        client.endpoints()?.require_chain(hash);
    }
    Ok(())
}

/// That of the pinned chain, or another's if no node is on it.
pub async fn genesis_hash(client: &Client) -> Result<[u8; 32]> {
    let given = client.checked(client.rpc().get_genesis_hash().await);
    match client.endpoints()?.stats()[0].genesis_hash {
        Some(foreign) if is_all_foreign(client) => Ok(foreign),
        _ => Ok(given?.to_bytes()),
    }
}

/// Whether every node has been refused as another chain's.
pub fn is_all_foreign(client: &Client) -> bool {
    client.endpoints().is_ok_and(|endpoints| endpoints.stats().iter().all(|node| node.is_on_another_chain))
}

/// A client for each endpoint that may be on our chain.
fn each_node(client: &Client) -> Result<impl Iterator<Item = Client>, Fault> {
    let nodes: Vec<_> =
        client.endpoints()?.each().filter(|node| !node.stats()[0].is_on_another_chain).collect();
    Ok(nodes.into_iter().map(|node| client.with_endpoints(node)))
}

/// The newest settled slot, no older than `least_slot`, with what changes without an event of ours:
/// anyone may burn $IO or send it to the vault.
pub async fn head(client: &Client, least_slot: u64) -> Result<Progress> {
    let Reading { clock, accounts } =
        client.read_together(&[client.io_mint, client.emission_vault()], least_slot).await?;
    let mint = accounts[0].as_ref().context("the $IO mint is not on this chain")?;
    let io_supply = Mint::try_deserialize(&mut &mint.data[..])?.supply;
    settled(client, clock.slot).await?;
    let emission_vault = balance(accounts[1].as_ref())?;
    Ok(Progress { slot: clock.slot, time: clock.unix_timestamp, io_supply, emission_vault })
}

/// What a token account holds: 0 if it does not exist.
pub fn balance(vault: Option<&Account>) -> Result<u64> {
    vault.map_or(Ok(0), |vault| Ok(TokenAccount::try_deserialize(&mut &vault.data[..])?.amount))
}

/// Waits for a slot that a reading came from. Some nodes show newer accounts than they are asked for.
pub async fn settled(client: &Client, slot: u64) -> Result<(), Fault> {
    let check = async || if client.slot().await? >= slot { Ok(()) } else { Err(Fault::Stalled(slot)) };
    let waits =
        waits(Duration::from_millis(25)).with_max_delay(Duration::from_millis(400)).with_max_times(100);
    check.retry(waits).when(|fault| matches!(fault, Fault::Stalled(_))).await
}

/// A listed transaction that no node gives may only be late, so it is never skipped.
async fn fetch(client: &Client, listed: Listed) -> Result<Transaction, Fault> {
    let unavailable = || ClientError::TransactionUnavailable(listed.signature);
    let attempt = async || {
        let found = client.transaction(listed.signature).await?;
        Some(found).filter(|found| found.slot == listed.slot).ok_or_else(unavailable)
    };
    let is_late = |error: &ClientError| matches!(error, ClientError::TransactionUnavailable(_));
    Ok(attempt.retry(waits(Duration::from_millis(50)).with_max_times(5)).when(is_late).await?)
}

fn waits(first: Duration) -> ExponentialBuilder {
    ExponentialBuilder::new().with_min_delay(first)
}
