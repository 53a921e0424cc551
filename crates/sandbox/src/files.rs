//! Copying tar archives in and out.

use std::io;
use std::pin::pin;
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bollard::query_parameters::{DownloadFromContainerOptions, UploadToContainerOptions};
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};
use tokio::sync::{mpsc, oneshot};

use crate::api::{found, plainly};
use crate::archive::{self, Owner};
use crate::disk;
use crate::engine::Kind;
use crate::sandbox::{Sandbox, State};

const INTERRUPTED: &str = "the job was stopped during the copy";
const CLEANUP_WAIT: Duration = Duration::from_secs(60);
const MAX_PASSWD_BYTES: u64 = 1 << 20;
/// The zeros that end a tar archive.
const END_BYTES: usize = 1024;

#[derive(Debug, thiserror::Error)]
#[error("{0} is not in the container")]
pub struct NoSuchPath(pub String);

/// An engine that fails part-way ends its answer as if all were well, so the archive's own end is looked for.
#[derive(Default)]
struct Tally {
    bytes: usize,
    final_zeros: usize,
}

impl Tally {
    fn add(&mut self, chunk: &[u8]) {
        let zeros = chunk.iter().rev().take(END_BYTES).take_while(|&&byte| byte == 0).count();
        self.final_zeros = if zeros == chunk.len() { self.final_zeros + zeros } else { zeros };
        self.bytes += chunk.len();
    }

    fn is_whole_archive(&self) -> bool {
        self.bytes > END_BYTES && self.bytes.is_multiple_of(512) && self.final_zeros >= END_BYTES
    }
}

impl Sandbox {
    /// Unpacks an archive in a folder, which is made if it is missing. The files become those of the
    /// image's user, and count towards the job's disk.
    pub async fn upload(
        &self,
        folder: &str,
        tar: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
    ) -> Result<()> {
        let memo = self.memo();
        let interrupted = memo.interrupt.notified();
        let state = self.state().await?;
        ensure!(matches!(state, State::Created | State::Running), "the job is not running");
        let gauge = self.gauge().await?;
        // An engine that has to be asked for the size would answer only after the copy.
        let can_measure = gauge.top_layer.is_some();
        let unpack = async {
            if state == State::Running && self.engine.require_root("unpacking").is_ok() {
                return self.unpack_inside(folder, tar.err_into().boxed()).await;
            }
            self.unpack_by_engine(folder, tar, state == State::Created).await.map(|()| u64::MAX)
        };
        let overflows = async {
            loop {
                tokio::time::sleep(Duration::from_millis(500)).await;
                if can_measure || disk::space(&self.engine.0.store)?.is_nearly_full() {
                    self.require_room(false).await?;
                }
            }
        };
        let most_bytes = tokio::select! {
            unpacked = unpack => unpacked?,
            overflowed = overflows => return overflowed,
            () = interrupted => bail!(INTERRUPTED),
        };
        self.require_room(most_bytes > gauge.room).await
    }

    async fn unpack_by_engine(
        &self,
        folder: &str,
        tar: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
        is_before_start: bool,
    ) -> Result<()> {
        self.provide_folder(folder).await?;
        let Some(owner) = self.owner_of_uploads().await? else { return self.unpack(folder, tar).await };
        let are_inputs = is_before_start && folder == "/";
        let job = if are_inputs { self.api().inspect(&self.job).await? } else { None };
        let workdir = job.as_ref().and_then(|job| job.workdir()).map(|path| path.trim_matches('/'));
        let workdir = workdir.filter(|path| !path.is_empty()).map(Into::into);
        self.unpack(folder, archive::owned_by(owner, workdir, tar).map_err(io::Error::other)).await
    }

