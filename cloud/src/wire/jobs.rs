//! Jobs, sweeps, and their files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::Dollars;

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewJob {
    /// A job file's keys as an object, or its text.
    pub job: Value,
    /// In place of the job's own.
    pub name: Option<String>,
    /// Set in the container, in place of the job's own.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// The variables that its `secrets`, `registry` and `store` name. The account's secrets fill in the rest.
    #[serde(default)]
    pub variables: BTreeMap<String, String>,
    /// The text of each secret that it names by `{file: PATH}`.
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    /// The upload that holds its `inputs`, apart from those with a URL.
    pub upload: Option<String>,
    /// Whether the upload has been through its ignore files already.
    #[serde(default)]
    pub skip_ignore_files: bool,
    /// The devices to rent, the head first. By default, the cheapest that match.
    #[serde(default)]
    pub devices: Vec<String>,
    /// The most that an hour may cost, before fees. Give a plan's, so that what it showed binds.
    pub most_hourly: Option<Dollars>,
    /// Whether a volume may go on from an earlier save, if its last job's last one cannot be had.
    #[serde(default)]
    pub older_volume: bool,
    /// Refuse it with `AlreadyRunning` while the same job has not ended.
    #[serde(default)]
    pub only_once: bool,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSweep {
    pub each: NewJob,
    /// One job is run for each, with these variables added. Job N of a sweep with a name is NAME-N.
    pub items: Vec<BTreeMap<String, String>>,
    /// The most that run at once.
    pub width: Option<u32>,
    /// The most that they may cost together.
    pub budget: Option<Dollars>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Plan {
    pub class: String,
    pub devices: Vec<String>,
    /// Before fees.
    pub hourly: Dollars,
    /// The most that an hour may cost on other machines, or after a rise. It is null if `max_price` is the limit.
    pub most_hourly: Option<Dollars>,
    /// What is held of the credit at the start.
    pub first_deposit: Dollars,
    pub hours: u32,
}

named! {
    pub enum JobState {
        Queued = "queued",
        Starting = "starting",
        Running = "running",
        Succeeded = "succeeded",
        Failed = "failed",
        Stopped = "stopped",
    }
}

impl JobState {
    pub fn has_ended(self) -> bool {
        self > Self::Running
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Job {
    pub id: String,
    pub name: Option<String>,
    pub image: String,
    pub hours: u32,
    pub state: JobState,
    /// Why it waits, or how far its start has come.
    pub note: Option<String>,
    /// Whether it has been told to stop, and is finishing up and being saved.
    pub is_stopping: bool,
    /// Why its next hour cannot be funded. Unless that changes, it is saved and stopped when its funded time ends.
    pub warning: Option<String>,
    pub exit_code: Option<i32>,
    /// Set for a job that failed or was stopped.
    pub error: Option<JobError>,
    /// What has been charged, with fees. The chain bills a running job hourly.
    pub cost: Dollars,
    /// Its present price, before fees.
    pub hourly: Option<Dollars>,
    pub member: Option<String>,
    pub sweep: Option<String>,
    /// Its place in the sweep, from 0.
    pub item: Option<u32>,
    /// Its latest rental.
    pub cluster: Option<String>,
    pub receipt_url: Option<String>,
    pub created_at: i64,
    pub started_at: Option<i64>,
    pub ended_at: Option<i64>,
    /// Whether its log and outputs have passed their time, and are gone.
    pub files_removed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct JobError {
    pub name: String,
    pub message: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Sweep {
    pub id: String,
    /// How many of its jobs are in each state.
    pub counts: BTreeMap<String, i64>,
    pub has_ended: bool,
    pub width: Option<u32>,
    pub budget: Option<Dollars>,
    pub cost: Dollars,
    pub created_at: i64,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Extension {
    /// The hours that the job may have in all.
    pub hours: u32,
}

named! {
    pub enum LogStream {
        Stdout = "stdout",
        Stderr = "stderr",
        /// The cloud's own words on the job's course.
        Cloud = "cloud",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LogLine {
    /// RFC 3339, in UTC.
    pub at: String,
    pub stream: LogStream,
    pub node: u32,
    /// With its newline, if it had one. It has U+FFFD for what is not UTF-8.
    pub text: String,
    /// The job's own bytes in hexadecimal, where `text` differs from them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raw: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LogPage {
    pub lines: Vec<LogLine>,
    /// The `cursor` for what follows.
    pub cursor: i64,
    /// Whether the job has ended, and nothing follows.
    pub is_complete: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Outputs {
    /// One for each node that left any.
    pub archives: Vec<OutputArchive>,
    /// The first 10,000 plain files. The archives have all, and the links too.
    pub files: Vec<OutputFile>,
    pub file_count: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct OutputArchive {
    /// Where its files go among the outputs, like `node-1`. It is empty for a job on one machine.
    pub folder: String,
    pub bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct OutputFile {
    pub path: String,
    pub bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Upload {
    pub id: String,
    pub bytes: u64,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AccessRequest {
    /// The key of the caller's own end of the tunnel, in base58.
    pub tunnel_key: String,
    /// By default, the head.
    pub node: Option<u32>,
}

/// What the node API takes.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Access {
    pub cluster: String,
    pub worker: String,
    pub grant: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Ports {
    /// The relay through which a tunnel reaches the job's nodes.
    pub gateway_url: String,
    /// Those of its `ports` that are not public.
    pub forwards: Vec<u16>,
    pub endpoints: Vec<Endpoint>,
    pub ray_token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Endpoint {
    pub port: u16,
    pub url: String,
    pub api_key: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Volume {
    pub name: String,
    pub files: u64,
    pub bytes: u64,
    pub saved_at: Option<i64>,
    /// The cluster that has it.
    pub held_by: Option<String>,
}

/// It takes one of the two.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewVolume {
    pub copy_of: Option<String>,
    /// An upload whose input 0 is a folder.
    pub upload: Option<String>,
}
