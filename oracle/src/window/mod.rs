//! An hour's proof window: leading one, copying another oracle's, and rechecking either.

mod copy;
mod lead;
mod manifest;
mod review;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
pub(crate) use copy::{Copies, download_frames, fetch_manifest};
use ionet_client::Pubkey;
pub(crate) use lead::Lead;
pub use manifest::{Manifest, Window, WindowId};
pub(crate) use review::{Finding, Review};

use crate::Shared;
use crate::ledger::Census;
use crate::store::{Draft, Held, Standing};

/// Each pass copies what the other oracles have, and then leads a window if the hour still lacks one.
#[derive(Default)]
pub(crate) struct Windows {
    lead: Lead,
    copies: Copies,
}

impl Windows {
    pub async fn pass(&mut self, oracle: &Arc<Shared>) -> Result<i64> {
        let time = oracle.ledger.catch_up().await?;
        self.copies.pass(oracle, time).await?;
        self.lead.pass(oracle, time).await?;
        Ok(time)
    }
}

/// Stores a window that has passed its review.
async fn keep(
    oracle: &Shared,
    manifest: Manifest,
    census: &Census,
    draft: Draft,
    review: Review,
) -> Result<()> {
    let (store, own_key) = (oracle.store.clone(), oracle.address());
    let (id, leader, rank) = (manifest.id(), manifest.window.leader, manifest.rank(census)?);
    tokio::task::spawn_blocking(move || {
        let own = store.windows(..id.hour).into_iter().rfind(|held| held.leader == own_key);
        let baseline = own.map(|held| store.findings(held.id)).transpose()?.unwrap_or_default();
        let standing = Standing { thin: is_thin(&review.findings, &baseline), rank };
        store.save_window(draft, &manifest, Held { id, leader, standing }, &review.findings)
    })
    .await?
}

/// Absences are the leader's word, so a lying one could leave out its rivals. A window is thin if it loses
/// over a third of the devices that this oracle proved in the last window that it led itself.
fn is_thin(findings: &[Finding], baseline: &[Finding]) -> bool {
    let trusted: HashSet<Pubkey> =
        baseline.iter().filter(|one| one.is_proven()).map(|one| one.device).collect();
    let asked: Vec<&Finding> = findings.iter().filter(|one| trusted.contains(&one.device)).collect();
    3 * asked.iter().filter(|one| !one.is_proven()).count() > asked.len()
}
