//! What a node says of its job. Readers ignore the fields that they do not know.

use serde::{Deserialize, Serialize};

use crate::{Roster, Slot, VolumeStatus};

/// How many seconds a node keeps the logs and outputs of an ended job.
pub const KEPT_FOR: u32 = ionet_economics::hours::DAY;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// For the renter to send the job.
    #[default]
    Waiting,
    Pulling,
    /// Waiting for the input files.
    Receiving,
    /// Waiting for its links to the cluster's other nodes.
    Joining,
    /// Waiting for the meter to start.
    Ready,
    Running,
    /// The job is over, and its outputs are being collected and stored.
    Saving,
    Ended,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub done_bytes: u64,
    /// Of the layers that are known so far.
    pub total_bytes: u64,
}

/// How far the outputs have come, while a job is in [`Stage::Saving`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Saving {
    /// What has been taken out of the container.
    pub collected_bytes: u64,
    /// What has reached the job's store.
    pub stored_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outputs {
    /// The size of their archive.
    pub bytes: u64,
    /// The `s3://` address under which they all are, if they reached the renter's store.
    pub stored_at: Option<String>,
    /// All that went wrong, in words.
    pub warnings: Vec<String>,
    /// The paths of `outputs` that the job did not leave.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub absent: Vec<String>,
    /// What the job left and the node could not keep, as paths in the container.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub stage: Stage,
    pub pull: Option<Progress>,
    /// Whether the node waits for its list of downloads.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_downloads: bool,
    /// Of the downloads, or of a volume from the store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fetch: Option<Progress>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub volume: Option<VolumeStatus>,
    /// How often a job on one machine has been started again.
    #[serde(default)]
    pub restarts: u32,
    /// Whether it was stopped for doing nothing, as its `idle` asks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_idle: bool,
    /// None if the job has not ended, or never started.
    pub exit_code: Option<i32>,
    /// Why it ended, unless it just exited.
    pub reason: Option<String>,
    /// Set if the rental ended before the job did. It is the chain's time at which the job's grace is over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grace_until: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saving: Option<Saving>,
    pub outputs: Option<Outputs>,
    /// The chain's time until which the logs and outputs of an ended job can be fetched.
    pub kept_until: Option<i64>,
    /// Once a cluster's node has its roster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub member: Option<Member>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub slot: Slot,
    pub roster: Roster,
    pub links: Vec<Link>,
    /// Whether the job waits for another node before it starts, or starts again.
    pub is_waiting: bool,
    pub restarts: u32,
    pub ending: Option<Ending>,
    /// The chain's time at which this node last saved the job's state.
    pub state_saved_at: Option<i64>,
    /// Why it could not, if the last try failed.
    pub state_fault: Option<String>,
}

/// To another node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    pub slot: Slot,
    /// None while no packets arrive.
    pub route: Option<Route>,
    /// Since anything came from that node or its worker.
    pub silent_seconds: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    /// WireGuard's own packets, from host to host.
    Direct,
    /// Inside the workers' tunnel, which has found its own way from host to host.
    Tunnel,
    Relay,
}

/// Why a cluster is no longer healed. It spreads from node to node, and the greater wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Ending {
    /// A node's job has succeeded. The others run to their own ends.
    Finishing,
    /// This node's exit ends the job everywhere.
    Exited { slot: Slot, code: i32 },
}
