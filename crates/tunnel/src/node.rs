//! The renter's side of the node API.

use std::io;
use std::time::Duration;

use anyhow::anyhow;
use axum::body::Body;
use axum::http::{Method, Request, Response, StatusCode, header};
use futures_util::{Stream, StreamExt, TryStreamExt};
use hyper_util::rt::TokioIo;
use ionet_job::{Download, LogLine, Roster, Saved, Status};
use serde::de::DeserializeOwned;
use solana_keypair::Keypair;
use tokio::io::AsyncRead;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::{ReaderStream, StreamReader};

use crate::error::Envelope;
use crate::server::UPGRADE;
use crate::{Grant, Key, NodeError, Refusal, Tunnel, Upgraded, grant};

type Result<T> = std::result::Result<T, NodeError>;

/// For a request whose answer is small and needs no work.
const PATIENCE: Duration = Duration::from_secs(25);
const MAX_REPLY_BYTES: usize = 1 << 20;
const CHUNK_BYTES: usize = 64 << 10;

/// One node of one cluster, or a worker's routes that take no grant.
#[derive(Clone)]
pub struct Node {
    tunnel: Tunnel,
    worker: Key,
    base: String,
    grant: Option<Grant>,
    patience: Duration,
}

impl Node {
    /// `signer` is the renter or the delegate. The grant never expires, so the tunnel's key should be a throwaway.
    pub fn new(tunnel: Tunnel, worker: Key, cluster: &Key, signer: &Keypair) -> Self {
        let grant = Grant::sign(signer, cluster, tunnel.key(), i64::MAX);
        Self::granted(tunnel, worker, cluster, grant)
    }

    /// The grant must be for this tunnel's key.
    pub fn granted(tunnel: Tunnel, worker: Key, cluster: &Key, grant: Grant) -> Self {
        Self {
            grant: Some(grant),
            ..Self::ungranted(tunnel, worker, format!("/v1/jobs/{}", grant::encode(cluster)))
        }
    }

    /// Each route follows `base`.
    pub fn ungranted(tunnel: Tunnel, worker: Key, base: String) -> Self {
        Self { tunnel, worker, base, grant: None, patience: PATIENCE }
    }

    /// A question that takes longer hangs up, which ends all that the tunnel has open to this worker.
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Whether its silence would be its own, and not that of this side's way to the relay.
    pub fn can_be_heard(&self) -> bool {
        self.tunnel.is_online()
    }

    pub async fn submit(&self, spec_json: &str) -> Result<Status> {
        self.ask(Method::PUT, "", spec_json.to_owned().into()).await
    }

    pub async fn status(&self) -> Result<Status> {
        self.ask(Method::GET, "", Body::empty()).await
    }

    /// The node keeps the later of this and its own.
    pub async fn send_roster(&self, roster: &Roster) -> Result<Status> {
        let json = serde_json::to_vec(roster).map_err(NodeError::unreachable)?;
        self.ask(Method::PUT, "/roster", json.into()).await
    }

