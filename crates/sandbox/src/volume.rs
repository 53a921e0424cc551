//! The folder of the host that holds a job's volume.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::processes::Process;
use crate::sandbox::Sandbox;

impl Sandbox {
    /// It stays until the sandbox is removed. The job controls all that is in it.
    pub async fn volume_folder(&self) -> Result<PathBuf> {
        self.gauge().await?.volume.context("the job has no volume")
    }

    /// The job's user and group, as the host numbers them.
    pub async fn owner_on_host(&self) -> Result<(u32, u32)> {
        let owner = self.owner_of_uploads().await?.unwrap_or_default();
        let holder =
            Process(self.running_holder().await?.context("the job's network has stopped")?.pid.try_into()?);
        let on_host = |file: &str, id: u64| {
            let ranges = fs::read_to_string(holder.path(file))?;
            let mapped = ranges.lines().find_map(|line| {
                match line.split_whitespace().flat_map(str::parse).collect::<Vec<u64>>()[..] {
                    [inside, outside, count] if (inside..inside + count).contains(&id) => {
                        u32::try_from(outside + id - inside).ok()
                    }
                    _ => None,
                }
            });
            mapped.with_context(|| format!("a job has no user or group {id}"))
        };
        Ok((on_host("uid_map", owner.user)?, on_host("gid_map", owner.group)?))
    }

    /// An engine gives a new volume the owner of the image's folder, which is root as a rule.
    pub(crate) async fn hand_over_volume(&self) -> Result<()> {
        let Some(folder) = self.gauge().await?.volume else { return Ok(()) };
        let (user, group) = self.owner_on_host().await?;
        Ok(std::os::unix::fs::chown(folder, Some(user), Some(group))?)
    }
}
