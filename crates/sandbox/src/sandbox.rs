//! A sandbox's life.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bollard::models::{ContainerCreateBody, VolumeCreateRequest};
use bollard::query_parameters::{
    CreateContainerOptions, RemoveContainerOptions, RemoveVolumeOptions, StopContainerOptions,
};
use tokio::sync::Notify;

use crate::api::{Api, Container, Labels, found, plainly};
use crate::confinement::{self, NAME, OWNER, PRIVATE_IMAGE, REASON, ROLE, Workload};
use crate::engine::{Engine, JobRoot, Kind};
use crate::processes::Process;
use crate::{disk, network, pipes, podman};

/// The exit code of a process that was sent SIGKILL.
const KILLED: i32 = 137;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// Not made, or only in part.
    Missing,
    Created,
    Running,
    /// The reason is there if the job did not just exit.
    Exited {
        code: i32,
        reason: Option<String>,
    },
}

#[derive(Clone)]
pub struct Sandbox {
    pub(crate) engine: Engine,
    name: Arc<str>,
    /// The names in the engine. The note is an empty volume, whose label says why the job was killed.
    pub(crate) job: Arc<str>,
    pub(crate) holder: Arc<str>,
    note: Arc<str>,
}

/// What all handles of one sandbox share. Losing it costs only time.
#[derive(Default)]
pub(crate) struct Memo {
    /// Held while the sandbox is made, started or removed.
    pub changing: Arc<tokio::sync::Mutex<()>>,
    /// Ends copies. Docker locks a container during one, so a slow renter could keep a job from being stopped.
    pub interrupt: Notify,
    pub holder: Mutex<Option<network::Holder>>,
    pub gauge: Mutex<Option<disk::Gauge>>,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Spells any text in the letters that an engine allows in a name, with no two alike.
fn escape(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
    text.bytes()
        .map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("_{byte:02x}") })
        .collect()
}

impl Sandbox {
    pub(crate) fn new(engine: Engine, name: &str) -> Self {
        let stem = format!("ionet.{}.{}", escape(&engine.0.settings.owner), escape(name));
        let [job, holder, note] = ["job", "holder", "note"].map(|role| format!("{stem}.{role}").into());
        Self { engine, name: name.into(), job, holder, note }
    }

    /// Makes the sandbox, or what is missing of it. None of the job's code runs, and it is confined
    /// when this returns. The image must have been pulled.
    pub async fn create(&self, workload: &Workload) -> Result<()> {
        let (changing, sandbox, workload) =
            (self.memo().changing.clone().lock_owned().await, self.clone(), workload.clone());
        // The engine goes on when its caller gives up, so a removal must wait for it, or it would find nothing yet.
        let create = async move {
            let _changing = changing;
            sandbox.make_what_is_missing(&workload).await
        };
        tokio::spawn(create).await?
    }

    async fn make_what_is_missing(&self, workload: &Workload) -> Result<()> {
        if self.state().await? != State::Missing {
            return Ok(());
        }
        confinement::check(workload)?;
        self.engine.require_unused(&workload.gpus).await?;
        let (image, image_id) = self.engine.stored_image(&workload.image).await?;
        if self.api().inspect(&self.holder).await?.is_none() {
            // The holder goes last, so it remembers the image.
            let mut labels = self.labels("holder");
            labels.extend(workload.private_image.then(|| (PRIVATE_IMAGE.into(), image_id)));
            self.engine.provide_holder_image().await?;
            self.make(&self.holder, confinement::holder(labels, &self.engine.0, workload.place)).await?;
        }
        self.confine_network().await?;
        let holder = self.api().inspect(&self.holder).await?.context("the job's network is gone")?;
        let job = confinement::job(workload, &image, &holder, self.labels("job"), &self.engine.0)?;
        if let Some(limited) = disk::with_quota(&job, &self.engine.0.store, workload.disk_bytes) {
            match self.make(&self.job, limited).await {
                Ok(()) => return Ok(()),
                Err(cause) => tracing::info!("the job's disk is measured, and has no quota: {cause:#}"),
            }
        }
        self.make(&self.job, job).await
    }

