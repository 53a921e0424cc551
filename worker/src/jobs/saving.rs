//! Taking a job's log and outputs out of its container before that is wiped, and getting the outputs to its store.

use std::io::BufWriter;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use backon::{ConstantBuilder, Retryable};
use bytesize::ByteSize;
use ionet_job::status::Saving;
use ionet_job::topology::node_name;
use ionet_job::{Outputs, Spec, Stage, Store};
use ionet_sandbox::{Omissions, Sandbox, State};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};

use super::Job;
use super::record::{Folder, Record};
use crate::store;

const LONGEST_UPLOAD: Duration = Duration::from_secs(6 * 3_600);
const LOG_RETRY: Duration = Duration::from_secs(1);
const FIRST_STORE_RETRY: Duration = Duration::from_secs(2);
const LONGEST_STORE_RETRY: Duration = Duration::from_secs(60);
/// The rest after an upload that fails, in lengths of that upload, so that a bad store cannot take the host's uplink.
const REST_FACTOR: u32 = 4;
const NOT_STORED: &str = "the store has not taken the outputs yet, and the node goes on trying";
const NAMES_IN_A_WARNING: usize = 20;
/// No job is taken with less room than this for what it leaves.
const LEAST_ROOM_BYTES: u64 = 256 << 20;

/// An upload that is still owed. It outlasts the spec, and holds the store's keys until it is done.
#[derive(Clone, Serialize, Deserialize)]
pub struct Upload {
    store: Store,
    place: String,
}

#[derive(Default)]
pub(super) struct SavingProgress {
    /// The archive that the outputs are being collected into.
    staged: Mutex<PathBuf>,
    stored_bytes: Arc<AtomicU64>,
}

impl SavingProgress {
    pub fn read(&self, collected: Option<&Outputs>) -> Saving {
        let so_far = || self.staged.lock().ok()?.metadata().ok().map(|about| about.len());
        let collected_bytes = collected.map(|outputs| outputs.bytes).or_else(so_far).unwrap_or(0);
        // A part that is sent again counts twice.
        Saving {
            collected_bytes,
            stored_bytes: self.stored_bytes.load(Ordering::Relaxed).min(collected_bytes),
        }
    }
}

impl Job {
    /// What the job may write: no more than `offered`, nor than can be kept of it afterwards.
    pub(super) fn disk_that_can_be_kept(&self, spec: &Spec, offered: u64) -> Result<u64> {
        let (room, has_outputs) =
            (self.folder.room_to_keep()?, !spec.outputs.is_empty() || spec.volume.is_some());
        let needed = spec.disk_bytes.filter(|_| has_outputs).unwrap_or(0).max(LEAST_ROOM_BYTES);
        ensure!(
            needed <= room,
            "it may leave {}, and this host has room to keep {}",
            ByteSize(needed),
            ByteSize(room)
        );
        Ok(if has_outputs { offered.min(room) } else { offered })
    }

    /// Copies the log from the engine for as long as the job runs.
    pub(super) async fn keep_recording_log(self: Arc<Self>) {
        self.reached(Stage::Running).await;
        let record = async {
            loop {
                let round = async {
                    let sandbox = self.sandbox().await?;
                    self.log.record(|after| sandbox.logs(after, true)).await
                };
                if let Err(cause) = round.await {
                    tracing::debug!("the log of lease {}: {cause:#}", self.record().lease);
                }
                sleep(LOG_RETRY).await;
            }
        };
        tokio::select! {
            biased;
            () = self.reached(Stage::Saving) => {}
            never = record => never,
        }
    }

    /// Fails only while the engine is away. Any other fault must not keep the container from being wiped.
    pub(super) async fn save_rest_of_log(&self, sandbox: &Sandbox) -> Result<()> {
        if matches!(sandbox.state().await?, State::Exited { .. })
            && let Err(cause) =
                persist(sandbox, || self.log.record(|after| sandbox.logs(after, false))).await?
        {
            tracing::warn!("the end of a job's log is lost: {cause:#}");
        }
        Ok(())
    }

    /// Likewise. The archive takes at most the job's disk, and never the last of the host's.
    pub(super) async fn save_outputs(&self, sandbox: &Sandbox, paths: &[String]) -> Result<Outputs> {
        let most = self.record().disk_bytes;
        let room = self.folder.room(most)?;
        let copy = || async {
            let staged = self.folder.stage()?;
            *self.saving.staged.lock().unwrap_or_else(PoisonError::into_inner) = staged.path().into();
            let (file, omissions) = sandbox.collect(paths, room, BufWriter::new(staged)).await?;
            let (file, path) = (file.into_inner()?, self.folder.outputs());
            let bytes = file.as_file().metadata()?.len();
            tokio::task::spawn_blocking(move || Folder::keep(file, &path)).await??;
            Ok(described(bytes, room, omissions))
        };
        Ok(persist(sandbox, copy).await?.unwrap_or_else(|cause| Outputs {
            warnings: vec![format!("the host could not save the outputs: {cause:#}")],
            left_out: paths.into(),
            ..Outputs::default()
        }))
    }

