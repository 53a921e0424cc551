//! The oracle's side of a proof window.

mod seat;

use std::collections::HashSet;
use std::num::NonZero;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use ionet_proof::{
    Address, Announcement, Assignment, CommitsTree, InvalidEvidence, InvalidParameters, Phase,
};
use ionet_proof::{Schedule, Secret, Secrets, SlotHash, Transcript, Verdict, WindowRecord};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use self::seat::Seat;
use crate::wire::ProofRequest;
use crate::{Hub, recheck};

pub(crate) const SLOT_HASH_TIMEOUT: Duration = Duration::from_secs(30);

pub trait SlotHashSource: Sync {
    /// The newest slot's hash, read when called and never from a cache: it must postdate the commits.
    fn recent_slot_hash(&self) -> impl Future<Output = anyhow::Result<SlotHash>> + Send;
}

#[derive(Clone, Debug)]
pub struct WindowOutcome {
    pub record: WindowRecord,
    /// In roster order.
    pub devices: Vec<DeviceOutcome>,
}

#[derive(Clone, Debug)]
pub struct DeviceOutcome {
    pub device: Address,
    pub verdict: Verdict,
    pub transcript: Transcript,
}

/// The oracle's own faults. The window then has no verdicts, so no device pays for one.
#[derive(Debug, thiserror::Error)]
pub enum WindowError {
    #[error(transparent)]
    Schedule(#[from] InvalidParameters),
    #[error("the roster lists a device twice")]
    DuplicateDevice,
    #[error("another window is under way on this hub")]
    AlreadyRunning,
    #[error("the hub closed during the window")]
    HubClosed,
    #[error("cannot read a slot hash: {0:#}")]
    SlotHash(anyhow::Error),
    #[error("the window's own evidence is inconsistent: {0}")]
    Evidence(#[from] InvalidEvidence),
    #[error("a verifier thread stopped: {0}")]
    Verifier(#[from] tokio::task::JoinError),
}

/// Runs one window for the whole roster. Dropping the future ends it, and tells the workers so.
pub async fn conduct_window(
    hub: &Hub,
    hour: u32,
    schedule: Schedule,
    roster: &[Assignment],
    slot_hashes: &impl SlotHashSource,
) -> Result<WindowOutcome, WindowError> {
    schedule.validate()?;
    if roster.iter().map(|entry| entry.device).collect::<HashSet<_>>().len() != roster.len() {
        return Err(WindowError::DuplicateDevice);
    }
    let _turn = hub.take_window_turn().ok_or(WindowError::AlreadyRunning)?;

    let secrets = Secrets(rand::random());
    let announcement =
        Announcement { network: hub.network(), hour, schedule, secret_commitments: secrets.commitments() };
    let mut seats: Vec<Seat> = roster.iter().map(|entry| Seat::new(hub, announcement, *entry)).collect();
    collect_commits(&mut seats, &schedule, &secrets).await;

    let commits = CommitsTree::new(seats.iter().map(Seat::sealed_part));
    let commits_root = commits.root();
    broadcast(&seats, &ProofRequest::Seal { commits_root });
    sleep(schedule.seal()).await;
    let slot_hash = timeout(SLOT_HASH_TIMEOUT, slot_hashes.recent_slot_hash())
        .await
        .unwrap_or_else(|elapsed| Err(elapsed.into()))
        .map_err(WindowError::SlotHash)?;

    let deadline = Instant::now() + schedule.opening();
    broadcast(&seats, &ProofRequest::Open { secret: *secrets.get(Secret::Sampling), slot_hash });
    join_all(seats.iter_mut().map(|seat| seat.await_openings(deadline))).await;
    if hub.is_closed() {
        return Err(WindowError::HubClosed);
    }

    let record =
        WindowRecord { announcement, secrets, devices: roster.len() as u32, commits_root, slot_hash };
    let record_hash = record.hash();
    let transcripts = (0..)
        .zip(seats)
        .map(|(position, seat)| seat.into_transcript(record_hash, commits.inclusion(position)))
        .collect();
    let devices = judge(&record, transcripts).await?;
    Ok(WindowOutcome { record, devices })
}

/// Every device's clock starts before the first is told a secret, since from then on any could know it.
async fn collect_commits(seats: &mut [Seat], schedule: &Schedule, secrets: &Secrets) {
    let rest_until =
        |end: Instant| sleep_until(if schedule.ends_phases_early { Instant::now() } else { end });

    let end = Instant::now() + schedule.fill();
    seats.iter().for_each(|seat| seat.ask_to_fill(*secrets.get(Secret::Fill)));
    join_all(seats.iter_mut().map(|seat| seat.await_filled(end))).await;
    rest_until(end).await;

    for phase in [Phase::Memory, Phase::Compute] {
        let start = Instant::now();
        let end = start + schedule.phase();
        broadcast(seats, &ProofRequest::Run { phase, secret: *secrets.get(phase) });
        join_all(seats.iter_mut().map(|seat| seat.await_commit(phase, start, end))).await;
        rest_until(end).await;
    }
}

fn broadcast(seats: &[Seat], request: &ProofRequest) {
    seats.iter().for_each(|seat| seat.send(request.clone()));
}

async fn judge(
    record: &WindowRecord,
    transcripts: Vec<Transcript>,
) -> Result<Vec<DeviceOutcome>, WindowError> {
    let threads = std::thread::available_parallelism().map_or(1, NonZero::get);
    let judge_one = |transcript: Transcript| {
        let record = record.clone();
        async move {
            let verifier = tokio::task::spawn_blocking(move || (recheck(&record, &transcript), transcript));
            let (verdict, transcript) = verifier.await?;
            Ok(DeviceOutcome { device: transcript.assignment.device, verdict: verdict?, transcript })
        }
    };
    stream::iter(transcripts).map(judge_one).buffered(threads).try_collect().await
}
