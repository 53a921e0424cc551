//! The dialling side: a worker's authenticated connection to a hub.

use std::sync::Arc;

use futures_util::{SinkExt, StreamExt};
use ionet_proof::{Address, DecodeError, Versioned};
use solana_keypair::Keypair;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async_with_config};

use crate::WORKER_PATH;
use crate::signing::sign;
use crate::wire::{Admission, Greeting, HANDSHAKE_TIMEOUT, Hello, Refusal, SILENCE_TIMEOUT, ToHub, ToWorker};

/// Who a worker is.
#[derive(Clone)]
pub struct Credentials {
    pub network: Address,
    pub device: Address,
    pub worker_key: Arc<Keypair>,
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectionError {
    #[error("the connection to the gateway failed: {0}")]
    Transport(Box<tungstenite::Error>),
    #[error("the gateway stopped answering")]
    TimedOut,
    #[error("the gateway closed the connection")]
    Closed,
    #[error("the gateway serves another network; check its URL")]
    OtherNetwork,
    #[error("the gateway refused this worker: {0}")]
    Refused(Refusal),
    #[error("the gateway sent a message that cannot be read: {0}")]
    Unreadable(#[from] DecodeError),
}

impl From<tungstenite::Error> for ConnectionError {
    fn from(error: tungstenite::Error) -> Self {
        Self::Transport(Box::new(error))
    }
}

impl From<tokio::time::error::Elapsed> for ConnectionError {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::TimedOut
    }
}

pub struct Connection(WebSocketStream<MaybeTlsStream<TcpStream>>);

impl Connection {
    /// `gateway_url` is where the hub's router is mounted, as `http`, `https`, `ws` or `wss`.
    pub async fn dial(gateway_url: &str, credentials: &Credentials) -> Result<Self, ConnectionError> {
        timeout(HANDSHAKE_TIMEOUT, Self::handshake(gateway_url, credentials)).await?
    }

    pub async fn send(&mut self, message: &ToHub) -> Result<(), ConnectionError> {
        self.write(message.encode()).await
    }

    /// Also answers the hub's pings, so keep calling it. Cancelling it loses no message.
    pub async fn receive(&mut self) -> Result<ToWorker, ConnectionError> {
        self.read().await
    }

    async fn handshake(gateway_url: &str, credentials: &Credentials) -> Result<Self, ConnectionError> {
        let limit = Some(ToWorker::MAX_BYTES);
        let config = WebSocketConfig::default().max_frame_size(limit).max_message_size(limit);
        // Commits are timed, so they must not wait for a fuller packet.
        let disable_nagle = true;
        let (socket, _) =
            connect_async_with_config(socket_url(gateway_url), Some(config), disable_nagle).await?;
        let mut connection = Self(socket);

        let greeting: Greeting = connection.read().await?;
        if greeting.network != credentials.network {
            return Err(ConnectionError::OtherNetwork);
        }
        let signature = sign(&credentials.worker_key, &greeting.digest(&credentials.device));
        connection.write(Hello { device: credentials.device, signature }.encode()).await?;
        match connection.read().await? {
            Admission::Admitted => Ok(connection),
            Admission::Refused(refusal) => Err(ConnectionError::Refused(refusal)),
        }
    }

    async fn write(&mut self, bytes: Vec<u8>) -> Result<(), ConnectionError> {
        Ok(timeout(SILENCE_TIMEOUT, self.0.send(Message::binary(bytes))).await??)
    }

    async fn read<T: Versioned>(&mut self) -> Result<T, ConnectionError> {
        loop {
            match timeout(SILENCE_TIMEOUT, self.0.next()).await?.transpose()? {
                None | Some(Message::Close(_)) => return Err(ConnectionError::Closed),
                Some(Message::Ping(_) | Message::Pong(_)) => {}
                Some(message) => return Ok(T::decode(&message.into_data())?),
            }
        }
    }
}

fn socket_url(gateway_url: &str) -> String {
    let base = gateway_url.trim_end_matches('/');
    match base.strip_prefix("http") {
        Some(rest) => format!("ws{rest}{WORKER_PATH}"),
        None => format!("{base}{WORKER_PATH}"),
    }
}
