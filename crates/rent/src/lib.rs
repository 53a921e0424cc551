//! Renting machines, and running jobs on them. It knows no terminal and no home folder: a [`Renter`] takes a
//! [`ProgressStore`], reports [`Event`]s, and fails with an [`Error`].
//!
//! [`Renter::prepare`] finds a machine and prices the job, [`Launch::start`] books it and delivers the job, and
//! [`RunningJob`] follows, heals and collects it. `examples/run_job.rs` does all three.

pub mod account;
mod archive;
mod book;
mod collect;
mod copy;
mod deliver;
mod downloads;
mod error;
mod event;
mod extend;
mod follow;
mod guard;
mod heal;
pub mod history;
mod hold;
mod inputs;
mod instalments;
mod launch;
mod nodes;
mod progress;
mod rental;
mod renter;
mod replace;
mod search;
mod volumes;

pub use account::Account;
pub use book::PricedBooking;
pub use copy::LocalFiles;
pub use error::{Error, Result};
pub use event::{Event, NodeChange, Transfer};
pub use extend::{ExtensionOrder, Hours};
pub use follow::{Ended, Forward, RunningJob, Statuses, Verdict};
pub use hold::{Hold, HoldOrder};
pub use inputs::{IgnoreFiles, InputSummary, LeftOut, Reason};
pub use instalments::Allowance;
pub use ionet_store::volume::Head as VolumeHead;
pub use launch::{Launch, Options, Plan, Proposal, Started};
pub use nodes::{ClusterNodes, NodeChoice};
pub use progress::{Claim, FolderStore, ProgressStore, PublicPort, RentalRecord, resolve};
pub use rental::Rental;
pub use renter::{Renter, Settings};
pub use replace::{Replacement, ReplacementOrder};
pub use search::filter;
pub use tokio_util::sync::CancellationToken;
pub use volumes::Volume;

/// The rest before a node that cannot be reached is tried again.
const RETRY: std::time::Duration = std::time::Duration::from_secs(1);

#[cfg(test)]
mod tests {
    use super::*;

    /// It only has to compile. A service runs each job on a task of its own.
    #[expect(dead_code)]
    fn a_whole_job_can_be_spawned(renter: Renter, job: ionet_job::Job) {
        tokio::spawn(async move {
            let launch = renter.prepare(&job, Options::default()).await?;
            let mut running = launch.start(&CancellationToken::new()).await?.job;
            let ended = running.follow().await?;
            running.collect(&ended.statuses, "outputs".as_ref()).await
        });
    }
}