    /// The one try that the rental stays open for. Gives the change to make to the record as the job ends.
    pub(super) async fn store_outputs(&self, store: Option<Store>) -> impl FnOnce(&mut Record) + use<> {
        let mut tried = None;
        if let Some(store) = store.filter(|_| self.status().outputs.is_some_and(|outputs| outputs.bytes > 0))
        {
            let outcome = self.upload(&store, &self.place_in_store(self.is_unseated())).await;
            // A node that was lost may be replaced before its next try.
            let is_lost = self.is_unseated() || self.status().exit_code.is_none();
            tried = Some((Upload { store, place: self.place_in_store(is_lost) }, outcome));
        }
        |record: &mut Record| tried.map_or((), |(upload, outcome)| note_upload(record, upload, outcome))
    }

    /// Tries again, unbilled, until the store has the outputs or the node stops keeping them.
    pub(super) async fn keep_trying_store(&self) {
        self.reached(Stage::Ended).await;
        let is_kept = || self.status().kept_until.is_some_and(|until| self.shared.clock.now() < until);
        let (mut rest, mut due) = (FIRST_STORE_RETRY, Instant::now());
        while is_kept() {
            let Some(upload) = self.record().owed_upload.clone() else { return };
            sleep(FIRST_STORE_RETRY).await;
            if Instant::now() < due {
                continue;
            }
            // A store that is down is asked with an empty object, and not with the outputs.
            let is_up = store::check(&upload.store, self.shared.host.allowed_networks()).await;
            let (began, outcome) = match is_up {
                Ok(()) => (Instant::now(), self.upload(&upload.store, &upload.place).await),
                Err(cause) => (Instant::now(), Err(cause)),
            };
            rest = (rest * 2).min(LONGEST_STORE_RETRY);
            due = Instant::now() + rest.max(began.elapsed() * REST_FACTOR);
            if let Err(error) = self.update(|record| note_upload(record, upload, outcome)) {
                tracing::warn!("{error:#}");
            }
        }
    }

    async fn upload(&self, store: &Store, place: &str) -> Result<String> {
        let archive = self.folder.outputs();
        let upload = store::upload(
            store,
            place,
            &archive,
            self.shared.host.allowed_networks(),
            self.saving.stored_bytes.clone(),
        );
        timeout(LONGEST_UPLOAD, upload).await.unwrap_or_else(|_| Err(anyhow!("it is too slow")))
    }

    /// A host that comes back must not write over what its replacement has stored.
    fn place_in_store(&self, may_be_replaced: bool) -> String {
        let Record { cluster, lease, membership, .. } = &*self.record();
        match membership {
            None => format!("{cluster}/"),
            Some(_) if may_be_replaced => format!("{cluster}/replaced/{lease}"),
            Some(own) => format!("{cluster}/{}", node_name(own.slot)),
        }
    }
}

fn note_upload(record: &mut Record, upload: Upload, outcome: Result<String>) {
    record.owed_upload = outcome.is_err().then_some(upload);
    let Some(outputs) = &mut record.status.outputs else { return };
    outputs.warnings.retain(|warning| !warning.starts_with(NOT_STORED));
    match outcome {
        Ok(address) => outputs.stored_at = Some(address),
        Err(cause) => outputs.warnings.push(format!("{NOT_STORED}: {cause:#}")),
    }
}

fn described(
    bytes: u64,
    room: u64,
    Omissions { absent, left_out, left_out_count, .. }: Omissions,
) -> Outputs {
    let mut warnings: Vec<String> = absent.iter().map(|path| format!("the job left no {path}")).collect();
    if left_out_count > 0 {
        let named = &left_out[..left_out.len().min(NAMES_IN_A_WARNING)];
        let more = Some(left_out_count - named.len() as u64).filter(|&more| more > 0);
        let more = more.map(|more| format!(" and {more} more, which `--json` lists")).unwrap_or_default();
        warnings.push(format!(
            "the outputs may take {}, so they lack {}{more}",
            ByteSize(room),
            named.join(", ")
        ));
    }
    Outputs { bytes, stored_at: None, warnings, absent, left_out }
}

/// The outer error is the engine's absence, and the inner one that of the last try.
async fn persist<T, F: Future<Output = Result<T>>>(
    sandbox: &Sandbox,
    copy: impl Fn() -> F,
) -> Result<Result<T>> {
    let copied = copy.retry(ConstantBuilder::default()).await;
    if copied.is_err() {
        sandbox.state().await?;
    }
    Ok(copied)
}
