//! Copying files into and out of a running container, as `cp -r` does.

use std::path::{Path, PathBuf};

use ionet_job::Input;
use ionet_job::spec::check_path;
use ionet_tunnel::Denial;

use crate::archive;
use crate::inputs::{InputSummary, Private, Rules, Selection};
use crate::{Error, Result, RunningJob, Transfer};

impl RunningJob {
    /// Gives the path that was written, and what was sent and left out. `private_paths` stay, like any secret.
    pub async fn copy_in(
        &self,
        from: &Path,
        to: &str,
        private_paths: &[PathBuf],
    ) -> Result<(String, InputSummary)> {
        check_path(to).map_err(|fault| Error::InvalidInput(fault.to_string()))?;
        let is_folder = to.ends_with('/')
            || match self.node.download(to).await {
                Err(error) if error.is(Denial::NoSuchPath) => false,
                tar => archive::begins_with_folder(tar?).await?,
            };
        let from: PathBuf = std::path::absolute(from)?.components().collect();
        let to =
            if is_folder { format!("{}/{}", to.trim_end_matches('/'), last_part(&from)?) } else { to.into() };
        let renter = &self.rental.renter;
        let private = Private::new(renter, private_paths).await?;
        let rules = Rules { private, honours_ignore_files: false, outputs: Vec::new() };
        let selection = Selection::new(&[Input { from, to: to.clone() }], rules)?;
        let sent = selection.summary(&std::env::current_dir()?);
        let send = |tar, bytes| async move {
            Ok(self.node.upload("/", renter.listener.counted(tar, Transfer::Copy, Some(bytes))).await?)
        };
        archive::stream(selection, send).await?;
        Ok((to, sent))
    }

    /// Gives the path that was written.
    pub async fn copy_out(&self, from: &str, to: &Path) -> Result<PathBuf> {
        check_path(from).map_err(|fault| Error::InvalidInput(fault.to_string()))?;
        let name = last_part(from.as_ref())?;
        let is_folder = to.as_os_str().as_encoded_bytes().ends_with(b"/") || to.is_dir();
        let to = if is_folder { to.join(name) } else { to.into() };
        let folder = to.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let tar = self.rental.renter.listener.counted(self.node.download(from).await?, Transfer::Copy, None);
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
