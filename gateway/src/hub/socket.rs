//! One worker's socket, from the greeting until it closes.

use anyhow::{Context, bail};
use axum::extract::ws::{Message, WebSocket};
use ionet_proof::{Address, Versioned};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::{Instant, interval_at, timeout};

use super::{Arrival, Hub, Presence, WorkerRegistry};
use crate::signing::is_signed;
use crate::wire::{Admission, Greeting, Hello, Refusal, ToHub, ToWorker};
use crate::wire::{HANDSHAKE_TIMEOUT, PING_INTERVAL, SILENCE_TIMEOUT};

pub(super) async fn serve(
    mut socket: WebSocket,
    hub: &Hub,
    registry: &impl WorkerRegistry,
    handshake_permit: OwnedSemaphorePermit,
) {
    let session = async {
        let handshake = timeout(HANDSHAKE_TIMEOUT, authenticate(&mut socket, hub.network(), registry));
        let (device, key) = handshake.await.context("the handshake took too long")??;
        drop(handshake_permit);
        // Entered before it is told, so a worker that knows it is connected is in the next window.
        let (presence, queued) = hub.enter(device, key);
        send(&mut socket, &Admission::Admitted).await?;
        let relayed = presence.worker.dismissed.run_until_cancelled(relay(&mut socket, &presence, queued));
        relayed.await.unwrap_or(Ok(()))
    };
    if let Err(error) = session.await {
        tracing::debug!("dropped a worker's connection: {error:#}");
    }
}

/// The device that the peer speaks for, and its worker key.
async fn authenticate(
    socket: &mut WebSocket,
    network: Address,
    registry: &impl WorkerRegistry,
) -> anyhow::Result<(Address, Address)> {
    let greeting = Greeting { network, nonce: rand::random() };
    send(socket, &greeting).await?;
    let message = socket.recv().await.context("it left before its hello")??;
    match check_hello(&greeting, message, registry).await {
        Ok(identity) => Ok(identity),
        Err(refusal) => {
            send(socket, &Admission::Refused(refusal)).await?;
            Err(refusal.into())
        }
    }
}

async fn check_hello(
    greeting: &Greeting,
    message: Message,
    registry: &impl WorkerRegistry,
) -> Result<(Address, Address), Refusal> {
    let Message::Binary(bytes) = message else { return Err(Refusal::Malformed) };
    let Hello { device, signature } = Hello::decode(&bytes).map_err(|_| Refusal::Malformed)?;
    let registered = registry.worker_key(device).await.map_err(|error| {
        tracing::warn!("cannot look up a worker's key: {error:#}");
        Refusal::RegistryUnavailable
    })?;
    let key = registered.ok_or(Refusal::UnknownDevice)?;
    if !is_signed(&key, &greeting.digest(&device), &signature) {
        return Err(Refusal::WrongKey);
    }
    Ok((device, key))
}

async fn relay(
    socket: &mut WebSocket,
    presence: &Presence<'_>,
    mut queued: mpsc::Receiver<ToWorker>,
) -> anyhow::Result<()> {
    let mut last_heard = Instant::now();
    let mut pings = interval_at(last_heard + PING_INTERVAL, PING_INTERVAL);
    loop {
        tokio::select! {
            received = socket.recv() => {
                last_heard = Instant::now();
                match received.transpose()? {
                    None | Some(Message::Close(_)) => return Ok(()),
                    Some(Message::Binary(bytes)) => {
                        presence.deliver(Arrival { at: last_heard, message: ToHub::decode(&bytes)? });
                    }
                    Some(Message::Text(_)) => bail!("it sent text"),
                    Some(Message::Ping(_) | Message::Pong(_)) => {}
                }
            }
            Some(message) = queued.recv() => send(socket, &message).await?,
            _ = pings.tick() => {
                anyhow::ensure!(last_heard.elapsed() < SILENCE_TIMEOUT, "it stopped answering pings");
                send_raw(socket, Message::Ping(Default::default())).await?;
            }
        }
    }
}

async fn send(socket: &mut WebSocket, message: &(impl Versioned + Sync)) -> anyhow::Result<()> {
    send_raw(socket, Message::binary(message.encode())).await
}

async fn send_raw(socket: &mut WebSocket, message: Message) -> anyhow::Result<()> {
    Ok(timeout(SILENCE_TIMEOUT, socket.send(message)).await.context("it stopped reading")??)
}
