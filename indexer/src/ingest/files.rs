//! The work that follows the events, beside the passes: epoch files, and the derived tables.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use crate::database::Database;
use crate::derived;
pub use crate::epochs::missing_files;
use crate::epochs::{Archivist, Retention};

/// How long a pass waits for a chore that it starts. Later passes do not wait for it at all.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Files {
    database: Database,
    archivist: Arc<Mutex<Archivist>>,
    archiving: Chore,
    deriving: Chore,
}

impl Files {
    pub fn new(database: Database, retention: Retention) -> Self {
        let archivist = Arc::new(Mutex::new(Archivist::new(database.clone(), retention)));
        Self { database, archivist, archiving: Chore::default(), deriving: Chore::default() }
    }

    /// Succeeds once no root that stands lacks its file, and the derived tables are current.
    pub async fn catch_up(&mut self) -> Result<()> {
        let (archivist, database) = (self.archivist.clone(), self.database.clone());
        let archive = async move { archivist.lock().await.catch_up().await };
        let archived = self.archiving.run("an epoch file is still being indexed", archive).await;
        let derive = async move { derived::catch_up(&database).await };
        let derived = self.deriving.run("searches and totals are still being updated", derive).await;
        archived.and(derived)
    }
}

/// At most one task. A set, because it ends its tasks when it is dropped.
#[derive(Default)]
struct Chore(JoinSet<Result<()>>);

impl Chore {
    /// Succeeds only by a run that began now, and so saw all that was written before.
    async fn run(
        &mut self,
        busy: &'static str,
        work: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Result<()> {
        if let Some(finished) = self.0.try_join_next() {
            finished??;
        }
        ensure!(self.0.is_empty(), busy);
        self.0.spawn(work);
        tokio::time::timeout(PATIENCE, self.0.join_next()).await.ok().flatten().context(busy)??
    }
}
