//! A real S3 server, SeaweedFS, on loopback and with one bucket. It stops and its files go when it is
//! dropped, and it stops too if this process is killed. Its calls block, and work inside a runtime too.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use ionet_job::Store;
use reqwest::{Method, StatusCode, Url};
use rusty_s3::actions::ListObjectsV2;
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use serde_json::json;
use tempfile::TempDir;

use crate::{poll_for, skip};

pub const BUCKET: &str = "outputs";
const REGION: &str = "us-east-1";
/// Under the home folder, where `.ci/run` installs it.
const INSTALLED: &str = ".cache/seaweedfs/bin";
const SERVERS: [&str; 4] = ["s3", "master", "volume", "filer"];
/// Below the ports that the kernel hands out, and apart from PostgreSQL's.
const PORTS: std::ops::Range<u16> = 12_000..19_000;
const PATIENCE: Duration = Duration::from_secs(300);
/// Runs its arguments until its input closes, then removes the sockets that they insist on leaving in /tmp.
const WATCHDOG: &str =
    r#"exec 3<&0; "$@" & server=$!; (read -r _ <&3; kill -KILL $server) & wait $server; rm -f $SOCKETS"#;

pub struct ScratchS3 {
    store: Store,
    bucket: Bucket,
    credentials: Credentials,
    watchdog: Child,
    folder: TempDir,
}

impl ScratchS3 {
    /// SeaweedFS holds most writes back for its first 15 seconds, so start it before any other setup.
    pub fn start() -> Result<Self> {
        let (folder, ports) = (TempDir::with_prefix("s3-")?, free_ports());
        let [access_key, secret_key] = rand::random::<[u128; 2]>().map(|key| format!("{key:032x}"));
        let keys = json!([{"accessKey": access_key, "secretKey": secret_key}]);
        let identities =
            json!({"identities": [{"name": "renter", "credentials": keys, "actions": ["Admin"]}]});
        fs::write(folder.path().join("s3.json"), identities.to_string())?;

        let mut command = Command::new("sh");
        command
            .args(["-c", WATCHDOG, "sh"])
            .arg(program().with_context(|| format!("this needs {}", need()))?)
            .current_dir(folder.path());
        command.args(["server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]);
        command.args(["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-volume.max=64"]);
        command.args(["-volume.minFreeSpace=0", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]);
        let mut sockets = Vec::new();
        for (server, (port, grpc)) in SERVERS.into_iter().zip(ports) {
            command.arg(format!("-{server}.port={port}")).arg(format!("-{server}.port.grpc={grpc}"));
            sockets.push(format!("/tmp/seaweedfs-{server}-grpc-{grpc}.sock"));
        }
        // It would take keys and settings from the variables and the home folder of whoever runs the tests.
        command.env_clear().env("HOME", folder.path()).env("SOCKETS", sockets.join(" "));
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null());
        command.stderr(File::create(folder.path().join("log"))?);

        let endpoint = format!("http://127.0.0.1:{}", ports[0].0);
        let bucket = Bucket::new(endpoint.parse()?, UrlStyle::Path, BUCKET, REGION)?;
        let credentials = Credentials::new(&access_key, &secret_key);
        let (region, name, prefix) = (REGION.into(), BUCKET.into(), String::new());
        let store = Store {
            endpoint,
            region,
            bucket: name,
            prefix,
            access_key,
            secret_key,
            session_token: None,
            style: None,
        };
        let mut server = Self { store, bucket, credentials, watchdog: command.spawn()?, folder };
        server.make_bucket().map(|()| server)
    }

    /// The whole bucket, with keys that may do anything.
    pub fn store(&self) -> Store {
        self.store.clone()
    }

    /// What a renter exports for `store: s3://outputs/PREFIX`.
    pub fn variables(&self) -> [(&'static str, String); 3] {
        let Store { endpoint, access_key, secret_key, .. } = self.store();
        [
            ("AWS_ENDPOINT_URL", endpoint),
            ("AWS_ACCESS_KEY_ID", access_key),
            ("AWS_SECRET_ACCESS_KEY", secret_key),
        ]
    }

    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        let url = self.bucket.get_object(Some(&self.credentials), key).sign(PATIENCE);
        match call(Method::GET, url).expect("the server is up") {
            (StatusCode::OK, body) => Some(body),
            (StatusCode::NOT_FOUND, _) => None,
            (status, _) => panic!("the server answered {status} for {key}"),
        }
    }

    /// The first thousand, sorted.
    pub fn keys(&self) -> Vec<String> {
        let url = self.bucket.list_objects_v2(Some(&self.credentials)).sign(PATIENCE);
        let (_, body) = call(Method::GET, url).expect("the server is up");
        let listing = ListObjectsV2::parse_response(&String::from_utf8_lossy(&body)).expect("a listing");
        let mut keys: Vec<String> = listing.contents.into_iter().map(|object| object.key).collect();
        keys.sort();
        keys
    }

    fn make_bucket(&mut self) -> Result<()> {
        let answer = poll_for(PATIENCE, || {
            let url = self.bucket.create_bucket(&self.credentials).sign(PATIENCE);
            let has_ended = !matches!(self.watchdog.try_wait(), Ok(None));
            Some(call(Method::PUT, url)).filter(|answer| answer.is_ok() || has_ended)
        });
        let Some(Ok((status, body))) = answer else {
            bail!("SeaweedFS did not start: {}", fs::read_to_string(self.folder.path().join("log"))?)
        };
        ensure!(status.is_success(), "cannot make the bucket: {}", String::from_utf8_lossy(&body));
        Ok(())
    }
}

impl Drop for ScratchS3 {
    fn drop(&mut self) {
        drop(self.watchdog.stdin.take());
        self.watchdog.wait().ok();
    }
}

/// Whether a test that needs the server should return at once. See [`skip`].
pub fn is_missing() -> bool {
    program().is_none().then(|| skip(need())).is_some()
}

fn need() -> String {
    format!("SeaweedFS, with `weed` on the PATH or in ~/{INSTALLED}")
}

fn program() -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(env::home_dir().map(|home| home.join(INSTALLED)));
    folders.map(|folder| folder.join("weed")).find(|program| program.is_file())
}

/// For each server, one for HTTP and one for gRPC.
fn free_ports() -> [(u16, u16); SERVERS.len()] {
    let mut held = Vec::new();
    let mut take = || loop {
        let port = rand::random_range(PORTS);
        if let Ok(listener) = TcpListener::bind((Ipv4Addr::LOCALHOST, port)) {
            held.push(listener);
            return port;
        }
    };
    SERVERS.map(|_| (take(), take()))
}

fn call(method: Method, url: Url) -> Result<(StatusCode, Vec<u8>)> {
    let exchange = async {
        let client = reqwest::Client::builder().no_proxy().timeout(PATIENCE).build()?;
        let response = client.request(method, url).send().await?;
        Ok((response.status(), response.bytes().await?.into()))
    };
    let run = || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(exchange);
    thread::scope(|scope| scope.spawn(run).join().expect("a request does not panic"))
}
