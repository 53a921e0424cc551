//! Working on a running job's files from a thread of this process, so that its image needs no program for that.
//!
//! The thread sees only the job's files, as the job's user. It is outside the job's control
//! group, which is what keeps a job from the devices that its image may name. So to the thread, no device opens.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::thread;

use anyhow::{Context, Result, ensure};
use rustix::fs::{Gid, Mode, Uid};
use rustix::thread::{CapabilitySet, CapabilitySets, LinkNameSpaceType, UnshareFlags};

use crate::api::Container;
use crate::processes::Process;
use crate::sandbox::Sandbox;

struct Entrance {
    mounts: File,
    user: Uid,
    groups: Vec<Gid>,
    workdir: String,
    capabilities: CapabilitySet,
}

impl Sandbox {
    /// Runs `work` in the job's `workdir`, with no capability. It takes root, and Linux 5.12.
    pub async fn among_files<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.among_files_with(CapabilitySet::empty(), work).await
    }

    pub(crate) async fn among_files_with<T: Send + 'static>(
        &self,
        capabilities: CapabilitySet,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.engine.require_root("reaching a job's files")?;
        let (job, init) = self.running_job().await?;
        let ids = |field| {
            init.field(field)
                .unwrap_or_default()
                .split_whitespace()
                .flat_map(str::parse)
                .collect::<Vec<u32>>()
        };
        let (users, groups) = (ids("Uid"), ids("Gid"));
        let (user, group) = users.first().zip(groups.first()).context("the job is not running")?;
        let entrance = Entrance {
            mounts: File::open(init.path("ns/mnt"))?,
            user: Uid::from_raw(*user),
            groups: [*group].into_iter().chain(ids("Groups")).map(Gid::from_raw).collect(),
            workdir: job.workdir().filter(|path| !path.is_empty()).unwrap_or("/").into(),
            capabilities,
        };
        // Read last, in case the number has been given to another process.
        ensure!(fs::read_to_string(init.path("cgroup"))?.contains(&job.id), "the job is not running");

        let (sender, receiver) = tokio::sync::oneshot::channel();
        thread::Builder::new().spawn(move || {
            let entered = entrance.enter().context("cannot reach the job's files, which takes Linux 5.12");
            sender.send(entered.and_then(|()| work())).ok();
        })?;
        receiver.await?
    }

    /// With its first process.
    pub(crate) async fn running_job(&self) -> Result<(Container, Process)> {
        let job = self.api().inspect(&self.job).await?.filter(|job| job.state.running);
        let job = job.context("the job is not running")?;
        let init = Process(job.state.pid.try_into()?);
        Ok((job, init))
    }
}

impl Entrance {
    /// Each call changes only the calling thread, for good.
    fn enter(self) -> io::Result<()> {
        // SAFETY: neither flag touches the table of file descriptors.
        unsafe { rustix::thread::unshare_unsafe(UnshareFlags::FS) }?;
        rustix::thread::move_into_link_name_space(self.mounts.as_fd(), Some(LinkNameSpaceType::Mount))?;
        // SAFETY: as above. With a copy of the mounts, the job sees none of what follows.
        unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNS) }?;
        let closed = libc::mount_attr {
            attr_set: libc::MOUNT_ATTR_NODEV,
            attr_clr: 0,
            propagation: libc::MS_PRIVATE,
            userns_fd: 0,
        };
        // SAFETY: the path ends in a zero, and the attributes have the size that is given.
        succeeded(unsafe {
            libc::syscall(
                libc::SYS_mount_setattr,
                libc::AT_FDCWD,
                c"/".as_ptr(),
                libc::AT_RECURSIVE,
                &raw const closed,
                size_of_val(&closed),
            )
        })?;
        // Its links lead back to the job's own mounts.
        let (tmpfs, no_options) = (c"tmpfs".as_ptr(), std::ptr::null());
        // SAFETY: the three strings end in a zero.
        succeeded(
            unsafe { libc::mount(tmpfs, c"/proc".as_ptr(), tmpfs, libc::MS_RDONLY, no_options) }.into(),
        )?;

        rustix::thread::set_thread_groups(&self.groups)?;
        rustix::thread::set_thread_res_gid(self.groups[0], self.groups[0], self.groups[0])?;
        rustix::thread::set_keep_capabilities(true)?;
        rustix::thread::set_thread_res_uid(self.user, self.user, self.user)?;
        let (kept, none) = (self.capabilities, CapabilitySet::empty());
        rustix::thread::set_capabilities(
            None,
            CapabilitySets { effective: kept, permitted: kept, inheritable: none },
        )?;
        rustix::process::umask(Mode::WGRP | Mode::WOTH);
        // The job may have removed it.
        rustix::process::chdir(self.workdir).ok();
        Ok(())
    }
}

fn succeeded(status: libc::c_long) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