    /// A cluster's job, as it was hashed.
    pub async fn spec(&self) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        self.get("/spec").await
    }

    /// A cluster's input files, as they were sent.
    pub async fn inputs(&self) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        self.get("/inputs").await
    }

    pub async fn send_inputs(&self, tar: impl AsyncRead + Send + 'static) -> Result<()> {
        self.put("/inputs", tar).await
    }

    pub async fn send_downloads(&self, list: &[Download]) -> Result<()> {
        self.put("/downloads", io::Cursor::new(serde_json::to_vec(list).map_err(NodeError::unreachable)?))
            .await
    }

    pub async fn send_volume_object(&self, name: &str, bytes: impl AsyncRead + Send + 'static) -> Result<()> {
        self.put(&format!("/volume/objects/{name}"), bytes).await
    }

    /// Says that the save's objects have all been sent. With none, the volume is a new one.
    pub async fn begin_volume(&self, saved: Option<Saved>) -> Result<Status> {
        self.ask(Method::PUT, "/volume", serde_json::to_vec(&saved).map_err(NodeError::unreachable)?.into())
            .await
    }

    pub async fn volume_object(&self, name: &str) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        self.get(&format!("/volume/objects/{name}")).await
    }

    /// It takes as long as the save does.
    pub async fn save_volume(&self) -> Result<Status> {
        json(self.send(self.request(Method::POST, "/volume/saves").body(Body::empty())).await?).await
    }

    /// Lets the node delete the volume's last save.
    pub async fn release_volume(&self) -> Result<Status> {
        self.ask(Method::DELETE, "/volume", Body::empty()).await
    }

    pub async fn upload(&self, folder: &str, tar: impl AsyncRead + Send + 'static) -> Result<()> {
        self.put(&format!("/files?{}", parameter("path", folder)), tar).await
    }

    pub async fn download(&self, path: &str) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        self.get(&format!("/files?{}", parameter("path", path))).await
    }

    pub async fn outputs(&self) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        self.get("/outputs").await
    }

    /// The lines later than `after`.
    pub async fn logs(
        &self,
        after: Option<&str>,
        follow: bool,
    ) -> Result<impl Stream<Item = Result<LogLine>> + Unpin + use<>> {
        let after = after.map(|time| format!("&{}", parameter("after", time))).unwrap_or_default();
        let body = self.get(&format!("/logs?follow={follow}{after}")).await?;
        Ok(FramedRead::new(body, LinesCodec::new_with_max_length(MAX_REPLY_BYTES)).map(|line| {
            serde_json::from_str(&line.map_err(NodeError::unreachable)?).map_err(NodeError::unreachable)
        }))
    }

    pub async fn dial(&self, port: u16) -> Result<Upgraded> {
        self.upgrade(&format!("/ports/{port}")).await
    }

    /// `route` follows the job's path, like `/exec`.
    pub async fn upgrade(&self, route: &str) -> Result<Upgraded> {
        let request = self
            .request(Method::POST, route)
            .header(header::CONNECTION, "upgrade")
            .header(header::UPGRADE, UPGRADE);
        let upgraded = hyper::upgrade::on(self.send(request.body(Body::empty())).await?).await;
        upgraded.map(TokioIo::new).map_err(NodeError::unreachable)
    }

    /// For a small answer in JSON.
    pub async fn ask<T: DeserializeOwned>(&self, method: Method, route: &str, body: Body) -> Result<T> {
        let exchange = async { json(self.send(self.request(method, route).body(body)).await?).await };
        tokio::time::timeout(self.patience, exchange).await.unwrap_or_else(|_| {
            self.tunnel.hang_up(&self.worker);
            Err(NodeError::unreachable(anyhow!("its worker does not answer")))
        })
    }

    async fn get(&self, route: &str) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        let response = self.send(self.request(Method::GET, route).body(Body::empty())).await?;
        Ok(StreamReader::new(response.into_body().into_data_stream().map_err(io::Error::other)))
    }

    async fn put(&self, route: &str, tar: impl AsyncRead + Send + 'static) -> Result<()> {
        let body = Body::from_stream(ReaderStream::with_capacity(tar, CHUNK_BYTES));
        self.send(self.request(Method::PUT, route).body(body)).await.map(drop)
    }

    fn request(&self, method: Method, route: &str) -> axum::http::request::Builder {
        let request = Request::builder().method(method).uri(format!("{}{route}", self.base));
        match self.grant {
            Some(grant) => request.header(header::AUTHORIZATION, grant.to_string()),
            None => request,
        }
    }

    async fn send(&self, request: axum::http::Result<Request<Body>>) -> Result<Response<Body>> {
        let request = request.map_err(NodeError::unreachable)?;
        let response = self.tunnel.request(self.worker, request).await.map_err(NodeError::unreachable)?;
        let status = response.status();
        if status.is_success() || status == StatusCode::SWITCHING_PROTOCOLS {
            return Ok(response);
        }
        // A node's words must not steer the renter's terminal.
        let printable = |text: String| text.replace(char::is_control, " ");
        Err(NodeError::Refused(match json::<Envelope>(response).await {
            Ok(Envelope { error }) => Refusal::new(status, &printable(error.name), printable(error.message)),
            Err(_) => Refusal::new(status, "NodeFailed", format!("the node answered {status}")),
        }))
    }
}

async fn json<T: DeserializeOwned>(response: Response<Body>) -> Result<T> {
    let bytes = axum::body::to_bytes(response.into_body(), MAX_REPLY_BYTES).await;
    serde_json::from_slice(&bytes.map_err(NodeError::unreachable)?).map_err(NodeError::unreachable)
}

fn parameter(name: &str, value: &str) -> String {
    form_urlencoded::Serializer::new(String::new()).append_pair(name, value).finish()
}
