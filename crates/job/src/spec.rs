//! The job as a node gets it. It has no field for privileges, a host's folders or networks, so no job can ask for them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Topology, Volume};

pub const VERSION: u16 = 1;
pub const MAX_BYTES: usize = 256 << 10;
pub const MAX_OUTPUTS: usize = 64;
pub const MAX_ENDPOINTS: usize = 16;
pub const MAX_DOWNLOADS: usize = 100_000;
/// How the objects begin that a node writes under the prefix, to try the keys.
pub const CHECK_OBJECT: &str = ".ionet-check";
pub const DEFAULT_GRACE_SECONDS: u32 = 120;
/// Nobody pays the host for a grace, and its next renter waits.
pub const MAX_GRACE_SECONDS: u32 = 600;
/// The hash of a booking that holds its machines and runs nothing.
pub const NO_JOB: [u8; 32] = [0; 32];

/// Its JSON is sent as it was hashed, so neither side needs a canonical form.
/// Unknown fields are refused: a node must not take a job that it would run only in part.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub version: u16,
    /// Random, so that the hash on chain says nothing about the job.
    #[serde(with = "hex")]
    pub salt: [u8; 32],
    pub image: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub registry: Option<Login>,
    /// The program and its arguments. They replace the image's entrypoint and command, unless empty.
    #[serde(default)]
    pub command: Vec<String>,
    /// They follow `command`, or else the image's entrypoint, in place of the image's own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// A name or a number, and maybe a group after a colon. By default, the image's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// Whether it gets the driver's graphics and video libraries.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub graphics: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workdir: Option<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Set like `env`, and never shown in a plan.
    #[serde(default)]
    pub secrets: BTreeMap<String, String>,
    /// The size of `/dev/shm`, or else half of the job's memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared_memory_bytes: Option<u64>,
    /// The most that the job may write, or else all that the host offers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub disk_bytes: Option<u64>,
    /// The time from SIGTERM to SIGKILL when the rental ends first, or else [`DEFAULT_GRACE_SECONDS`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grace_seconds: Option<u32>,
    /// It is stopped once it has done nothing for this long.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle_seconds: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart: Option<Restart>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub volume: Option<Volume>,
    /// Whether the node waits for a list of [`Download`]s, and fetches those before it is ready.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_downloads: bool,
    /// Whether the node waits for an archive of input files before it is ready.
    #[serde(default)]
    pub has_inputs: bool,
    /// Absolute paths of the files and folders to keep when the job ends.
    #[serde(default)]
    pub outputs: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub store: Option<Store>,
    #[serde(default)]
    pub endpoints: Vec<Endpoint>,
    /// With this, the nodes are meshed and healed, even if there is only one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Topology>,
}

/// When the node starts a container again that has exited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Restart {
    pub after_success: bool,
    /// With none, there is no limit.
    pub most: Option<u32>,
}

/// A file that the node fetches for a job.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Download {
    /// It may be signed, and so is never shown.
    pub url: String,
    /// The absolute path that it has in the container.
    pub to: String,
    pub bytes: Option<u64>,
    /// The job's secret that is sent as a bearer token, to the first server alone.
    pub token: Option<String>,
}

/// For the image's registry.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Login {
    pub username: String,
    pub password: String,
}

/// An S3-compatible bucket that receives the outputs.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Store {
    pub endpoint: String,
    pub region: String,
    pub bucket: String,
    /// Empty, or ending in a slash.
    pub prefix: String,
    pub access_key: String,
    pub secret_key: String,
    /// Goes with temporary keys.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_token: Option<String>,
    /// With none, the server's name decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub style: Option<Style>,
}

/// Where a request names its bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    Path,
    Virtual,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct StoreKeys {
    pub access_key: String,
    pub secret_key: String,
    pub session_token: Option<String>,
}

impl Store {
    pub fn with_keys(self, StoreKeys { access_key, secret_key, session_token }: StoreKeys) -> Self {
        Self { access_key, secret_key, session_token, ..self }
    }
}

/// An HTTP port that anyone with the API key may call through a gateway.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Endpoint {
    pub port: u16,
    /// Of the key's text. The node never holds the key before a caller shows it.
    #[serde(with = "hex")]
    pub key_sha256: [u8; 32],
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SpecError(pub String);