    /// Starts a created job. One that is running or has exited is left as it is.
    pub async fn start(&self) -> Result<()> {
        let memo = self.memo();
        let _changing = memo.changing.lock().await;
        match self.state().await? {
            State::Missing => bail!("the job has not been created"),
            State::Running | State::Exited { .. } => return Ok(()),
            State::Created => {}
        }
        // After a reboot, Podman would start the holder by itself, in a namespace with no firewall.
        self.confine_network().await?;
        self.provide_workdir().await?;
        self.launch().await
    }

    /// Starts a job that has exited again, with its files as it left them.
    pub async fn restart(&self) -> Result<()> {
        let memo = self.memo();
        let _changing = memo.changing.lock().await;
        self.confine_network().await?;
        self.await_readable().await?;
        self.launch().await
    }

    async fn launch(&self) -> Result<()> {
        // It notes how much of the disk is free before the job has written.
        self.gauge().await?;
        if self.engine.0.job_root == JobRoot::MappedOnRequest {
            self.api().initialize(&self.job).await.context("the job cannot start")?;
            let job = self.api().inspect(&self.job).await?.context("the job has not been created")?;
            pipes::let_reopen(Process(job.state.pid.try_into()?));
        }
        self.hand_over_volume().await?;
        self.api()
            .docker
            .start_container(&self.job, None)
            .await
            .map_err(plainly)
            .context("the job cannot start")?;
        self.find_top_layer().await
    }

    /// An engine that cannot be reached is an error, never `Missing`.
    pub async fn state(&self) -> Result<State> {
        if self.engine.0.kind == Kind::Docker {
            // Docker's list answers during a copy, when inspecting would wait for its end.
            let labels = self.labels("job");
            let filters: Vec<String> = labels.iter().map(|(name, value)| format!("{name}={value}")).collect();
            let listed = self.api().list(&filters).await?;
            let is_this =
                |theirs: &Labels| labels.iter().all(|(name, value)| theirs.get(name) == Some(value));
            match listed.iter().find(|row| row.labels.as_ref().is_some_and(is_this)).map(|row| &*row.state) {
                Some("created") => return Ok(State::Created),
                Some("running") => return Ok(State::Running),
                _ => {}
            }
        }
        let Some(job) = self.api().inspect(&self.job).await? else { return Ok(State::Missing) };
        Ok(match job.state.status.as_str() {
            // After a reboot, Podman says that a job that was running is new, or that it succeeded.
            "created" | "configured" | "exited" if job.state.is_unfinished() => {
                State::Exited { code: KILLED, reason: Some("its host restarted".into()) }
            }
            "created" | "configured" | "initialized" => State::Created,
            "running" | "paused" | "stopping" | "restarting" => State::Running,
            "exited" | "stopped" | "dead" | "removing" => {
                State::Exited { code: job.state.exit_code, reason: self.reason(&job).await? }
            }
            other => bail!("the engine says that the job is {other:?}"),
        })
    }

    /// Signals the job to end, and kills it when the grace is over.
    pub async fn stop(&self, grace: Duration) -> Result<()> {
        let began = Instant::now();
        if !grace.is_zero() {
            self.stop_wrapped_programs(grace).await?;
        }
        self.end(grace.saturating_sub(began.elapsed()), "it was told to stop, and was killed when it did not")
            .await
    }

    /// Wipes the job and keeps its network, so that `create` makes it afresh in the same place.
    pub async fn clear(&self) -> Result<()> {
        let memo = self.memo();
        memo.interrupt.notify_waiters();
        let _changing = memo.changing.lock().await;
        self.discard_job().await?;
        *lock(&memo.gauge) = None;
        Ok(())
    }

    /// Wipes the containers, their volumes and network, and a private image. Harmless to repeat.
    pub async fn remove(&self) -> Result<()> {
        let (memo, api) = (self.memo(), self.api());
        memo.interrupt.notify_waiters();
        let _changing = memo.changing.lock().await;
        self.discard_job().await?;
        self.lower_mesh().await;
        if let Some(holder) = api.inspect(&self.holder).await? {
            if let Some(image) = holder.label(PRIVATE_IMAGE)
                && let Err(error) = self.engine.evict(image).await
            {
                tracing::warn!("a private image stays until a later pull removes it: {error:#}");
            }
            self.discard(&self.holder).await?;
        }
        lock(&self.engine.0.memos).remove(&*self.name);
        Ok(())
    }

