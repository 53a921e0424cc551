//! One lease's job, taken from stage to stage. Every stage may be repeated after a restart.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use ionet_client::display::duration;
use ionet_client::economics::hours::{MINUTE, after};
use ionet_job::status::KEPT_FOR;
use ionet_job::{Spec, Stage, Status, volume};
use ionet_sandbox::{LOG_BYTES, Sandbox, State};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::Shared;
use super::billing::{FreeWait, SIGNALLED};
use super::idle::Idleness;
use super::record::{Folder, Record};
use super::restart::Restarts;
use super::saving::SavingProgress;
use crate::logs::SavedLog;
use crate::mesh::Mesh;

pub const POLL: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_secs(2);
pub const DISK_INTERVAL: Duration = Duration::from_secs(5);
/// From SIGTERM to SIGKILL, when a cluster restarts or another of its nodes has ended the job.
pub const STOP_GRACE: Duration = Duration::from_secs(10);
const HEALERS_TIME: u32 = 5 * MINUTE;
const RENTAL_ENDED: &str = "the rental ended";
/// What a shell reports for a command that it cannot run.
pub const CANNOT_START: i32 = 127;

/// What the lease calls for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    Prepare,
    Run,
    End,
}

pub struct Job {
    pub folder: Folder,
    pub(super) log: SavedLog,
    record: watch::Sender<Record>,
    order: watch::Sender<Order>,
    /// The chain's time at which it ends even with the chain out of reach.
    last_moment: AtomicI64,
    pub(super) shared: Shared,
    pub(super) saving: SavingProgress,
    /// These four serve only a cluster's node.
    pub(super) mesh: Mesh,
    is_waiting: AtomicBool,
    pub(super) free_wait: std::sync::Mutex<FreeWait>,
    /// Another lease may hold its seat by now.
    is_unseated: AtomicBool,
    /// Whether its renter has reached it since this was last cleared.
    pub(super) was_used: AtomicBool,
    /// When the renter last asked for a part of a save that they have not yet got whole.
    pub(super) volume_read_at: watch::Sender<Option<Instant>>,
    /// Held while it writes a large file in its folder, so that two cannot each take all the room.
    pub(super) staging: tokio::sync::Mutex<()>,
}

impl Job {
    pub(super) fn new(folder: Folder, record: Record, shared: Shared) -> Arc<Self> {
        let mesh = Mesh::new(record.cluster, shared.tunnel.subscribe());
        let log = SavedLog::open(folder.0.clone(), LOG_BYTES);
        if record.status.stage == Stage::Ended {
            log.close();
        }
        let (record, order) = (watch::Sender::new(record), watch::Sender::new(Order::Prepare));
        Arc::new(Self {
            folder,
            log,
            record,
            order,
            last_moment: i64::MAX.into(),
            shared,
            saving: SavingProgress::default(),
            mesh,
            is_waiting: true.into(),
            free_wait: Default::default(),
            is_unseated: false.into(),
            was_used: false.into(),
            volume_read_at: watch::Sender::new(None),
            staging: tokio::sync::Mutex::default(),
        })
    }