    /// The engine's own archive of a path. If that is missing, the error is a [`NoSuchPath`].
    pub(crate) fn engines_archive(&self, path: &str) -> BoxStream<'static, Result<Bytes>> {
        let (sandbox, path) = (self.clone(), path.to_owned());
        // A task of its own, so that the copy can be ended while nobody reads it.
        let start = async move {
            let (sender, receiver) = mpsc::channel(4);
            let copy = tokio::spawn(async move {
                let memo = sandbox.memo();
                tokio::select! {
                    packed = sandbox.pack(&path, &sender) => packed,
                    () = memo.interrupt.notified() => Err(anyhow!(INTERRUPTED)),
                    () = sender.closed() => Ok(()),
                }
            });
            archive::until_done(receiver, copy)
        };
        stream::once(start).flatten().boxed()
    }

    pub(crate) async fn await_readable(&self) -> Result<()> {
        // This also tells a missing container from a missing path.
        self.gauge().await?;
        // Podman's cleanup would unmount the files under the copy.
        let began = Instant::now();
        while self.engine.0.kind != Kind::Docker
            && began.elapsed() < CLEANUP_WAIT
            && self.api().awaits_cleanup(&self.job).await?
        {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    async fn pack(&self, path: &str, chunks: &mpsc::Sender<Bytes>) -> Result<()> {
        let (options, mut tally) = (DownloadFromContainerOptions { path: path.into() }, Tally::default());
        let mut archive = pin!(self.api().patient.download_from_container(&self.job, Some(options)));
        while let Some(chunk) = found(archive.try_next().await)?.ok_or_else(|| NoSuchPath(path.into()))? {
            tally.add(&chunk);
            chunks.send(chunk).await?;
        }
        ensure!(tally.is_whole_archive(), "the copy of {path} broke off");
        Ok(())
    }

    async fn unpack(
        &self,
        folder: &str,
        tar: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
    ) -> Result<()> {
        // The engine's client would report a failure of the source as one of its own.
        let (sender, mut failure) = oneshot::channel();
        let mut sender = Some(sender);
        let body = bollard::body_try_stream(tar.inspect_err(move |error| {
            if let Some(sender) = sender.take() {
                sender.send(error.to_string()).ok();
            }
        }));
        let options = UploadToContainerOptions { path: folder.into(), ..Default::default() };
        let unpacked = self.api().patient.upload_to_container(&self.job, Some(options), body).await;
        if let Ok(cause) = failure.try_recv() {
            bail!("the archive broke off: {cause}");
        }
        unpacked.map_err(plainly).with_context(|| format!("cannot unpack the archive in {folder}"))
    }

    /// Podman would make it as the host's root, whose files a job in a user namespace cannot change. One that the
    /// image has is root's as a rule, and becomes its user's.
    pub(crate) async fn provide_workdir(&self) -> Result<()> {
        let job = self.api().inspect(&self.job).await?.context("the job has not been created")?;
        let workdir = job.workdir().unwrap_or("/");
        let provided = match self.api().stat(&self.job, workdir.as_ref()).await {
            Ok(None) => self.write_folder(workdir, 0o755).await,
            Ok(Some(stat)) => match stat.private_folder_mode().filter(|_| job.user().is_some()) {
                Some(mode) => self.write_folder(workdir, mode).await,
                None => Ok(()),
            },
            Err(_) => Ok(()),
        };
        provided.context("cannot make the job's `workdir`")
    }

    async fn provide_folder(&self, folder: &str) -> Result<()> {
        // Only a plain "no such path" counts. Any other trouble shows when the archive is unpacked.
        let is_missing =
            folder != "/" && matches!(self.api().stat(&self.job, folder.as_ref()).await, Ok(None));
        if is_missing { self.write_folder(folder, 0o755).await } else { Ok(()) }
    }

    /// Whether the container surely has no such program, wherever its `PATH` leads.
    pub async fn lacks_program(&self, program: &str) -> bool {
        let Ok(Some(job)) = self.api().inspect(&self.job).await else { return false };
        let folders = if program.contains('/') { Some("") } else { job.search_path() };
        let workdir = std::path::Path::new("/").join(job.workdir().unwrap_or_default());
        for folder in folders.iter().flat_map(|folders| folders.split(':')) {
            if !matches!(self.api().stat(&self.job, &workdir.join(folder).join(program)).await, Ok(None)) {
                return false;
            }
        }
        folders.is_some()
    }

    async fn write_folder(&self, folder: &str, mode: u32) -> Result<()> {
        let inside = folder.trim_matches('/');
        if inside.is_empty() {
            return Ok(());
        }
        let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
        header.set_entry_type(tar::EntryType::Directory);
        header.set_mode(mode);
        header.set_size(0);
        header.set_mtime(UNIX_EPOCH.elapsed()?.as_secs());
        self.owner_of_uploads().await?.unwrap_or_default().take(&mut header);
        archive.append_data(&mut header, inside, io::empty())?;
        self.unpack("/", stream::iter([archive.into_inner().map(Bytes::from)])).await
    }

    /// None for root. An engine could give the files to the user, but Docker looks that user up on the host.
    pub(crate) async fn owner_of_uploads(&self) -> Result<Option<Owner>> {
        let job = self.api().inspect(&self.job).await?.context("the job has not been created")?;
        let Some(user) = job.user() else { return Ok(None) };
        let passwd = archive::first_text(self.engines_archive("/etc/passwd"), MAX_PASSWD_BYTES).await;
        Ok(Owner::named(user, &passwd.unwrap_or_default()))
    }

    async fn require_room(&self, must_measure: bool) -> Result<()> {
        match self.disk_excess(must_measure).await? {
            Some(excess) => bail!("the files do not fit the job: {excess}"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_archive_that_is_empty_or_cut_short_is_not_whole() {
        let mut archive = tar::Builder::new(Vec::new());
        archive.append(&tar::Header::new_gnu(), &[7; 2000][..]).unwrap();
        let archive = archive.into_inner().unwrap();
        let is_whole = |bytes: &[u8]| {
            let mut tally = Tally::default();
            bytes.chunks(700).for_each(|chunk| tally.add(chunk));
            tally.is_whole_archive()
        };
        assert!(is_whole(&archive));
        for broken in [&[][..], &[0; 1024], &archive[..2048], &archive[..archive.len() - 512]] {
            assert!(!is_whole(broken));
        }
    }
}
