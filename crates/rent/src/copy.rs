//! Moving files to and from this machine. It takes no wallet, since a cloud may have let it in to the node.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ionet_job::Input;
use ionet_job::spec::check_path;
use ionet_tunnel::{Denial, Node};
use tokio::io::AsyncRead;

use crate::archive::{self, Archive};
use crate::event::Listener;
use crate::inputs::{IgnoreFiles, InputSummary, Private, Rules, Selection};
use crate::{Error, Event, Options, ProgressStore, Renter, Result, Settings, Transfer};

pub struct LocalFiles {
    store: Arc<dyn ProgressStore>,
    listener: Listener,
}

impl Renter {
    pub fn files(&self) -> LocalFiles {
        LocalFiles { store: self.store.clone(), listener: self.listener.clone() }
    }
}

impl LocalFiles {
    pub fn new(Settings { store, listener, .. }: Settings) -> Self {
        Self { store, listener }
    }

    /// A job's inputs as [`ionet_job::SentJob::read`] wants them unpacked, with the archive's size.
    pub async fn pack_to_send(
        &self,
        inputs: &[Input],
        options: &Options,
    ) -> Result<(impl AsyncRead + Send + Unpin + use<>, u64, InputSummary)> {
        let mut numbered = Vec::new();
        for (number, input) in inputs.iter().enumerate() {
            numbered.push(Input {
                from: input.from.clone(),
                to: format!("/{number}/{}", last_part(&input.from)?),
            });
        }
        let selection = Selection::of_job(&numbered, &*self.store, options).await?;
        let summary = selection.summary(&options.folder);
        let archive = Archive::new(selection, self.store.scratch_folder()).await?;
        Ok((
            self.listener.counted(archive.reader(), Transfer::Inputs, Some(archive.bytes)),
            archive.bytes,
            summary,
        ))
    }

    /// Adds the files of a stranger's archive to a folder, once all have come.
    pub async fn unpack(&self, tar: impl AsyncRead + Send + Unpin + 'static, folder: &Path) -> Result<()> {
        let staged = archive::stage(self.listener.counted(tar, Transfer::Outputs, None), folder).await;
        self.listener.emit(Event::ProgressEnded);
        Ok(archive::merge(staged?.path(), &folder.canonicalize()?)?)
    }

    /// Copies as `cp -r` does. It gives the path that was written, and what was sent and left out. `private_paths` stay, like any secret.
    pub async fn copy_in(
        &self,
        node: &Node,
        from: &Path,
        to: &str,
        private_paths: &[PathBuf],
    ) -> Result<(String, InputSummary)> {
        check_path(to).map_err(|fault| Error::InvalidInput(fault.to_string()))?;
        let is_folder = to.ends_with('/')
            || match node.download(to).await {
                Err(error) if error.is(Denial::NoSuchPath) => false,
                tar => archive::begins_with_folder(tar?).await?,
            };
        let from: PathBuf = std::path::absolute(from)?.components().collect();
        let to =
            if is_folder { format!("{}/{}", to.trim_end_matches('/'), last_part(&from)?) } else { to.into() };
        let private = Private::new(&*self.store, private_paths).await?;
        let rules = Rules { private, ignore_files: IgnoreFiles::None, outputs: Vec::new() };
        let selection = Selection::new(&[Input { from, to: to.clone() }], rules)?;
        let sent = selection.summary(&std::env::current_dir()?);
        let send = |tar, bytes| async move {
            Ok(node.upload("/", self.listener.counted(tar, Transfer::Copy, Some(bytes))).await?)
        };
        archive::stream(selection, send).await?;
        Ok((to, sent))
    }

    /// Gives the path that was written.
    pub async fn copy_out(&self, node: &Node, from: &str, to: &Path) -> Result<PathBuf> {
        check_path(from).map_err(|fault| Error::InvalidInput(fault.to_string()))?;
        let name = last_part(from.as_ref())?;
        let is_folder = to.as_os_str().as_encoded_bytes().ends_with(b"/") || to.is_dir();
        let to = if is_folder { to.join(name) } else { to.into() };
        let folder = to.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let tar = self.listener.counted(node.download(from).await?, Transfer::Copy, None);
        let staged = archive::stage(tar, folder).await?;
        // Only what was asked for is kept, whatever else the node sent.
        archive::merge(&staged.path().join(name), &to)?;
        Ok(to)
    }
}

fn last_part(path: &Path) -> Result<&str> {
    let name = path.file_name().and_then(|name| name.to_str());
    name.ok_or_else(|| Error::InvalidInput(format!("{} does not name a file or folder", path.display())))
}
