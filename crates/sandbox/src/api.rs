//! The connection to an engine. Most calls are bollard's. Reading containers is not, because bollard
//! refuses the states that only Podman has, nor is attaching, because it takes some of a terminal's bytes for a header.

use std::collections::HashMap;
use std::fs;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE;
use bollard::errors::Error;
use bollard::{API_DEFAULT_VERSION, Docker};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{CONNECTION, CONTENT_TYPE, HOST, UPGRADE};
use hyper::http::request::Builder;
use hyper::upgrade::Upgraded;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::net::UnixStream;

const TIMEOUT: Duration = Duration::from_secs(120);
const PATIENT_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
/// The bits of a folder and of a symbolic link in Go's `FileMode`.
const GO_FOLDER: u32 = 1 << 31;
const GO_SYMLINK: u32 = 1 << 27;

pub(crate) type Labels = HashMap<String, String>;

pub(crate) struct Api {
    pub docker: Docker,
    /// For calls whose answer begins only when their work is done.
    pub patient: Docker,
    socket: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Container {
    pub id: String,
    pub state: Process,
    config: Config,
    pub size_rw: Option<u64>,
    graph_driver: Option<Layers>,
    mounts: Option<Vec<Mount>>,
    network_settings: Option<Network>,
    hosts_path: Option<PathBuf>,
    hostname_path: Option<PathBuf>,
    resolv_conf_path: Option<PathBuf>,
    pub log_path: Option<PathBuf>,
}

/// What is at a path in a container.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Stat {
    mode: u32,
    link_target: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Process {
    pub status: String,
    pub running: bool,
    pub pid: u32,
    started_at: String,
    finished_at: String,
    pub exit_code: i32,
    #[serde(rename = "OOMKilled")]
    pub oom_killed: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Config {
    user: Option<String>,
    working_dir: Option<String>,
    env: Option<Vec<String>>,
    labels: Option<Labels>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Layers {
    data: Option<Labels>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Mount {
    r#type: String,
    source: PathBuf,
    destination: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Network {
    networks: Option<HashMap<String, Endpoint>>,
}

#[derive(Deserialize)]
struct Endpoint {
    #[serde(rename = "IPAddress", default)]
    address: String,
}

/// A row of the list of containers.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Listed {
    pub state: String,
    pub labels: Option<Labels>,
    #[serde(rename = "ImageID")]
    pub image_id: String,
}

impl Process {
    /// It has started, and the engine has not seen it end.
    pub fn is_unfinished(&self) -> bool {
        let is_set = |time: &str| !time.starts_with("0001-");
        is_set(&self.started_at) && !is_set(&self.finished_at)
    }
}

impl Stat {
    /// Its permissions, if it is a folder that not everyone may write to.
    pub fn private_folder_mode(&self) -> Option<u32> {
        Some(self.mode & 0o777).filter(|mode| self.mode & GO_FOLDER != 0 && mode & 0o002 == 0)
    }

    /// Where it leads in the end, if it is a symbolic link.
    pub fn into_target(self) -> Option<PathBuf> {
        (self.mode & GO_SYMLINK != 0).then_some(self.link_target)
    }
}

impl Container {
    pub fn workdir(&self) -> Option<&str> {
        self.config.working_dir.as_deref()
    }

    pub fn search_path(&self) -> Option<&str> {
        self.config.env.iter().flatten().rev().find_map(|pair| pair.strip_prefix("PATH="))
    }

    /// As its image spells it: a name or a number, and maybe a group after a colon.
    pub fn user(&self) -> Option<&str> {
        self.config.user.as_deref().filter(|user| !user.is_empty())
    }

    pub fn label(&self, name: &str) -> Option<&str> {
        self.config.labels.as_ref()?.get(name).map(String::as_str)
    }

    pub fn address(&self) -> Option<IpAddr> {
        let networks = self.network_settings.as_ref()?.networks.as_ref()?;
        networks.values().find_map(|endpoint| endpoint.address.parse().ok())
    }

    /// The folder of what the container has changed in its image, where the store has one. containerd's store names
    /// none, and then only the mounts of a running container do.
    pub fn top_layer(&self) -> Option<PathBuf> {
        let named = self.graph_driver.as_ref().and_then(|layers| layers.data.as_ref()?.get("UpperDir"));
        named.map(PathBuf::from).or_else(|| {
            let process = format!("/proc/{}", self.state.pid);
            let mounts = fs::read_to_string(format!("{process}/mountinfo")).ok()?;
            let root = mounts.lines().find(|line| line.split(' ').nth(4) == Some("/"))?;
            let folder = root.split([' ', ',']).find_map(|option| option.strip_prefix("upperdir="))?;
            fs::read_to_string(format!("{process}/cgroup")).ok()?.contains(&self.id).then(|| folder.into())
        })
    }

    /// Where the host has the volume that is mounted at `path`.
    pub fn volume_at(&self, path: &str) -> Option<PathBuf> {
        let mut mounts = self.mounts.iter().flatten();
        mounts
            .find(|mount| mount.r#type == "volume" && mount.destination == path)
            .map(|mount| mount.source.clone())
    }

    /// All else that it can write to: its image's volumes, and the files that the engine puts in /etc.
    pub fn writable_mounts(&self) -> impl Iterator<Item = PathBuf> {
        let volumes = self.mounts.iter().flatten().filter(|mount| mount.r#type == "volume");
        let files = [&self.hosts_path, &self.hostname_path, &self.resolv_conf_path].into_iter().flatten();
        volumes.map(|volume| &volume.source).chain(files).filter(|path| path.is_absolute()).cloned()
    }
}

impl Api {
    pub fn new(socket: &Path) -> Result<Self> {
        let path = socket.to_str().context("the socket's path is not UTF-8")?;
        let docker = Docker::connect_with_unix(path, TIMEOUT.as_secs(), API_DEFAULT_VERSION)?;
        Ok(Self { patient: docker.clone().with_timeout(PATIENT_TIMEOUT), docker, socket: socket.into() })
    }

    pub async fn dial(&self) -> Result<UnixStream> {
        let stream = UnixStream::connect(&self.socket).await;
        stream.with_context(|| format!("cannot reach the container engine at {}", self.socket.display()))
    }

    pub async fn inspect(&self, name: &str) -> Result<Option<Container>> {
        self.get(&format!("/containers/{name}/json")).await
    }

    /// Has the engine measure the top layer too, which reads all its folders.
    pub async fn inspect_with_size(&self, name: &str) -> Result<Option<Container>> {
        self.get(&format!("/containers/{name}/json?size=true")).await
    }

    /// Whether Podman has yet to clean up after a container that has exited. Only its own API says.
    pub async fn awaits_cleanup(&self, name: &str) -> Result<bool> {
        let container =
            self.get::<serde_json::Value>(&format!("/v4.0.0/libpod/containers/{name}/json")).await?;
        Ok(container.is_some_and(|container| container["State"]["Status"] == "stopped"))
    }

    /// The containers, in any state, that have all these `NAME=VALUE` labels.
    pub async fn list(&self, labels: &[String]) -> Result<Vec<Listed>> {
        let filters =
            if labels.is_empty() { serde_json::json!({}) } else { serde_json::json!({ "label": labels }) };
        let filters = escaped(filters.to_string().as_bytes());
        let listed = self.get(&format!("/containers/json?all=true&filters={filters}")).await?;
        listed.context("the engine does not list containers")
    }

    /// Bollard cannot read Podman's answer for every name.
    pub async fn stat(&self, name: &str, path: &Path) -> Result<Option<Stat>> {
        let route =
            format!("/containers/{name}/archive?path={}", escaped(path.as_os_str().as_encoded_bytes()));
        let response = self.send(Request::head(route), Bytes::new()).await?;
        match (response.status(), response.headers().get("x-docker-container-path-stat")) {
            (StatusCode::NOT_FOUND, _) => Ok(None),
            (StatusCode::OK, Some(stat)) => {
                let json = BASE64_URL_SAFE.decode(stat.to_str()?.replace('+', "-").replace('/', "_"))?;
                Ok(Some(serde_json::from_slice(&json)?))
            }
            _ => bail!(complaint(response).await),
        }
    }

    /// It may take long: an older kernel needs a copy of the image for a user namespace.
    pub async fn create_in_podmans_terms(&self, spec: &serde_json::Value) -> Result<()> {
        let request = Request::post("/v4.0.0/libpod/containers/create");
        let response = self.send_within(PATIENT_TIMEOUT, request, spec.to_string().into()).await?;
        if response.status() != StatusCode::CREATED {
            bail!(complaint(response).await);
        }
        Ok(())
    }

    /// Has Podman make the container's first process, which waits for the start. Harmless to repeat.
    pub async fn initialize(&self, name: &str) -> Result<()> {
        let response =
            self.send(Request::post(format!("/v4.0.0/libpod/containers/{name}/init")), Bytes::new()).await?;
        if !matches!(response.status(), StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED) {
            bail!(complaint(response).await);
        }
        Ok(())
    }

    /// Podman pulls over plain HTTP only through its own API.
    pub async fn pull_without_tls(&self, image: &str) -> Result<()> {
        let route =
            format!("/v4.0.0/libpod/images/pull?tlsVerify=false&reference={}", escaped(image.as_bytes()));
        let response = self.send_within(PATIENT_TIMEOUT, Request::post(route), Bytes::new()).await?;
        if response.status() != StatusCode::OK {
            bail!(complaint(response).await);
        }
        let reports = response.into_body().collect().await?.to_bytes();
        for report in serde_json::Deserializer::from_slice(&reports).into_iter::<serde_json::Value>() {
            if let Some(error) = report?["error"].as_str() {
                bail!("{}", error.trim());
            }
        }
        Ok(())
    }

    /// Posts `body`, and takes over the connection.
    pub async fn attach(&self, path: &str, body: &serde_json::Value) -> Result<TokioIo<Upgraded>> {
        let request = Request::post(path).header(CONNECTION, "Upgrade").header(UPGRADE, "tcp");
        let response = self.send(request, body.to_string().into()).await?;
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            bail!(complaint(response).await);
        }
        Ok(TokioIo::new(hyper::upgrade::on(response).await?))
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        let response = self.send(Request::get(path), Bytes::new()).await?;
        match response.status() {
            StatusCode::NOT_FOUND => Ok(None),
            StatusCode::OK => {
                let body = response.into_body().collect().await?.to_bytes();
                serde_json::from_slice(&body).context("the engine's answer cannot be read")
            }
            _ => bail!(complaint(response).await),
        }
    }

    async fn send(&self, request: Builder, body: Bytes) -> Result<Response<Incoming>> {
        self.send_within(TIMEOUT, request, body).await
    }

    async fn send_within(
        &self,
        patience: Duration,
        request: Builder,
        body: Bytes,
    ) -> Result<Response<Incoming>> {
        let request = request.header(HOST, "engine").header(CONTENT_TYPE, "application/json");
        let stream = TokioIo::new(self.dial().await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        tokio::spawn(connection.with_upgrades());
        let response = tokio::time::timeout(patience, sender.send_request(request.body(Full::new(body))?));
        Ok(response.await.context("the container engine does not answer")??)
    }
}

fn escaped(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("%{byte:02x}")).collect()
}

async fn complaint(response: Response<Incoming>) -> String {
    let status = response.status();
    let body = response.into_body().collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    let body: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
    body["message"].as_str().map_or_else(|| format!("the engine answered {status}"), String::from)
}

/// Turns "no such thing" into `None`, and any other failure into the engine's own words.
pub(crate) fn found<T>(result: Result<T, Error>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Error::DockerResponseServerError { status_code: 404, .. }) => Ok(None),
        Err(error) => Err(plainly(error)),
    }
}

/// The engine's own words, which a renter may be shown.
pub(crate) fn plainly(error: Error) -> anyhow::Error {
    match error {
        Error::DockerResponseServerError { message, .. } | Error::DockerStreamError { error: message } => {
            anyhow::Error::msg(message.trim().to_owned())
        }
        other => anyhow::Error::new(other).context("the container engine failed"),
    }
}