/// What a cluster's `spec_hash` holds.
pub fn hash(json: &[u8]) -> [u8; 32] {
    Sha256::digest(json).into()
}

impl Spec {
    pub fn has_state(&self) -> bool {
        self.cluster.as_ref().is_some_and(|topology| topology.state.is_some())
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a spec has only string keys")
    }

    pub fn from_json(json: &[u8]) -> Result<Self, SpecError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u16,
        }
        let unreadable = |error: serde_json::Error| SpecError(format!("the job cannot be read: {error}"));
        require(json.len() <= MAX_BYTES, || format!("a job may take {} KiB", MAX_BYTES >> 10))?;
        let Versioned { version } = serde_json::from_slice(json).map_err(unreadable)?;
        require(version == VERSION, || format!("this node reads jobs of version {VERSION}, not {version}"))?;
        let spec: Self = serde_json::from_slice(json).map_err(unreadable)?;
        spec.check()?;
        Ok(spec)
    }

    pub fn check(&self) -> Result<(), SpecError> {
        let in_reference = |byte: u8| byte.is_ascii_alphanumeric() || b"._-/:@[]".contains(&byte);
        require((1..=512).contains(&self.image.len()) && self.image.bytes().all(in_reference), || {
            format!("{:?} is not an image's name", self.image)
        })?;
        for (name, value) in self.env.iter().chain(&self.secrets) {
            require(!name.is_empty() && !name.contains(['=', '\0']), || {
                format!("{name:?} is not a variable's name")
            })?;
            require(!value.contains('\0'), || format!("the variable {name} holds a zero byte"))?;
        }
        require(!self.command.iter().chain(&self.args).any(|word| word.contains('\0')), || {
            "the command holds a zero byte".into()
        })?;
        let in_user = |byte: u8| byte.is_ascii_alphanumeric() || b"._-:".contains(&byte);
        require(
            self.user.as_ref().is_none_or(|user| (1..=65).contains(&user.len()) && user.bytes().all(in_user)),
            || "a `user` is a name or a number, and maybe a group after a colon".into(),
        )?;
        let is_for_one = self.volume.is_some()
            || self.has_downloads
            || self.restart.is_some()
            || self.idle_seconds.is_some();
        require(self.cluster.is_none() || !is_for_one, || {
            "a cluster takes no `volume`, `idle`, `restart`, `retries` or input from a URL; it has `state` and `heal`".into()
        })?;
        let is_kept =
            |volume: &Volume| volume.every_seconds > 0 && (volume.folder.is_none() || self.store.is_some());
        require(self.volume.as_ref().is_none_or(is_kept), || "the `volume` has nowhere to be saved".into())?;
        require(self.grace_seconds.is_none_or(|seconds| seconds <= MAX_GRACE_SECONDS), || {
            format!("a job's `grace` may be {} minutes", MAX_GRACE_SECONDS / 60)
        })?;
        require(self.outputs.len() <= MAX_OUTPUTS, || format!("a job may have {MAX_OUTPUTS} outputs"))?;
        require(self.endpoints.len() <= MAX_ENDPOINTS, || {
            format!("a job may have {MAX_ENDPOINTS} public ports")
        })?;
        let state = self.cluster.as_ref().and_then(|cluster| cluster.state.as_ref());
        require(state.is_none_or(|state| self.store.is_some() && state.every_seconds > 0), || {
            "a job's `state` needs a `store` to be saved in".into()
        })?;
        let state = state.map(|state| &state.path);
        let volume = self.volume.as_ref().map(|volume| &volume.path);
        self.outputs
            .iter()
            .chain(&self.workdir)
            .chain(state)
            .chain(volume)
            .try_for_each(|path| check_path(path))
    }
}

/// Requires a path in the container to be absolute, with no `..`.
pub fn check_path(path: &str) -> Result<(), SpecError> {
    let is_plain = path.starts_with('/') && !path.contains('\0') && path.split('/').all(|part| part != "..");
    require(is_plain, || format!("{path:?} must be an absolute path, without `..`"))
}

fn require(holds: bool, complaint: impl FnOnce() -> String) -> Result<(), SpecError> {
    if holds { Ok(()) } else { Err(SpecError(complaint())) }
}