    /// `reason` is what `state` gives if the job has to be killed.
    pub(crate) async fn end(&self, grace: Duration, reason: &str) -> Result<()> {
        if self.state().await? != State::Running {
            return Ok(());
        }
        let mut labels = self.labels("note");
        labels.insert(REASON.into(), reason.into());
        let note = VolumeCreateRequest {
            name: Some(self.note.to_string()),
            labels: Some(labels),
            ..Default::default()
        };
        // A full disk must not keep a job from being ended.
        if let Err(error) = self.api().docker.create_volume(note).await {
            tracing::warn!(%error, "cannot note why a job is ended");
        }
        self.memo().interrupt.notify_waiters();
        if grace.is_zero() {
            // Docker's stop would signal politely first. If this fails, the stop still ends the job.
            self.api().docker.kill_container(&self.job, None).await.ok();
        }
        let options =
            StopContainerOptions { t: Some(grace.as_millis().div_ceil(1000).try_into()?), signal: None };
        found(self.api().patient.stop_container(&self.job, Some(options)).await)
            .context("cannot stop the job")?;
        Ok(())
    }

    pub(crate) fn api(&self) -> &Api {
        &self.engine.0.api
    }

    pub(crate) fn memo(&self) -> Arc<Memo> {
        lock(&self.engine.0.memos).entry(self.name.to_string()).or_default().clone()
    }

    async fn reason(&self, job: &Container) -> Result<Option<String>> {
        // The kernel may have killed only a child, of a job that went on to succeed.
        let is_out_of_memory = job.state.oom_killed && job.state.exit_code != 0;
        let known = is_out_of_memory.then(|| "it ran out of memory".to_owned());
        if job.state.exit_code != KILLED {
            return Ok(known);
        }
        let note = found(self.api().docker.inspect_volume(&self.note).await)?;
        let noted = note.and_then(|mut note| note.labels.remove(REASON));
        // Some versions of Podman never report the kernel's kills.
        let guess = if self.engine.0.kind == Kind::Docker {
            ""
        } else {
            ", most likely because it ran out of memory"
        };
        Ok(noted.or(known).or_else(|| Some(format!("it was killed{guess}"))))
    }

    fn labels(&self, role: &str) -> Labels {
        let labels = [(OWNER, self.engine.0.settings.owner.as_str()), (NAME, &self.name), (ROLE, role)];
        labels.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
    }

    async fn make(&self, name: &str, body: ContainerCreateBody) -> Result<()> {
        let made = if name == &*self.job && self.engine.0.kind != Kind::Docker {
            self.api().create_in_podmans_terms(&podman::spec(name, body)).await
        } else {
            let options = CreateContainerOptions { name: Some(name.into()), ..Default::default() };
            let made = self.api().patient.create_container(Some(options), body).await.map_err(plainly);
            made.map(|made| {
                made.warnings.iter().for_each(|warning| tracing::warn!(warning, "the engine warns"))
            })
        };
        // The engine may have just finished the same request, from a worker that was then killed.
        if let Err(error) = made {
            ensure!(self.api().inspect(name).await?.is_some(), error);
        }
        Ok(())
    }

    async fn discard_job(&self) -> Result<()> {
        self.discard(&self.job).await?;
        found(self.api().docker.remove_volume(&self.note, None::<RemoveVolumeOptions>).await).map(drop)
    }

    async fn discard(&self, name: &str) -> Result<()> {
        let api = self.api();
        // Podman would give a running container ten seconds. One that is not running refuses, harmlessly.
        api.docker.kill_container(name, None).await.ok();
        let options = RemoveContainerOptions { v: true, force: true, link: false };
        found(api.patient.remove_container(name, Some(options)).await)
            .context("cannot remove a container")?;
        Ok(())
    }
}
