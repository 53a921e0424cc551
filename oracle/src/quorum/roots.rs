//! Which hour is posted next, and from which window.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use ionet_client::api::Mirrors;
use ionet_client::economics::hours::{HOUR, hour_end};
use ionet_client::epoch::EpochFile;
use ionet_client::rewards::instructions::RootPostArgs;
use ionet_client::rewards::state::Root;
use ionet_proof::Hash;
use tokio::task::spawn_blocking;

use super::{Due, Motion};
use crate::Shared;
use crate::store::Held;
use crate::window::WindowId;

/// When the best window has found no quorum for this long, any sound one will do.
const SETTLE_FOR_ANY_SECONDS: i64 = HOUR as i64 / 2;
/// When an hour has found none for this long, it may be skipped, so that it cannot stop the network.
const SKIP_SECONDS: i64 = 2 * HOUR as i64;

#[derive(Default)]
pub(super) struct Roots {
    /// The hash of the file that all of `computed` continue.
    base: Hash,
    computed: HashMap<WindowId, RootPostArgs>,
}

impl Roots {
    /// Best first. The ledger must be complete up to `time`.
    pub async fn due(&mut self, oracle: &Arc<Shared>, time: i64) -> Result<Vec<Due>> {
        let distributor = oracle.client.fetch_distributor().await?;
        let (last, network) = (distributor.last(), oracle.ledger.read().network()?.clone());
        if self.base != last.file_hash {
            *self = Self { base: last.file_hash, ..Self::default() };
        }
        let ended = |hour: u32| hour_end(network.launched_at, hour);
        let mut waiting = oracle.store.windows(last.hour + 1..);
        waiting.retain(|held| ended(held.id.hour) <= time);
        // A veto sets the whole hour aside, unless the operators ask for it again.
        waiting.retain(|held| {
            oracle.repost == Some(held.id.hour) || !oracle.ledger.read().had_veto(held.id.hour)
        });
        let Some(first) = waiting.first() else { return Ok(Vec::new()) };

        let since = ended(first.id.hour).max(last.matures_at);
        let mut due = Vec::new();
        for held in acceptable(&waiting, time - since) {
            // Computed while the last root is still pending, so that it is ready when that matures.
            let root = self.root_of(oracle, held.id, &last).await?;
            due.push(Due { motion: Motion::Root(root), hour: held.id.hour, since });
        }
        // Until the ledger has the distributor's last event, it may lack a veto.
        let is_settled = oracle.ledger.read().events_of(&oracle.client.distributor()) == distributor.sequence;
        due.retain(|_| is_settled && !network.paused && distributor.pending(time).is_none());
        Ok(due)
    }

    async fn root_of(&mut self, oracle: &Arc<Shared>, id: WindowId, last: &Root) -> Result<RootPostArgs> {
        if let Some(root) = self.computed.get(&id) {
            return Ok(*root);
        }
        let (previous, oracle) = (file_of(oracle, last).await?, oracle.clone());
        let compute = move || {
            let (manifest, findings) = (oracle.store.manifest(id)?, oracle.store.findings(id)?);
            let census = oracle.ledger.read().census(manifest.window.opened_at)?;
            let rules = census.rules(oracle.client.id(), id.hash);
            let lines = oracle.ledger.read().lines(census, findings)?;
            let file = EpochFile::compute(rules, lines, previous.as_ref())?;
            // Saved before it is signed: a root whose file is lost would strand every total after it.
            oracle.store.save_epoch(&file.encode())?;
            anyhow::Ok(file.root())
        };
        let root =
            spawn_blocking(compute).await?.with_context(|| format!("cannot compute hour {}", id.hour))?;
        self.computed.insert(id, root);
        Ok(root)
    }
}

/// Of the windows that wait, by hour and standing, those that may be signed after `waited` seconds.
fn acceptable(waiting: &[Held], waited: i64) -> impl Iterator<Item = &Held> {
    let hours = || waiting.chunk_by(|one, other| one.id.hour == other.id.hour);
    let (oldest, newest) = (hours().next().unwrap_or_default(), hours().skip(1).last().unwrap_or_default());
    let oldest = oldest
        .iter()
        .filter(move |held| held.standing == oldest[0].standing || waited >= SETTLE_FOR_ANY_SECONDS);
    oldest.chain(newest.iter().filter(move |_| waited >= SKIP_SECONDS))
}

/// The file behind a root, from the store or else from the other oracles or the indexer.
async fn file_of(oracle: &Shared, root: &Root) -> Result<Option<EpochFile>> {
    if root.hour == 0 {
        return Ok(None);
    }
    let (store, hash) = (oracle.store.clone(), root.file_hash);
    if let Some(file) = spawn_blocking(move || store.epoch(&hash)).await? {
        return Ok(Some(file));
    }
    let services = oracle.ledger.read().network()?.services.clone();
    let mirrors = Mirrors::new(services.oracle_urls.into_iter().chain([services.api_url]));
    let store = oracle.store.clone();
    let missing =
        || format!("hour {}'s totals are needed; restore {}", root.hour, store.epoch_path(&hash).display());
    let (file, bytes) = mirrors.epoch_file(&hash).await.with_context(missing)?;
    spawn_blocking(move || store.save_epoch(&bytes)).await??;
    Ok(Some(file))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Standing;

    #[test]
    fn the_choice_widens_the_longer_an_hour_finds_no_quorum() {
        let waiting = [(5, false, 1), (5, false, 1), (5, true, 0), (6, false, 0), (7, false, 0)];
        let waiting: Vec<Held> = (0..)
            .zip(waiting)
            .map(|(number, (hour, thin, rank))| Held {
                id: WindowId { hour, hash: [number; 32] },
                leader: Default::default(),
                standing: Standing { thin, rank },
            })
            .collect();
        let after = |waited| acceptable(&waiting, waited).map(|held| held.id.hash[0]).collect::<Vec<_>>();
        assert_eq!(after(SETTLE_FOR_ANY_SECONDS - 1), [0, 1]);
        assert_eq!(after(SKIP_SECONDS - 1), [0, 1, 2]);
        assert_eq!(after(SKIP_SECONDS), [0, 1, 2, 4]);
    }
}