    pub fn record(&self) -> watch::Ref<'_, Record> {
        self.record.borrow()
    }

    pub(super) fn records(&self) -> watch::Receiver<Record> {
        self.record.subscribe()
    }

    pub fn status(&self) -> Status {
        let member = self.member();
        let status = self.record().status.clone();
        let saving = (status.stage == Stage::Saving).then(|| self.saving.read(status.outputs.as_ref()));
        Status { member, saving, ..status }
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.is_waiting.load(Ordering::Relaxed)
    }

    pub(super) fn set_waiting(&self, is_waiting: bool) {
        self.is_waiting.store(is_waiting, Ordering::Relaxed);
    }

    /// One that was already told to end had its seat until then, though its lease may close while it saves.
    pub fn unseat(&self) {
        self.is_unseated.fetch_or(*self.order.borrow() < Order::End, Ordering::Relaxed);
    }

    pub(super) fn is_unseated(&self) -> bool {
        self.is_unseated.load(Ordering::Relaxed)
    }

    pub fn stage(&self) -> Stage {
        self.record().status.stage
    }

    /// Whether it is a cluster's node that was lost a short while ago, as opposed to one whose job is over.
    pub fn awaits_a_healer(&self, now: i64) -> bool {
        let Record { status, membership, .. } = &*self.record();
        let is_recent =
            status.kept_until.is_some_and(|until| after(now, KEPT_FOR) < after(until, HEALERS_TIME));
        is_recent && status.exit_code.is_none() && membership.is_some()
    }

    pub fn set_last_moment(&self, time: i64) {
        self.last_moment.store(time, Ordering::Relaxed);
    }

    /// An order is never taken back, so a stale reading of the chain changes nothing.
    pub fn order(&self, order: Order) {
        self.order.send_if_modified(|current| std::mem::replace(current, order.max(*current)) < order);
    }

    pub async fn reached(&self, stage: Stage) {
        self.record.subscribe().wait_for(|record| record.status.stage >= stage).await.ok();
    }

    pub async fn sandbox(&self) -> Result<Sandbox> {
        let name = self.record().lease.to_string();
        Ok(self.shared.host.engine().await?.sandbox(&name))
    }

    /// The change counts only once it is on disk.
    pub fn update(&self, change: impl FnOnce(&mut Record)) -> Result<()> {
        let mut outcome = Ok(());
        self.record.send_modify(|record| {
            let mut changed = record.clone();
            change(&mut changed);
            outcome = self.folder.write(&changed).map(|()| *record = changed);
        });
        self.shared.hurry.notify_one();
        outcome
    }

    /// For progress, which is not worth a write.
    pub(super) fn report(&self, change: impl FnOnce(&mut Status)) {
        self.record.send_modify(|record| change(&mut record.status));
    }

    /// Returns once the job has ended, its container is gone, and its store is owed nothing.
    pub async fn drive(self: Arc<Self>) {
        let _recording = AbortOnDropHandle::new(tokio::spawn(self.clone().keep_recording_log()));
        let live = async {
            tokio::select! {
                () = self.take_every_step() => self.mesh.leave(),
                never = self.stay_meshed() => match never {},
            }
        };
        tokio::join!(live, self.keep_trying_store(), self.keep_storing_volume());
    }

    async fn take_every_step(self: &Arc<Self>) {
        let mut last_fault = String::new();
        loop {
            match self.step().await {
                Ok(true) => return,
                Ok(false) => {}
                Err(error) => {
                    self.lose_sight();
                    let fault = format!("{error:#}");
                    if fault != last_fault {
                        tracing::warn!("the job of lease {}: {fault}", self.record().lease);
                        last_fault = fault;
                    }
                    sleep(RETRY).await;
                }
            }
        }
    }

    async fn step(self: &Arc<Self>) -> Result<bool> {
        match self.stage() {
            Stage::Waiting | Stage::Pulling => tokio::select! {
                prepared = self.prepare() => match prepared {
                    Ok(stage) => self.update(|record| record.status.stage = stage)?,
                    Err((objection, cause)) => self.call_off(Some(objection), format!("{objection}: {cause:#}"))?,
                },
                () = self.ordered(Order::End) => self.call_off_unstarted()?,
            },
            Stage::Receiving => tokio::select! {
                () = self.reached(Stage::Joining) => {}
                () = self.ordered(Order::End) => self.call_off_unstarted()?,
            },
            Stage::Joining => tokio::select! {
                () = self.joined() => self.update(|record| record.status.stage = Stage::Ready)?,
                () = self.ordered(Order::End) => self.call_off_unstarted()?,
            },
            Stage::Ready => self.start().await?,
            Stage::Running => match &self.spec()? {
                Spec { cluster: Some(topology), .. } => self.supervise_member(topology).await?,
                spec => self.supervise(spec).await?,
            },
            Stage::Saving => self.save().await?,
            Stage::Ended if self.shared.host.engine().await.is_err() && self.record().objection.is_some() => {
                return Ok(true);
            }
            Stage::Ended => return self.sandbox().await?.remove().await.map(|()| true),
        }
        Ok(false)
    }

    async fn start(&self) -> Result<()> {
        self.ordered(Order::Run).await;
        let sandbox = self.sandbox().await?;
        // It is past `Created` if the worker was killed just after starting it.
        if matches!(sandbox.state().await?, State::Created) {
            if *self.order.borrow() == Order::End {
                return self.call_off_unstarted();
            }
            // A cluster's node starts with the others.
            if self.spec()?.cluster.is_none()
                && let Err(cause) = sandbox.start().await
            {
                // Unless it is the engine that has gone away.
                if !matches!(sandbox.state().await?, State::Running) {
                    return self.exited(Some(CANNOT_START), Some(format!("it cannot start: {cause:#}")));
                }
            }
            self.see_up();
        }
        tracing::info!("running the job of lease {}", self.record().lease);
        let now = self.shared.clock.now();
        self.update(|record| (record.status.stage, record.running_since) = (Stage::Running, Some(now)))
    }

    async fn supervise(self: &Arc<Self>, spec: &Spec) -> Result<()> {
        let sandbox = self.sandbox().await?;
        tokio::select! {
            ended = self.watch_container(&sandbox, spec) => ended,
            never = self.keep_saving_volume(&sandbox, spec) => match never {},
        }
    }

    async fn watch_container(&self, sandbox: &Sandbox, spec: &Spec) -> Result<()> {
        let (mut measured, mut stopped_for) = (Instant::now(), None);
        let (mut idleness, mut restarts) =
            (spec.idle_seconds.map(Idleness::new), Restarts::new(spec.restart));
        loop {
            match sandbox.state().await? {
                State::Running => self.see_up(),
                State::Exited { code, reason } => {
                    let reason = match (stopped_for, self.status()) {
                        (Some(reason), _) => Some(reason),
                        (_, Status { was_idle: true, .. }) => {
                            spec.idle_seconds.map(|idle| format!("it was idle for {}", duration(idle)))
                        }
                        (_, Status { grace_until: Some(_), .. }) => Some(RENTAL_ENDED.into()),
                        _ => match self.restart(sandbox, &mut restarts, code, reason).await? {
                            ControlFlow::Break(reason) => reason,
                            ControlFlow::Continue(()) => {
                                stopped_for = None;
                                continue;
                            }
                        },
                    };
                    // An engine's init says only that some file is missing, and may exit with 1.
                    if let Some(program) = spec.command.first().filter(|_| [1, CANNOT_START].contains(&code))
                        && sandbox.lacks_program(program).await
                    {
                        let reason = format!("neither the image nor the inputs have the program `{program}`");
                        return self.exited(Some(CANNOT_START), Some(reason));
                    }
                    return self.exited(Some(code), reason);
                }
                State::Missing | State::Created => {
                    return self.exited(None, Some("the host lost the container".into()));
                }
            }
            if self.must_end()
                || self.status().was_idle
                || timeout(POLL, self.ordered(Order::End)).await.is_ok()
            {
                if sandbox.state().await? == State::Running {
                    self.stop_with_grace(sandbox).await?;
                }
            } else if measured.elapsed() >= DISK_INTERVAL || sandbox.disk_is_filling_fast() {
                (stopped_for, measured) = (sandbox.enforce_disk_limit().await?, Instant::now());
            } else if let Some(idleness) = &mut idleness
                && self.has_been_idle(sandbox, idleness).await
            {
                self.update(|record| record.status.was_idle = true)?;
            }
        }
    }

    pub(super) fn must_end(&self) -> bool {
        *self.order.borrow() == Order::End
            || self.shared.clock.now() > self.last_moment.load(Ordering::Relaxed)
    }

    pub(super) fn exited(&self, exit_code: Option<i32>, reason: Option<String>) -> Result<()> {
        // The host may have restarted unseen, or have ended the job only because it cannot read the chain.
        let is_cut_off = self.must_end() && *self.order.borrow() < Order::End;
        let was_killed_by_host = exit_code > Some(SIGNALLED) && (is_cut_off || !self.is_in_sight());
        let now = self.shared.clock.now();
        self.update(|record| {
            record.status = Status { stage: Stage::Saving, exit_code, reason, ..record.status.clone() };
            record.exited_at = Some(now);
            record.was_killed_by_host = was_killed_by_host;
        })
    }

    async fn save(self: &Arc<Self>) -> Result<()> {
        let (sandbox, spec) = (self.sandbox().await?, self.spec()?);
        sandbox.state().await?;
        self.see_up();
        self.save_rest_of_log(&sandbox).await?;
        self.log.close();
        if self.status().outputs.is_none() && !spec.outputs.is_empty() {
            let outputs = self.save_outputs(&sandbox, &spec.outputs).await?;
            self.update(|record| record.status.outputs = Some(outputs))?;
        }
        self.save_volume_at_last(&sandbox, &spec).await?;
        // Early, to give the disk back. If it fails, it is tried again once the job has ended.
        sandbox.remove().await.ok();
        let note_upload = self.store_outputs(spec.store).await;
        self.see_up();
        self.lose_sight();
        self.end(note_upload)
    }

    fn call_off_unstarted(&self) -> Result<()> {
        self.call_off(None, "the rental ended before the job started".into())
    }

    fn call_off(&self, objection: Option<&str>, reason: String) -> Result<()> {
        self.end(|record| {
            (record.objection, record.status.reason) = (objection.map(Into::into), Some(reason))
        })
    }

    fn end(&self, change: impl FnOnce(&mut Record)) -> Result<()> {
        std::fs::remove_file(self.folder.inputs()).ok();
        ionet_support::files::remove(&self.folder.downloads()).ok();
        self.log.close();
        let has_volume = self.volume_is_owed();
        if !has_volume {
            ionet_support::files::remove(&self.folder.volume()).ok();
        }
        self.update(|record| {
            change(record);
            if !has_volume {
                record.volume = Default::default();
                record
                    .status
                    .volume
                    .iter_mut()
                    .for_each(|volume| (volume.is_awaited, volume.is_final) = (false, true));
            }
            (record.spec, record.spec_json, record.status.stage) = (None, None, Stage::Ended);
            record.status.kept_until = Some(after(
                self.shared.clock.now(),
                if has_volume && !record.volume.is_released { volume::KEPT_FOR } else { KEPT_FOR },
            ));
        })
    }

    pub(super) async fn ordered(&self, order: Order) {
        self.order.subscribe().wait_for(|current| *current >= order).await.ok();
    }

    pub(super) fn spec(&self) -> Result<Spec> {
        self.record().spec.clone().context("its record has no spec")
    }
}
