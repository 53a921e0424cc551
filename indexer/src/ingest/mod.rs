//! Reading the chain into the database.
//!
//! Each program has its own cursor, and its events are taken only from its own history. An account
//! belongs to one program, so that keeps every account's events in order.

mod files;

use std::sync::Arc;

use anyhow::Result;
use files::Files;
pub use files::missing_files;
use futures_util::{StreamExt, TryStreamExt};
use ionet_client::{Client, Pubkey, Transaction};
use tokio::sync::watch;

use crate::apply::{Batch, Gap, Located, Progress, apply, cursor, programs};
use crate::database::Database;
use crate::metrics::Metrics;

const TRANSACTIONS_PER_COMMIT: usize = 100;

/// Why the last pass could not read all events, in words that are safe to publish.
pub type Fault = watch::Receiver<Option<String>>;

pub struct Ingest {
    client: Client,
    database: Database,
    metrics: Arc<Metrics>,
    files: Files,
    fault: watch::Sender<Option<String>>,
}

impl Ingest {
    pub fn new(client: Client, database: Database, metrics: Arc<Metrics>) -> Self {
        let files = Files::new(database.clone(), metrics.clone());
        Self { client, database, metrics, files, fault: watch::Sender::new(None) }
    }

    pub fn fault(&self) -> Fault {
        self.fault.subscribe()
    }

    /// Returns a chain time before which everything is indexed.
    pub async fn pass(&mut self) -> Result<i64> {
        let read = self.read_events().await;
        self.fault.send_replace(read.as_ref().err().map(|error| {
            self.metrics.failed_passes.inc();
            // Other errors can quote the RPC node's URL, and with it an API key.
            let gap = error.downcast_ref::<Gap>();
            gap.map_or_else(|| "the indexer cannot read the chain; its log says why".into(), Gap::to_string)
        }));
        let files = self.files.catch_up().await;
        let time = read?;
        files.map(|()| time)
    }

    async fn read_events(&self) -> Result<i64> {
        let Self { client, metrics, .. } = self;
        let clock = client.clock().await?;
        for program in programs(&client.programs) {
            self.read_program(program).await?;
        }
        // Anyone may burn $IO or send it to the vault, with no event of ours.
        let io_supply = client.fetch_mint(&client.io_mint).await?.supply;
        let emission_vault = client.token_balance(&client.emission_vault()).await?;
        let progress = Progress { slot: clock.slot, time: clock.unix_timestamp, io_supply, emission_vault };
        self.commit(Batch { progress: Some(progress), ..Batch::default() }).await?;
        metrics.slot.set(clock.slot.try_into()?);
        metrics.chain_time.set(clock.unix_timestamp);
        Ok(clock.unix_timestamp)
    }

    async fn read_program(&self, program: Pubkey) -> Result<()> {
        let cursor = cursor(&mut *self.database.read().await?, &program).await?;
        let transactions = self.client.transactions_since(&program, cursor).await?;
        let mut batches = transactions.try_chunks(TRANSACTIONS_PER_COMMIT);
        while let Some(batch) = batches.next().await {
            self.commit(self.batch(program, batch.map_err(|failed| failed.1)?)).await?;
        }
        Ok(())
    }

    fn batch(&self, program: Pubkey, transactions: Vec<Transaction>) -> Batch {
        let cursors = transactions.last().map(|last| (program, last.signature)).into_iter().collect();
        let events = transactions.into_iter().flat_map(Located::all);
        let events =
            events.filter(|located| located.event.program(&self.client.programs) == program).collect();
        Batch { events, cursors, progress: None }
    }

    async fn commit(&self, batch: Batch) -> Result<()> {
        let mut db = self.database.write().await?;
        let applied = apply(&mut db, &batch).await?;
        db.commit().await?;
        for name in applied {
            self.metrics.events.get_or_create(&vec![("name", name.into())]).inc();
        }
        Ok(())
    }
}
