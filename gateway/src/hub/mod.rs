//! The listening side: at most one authenticated connection for each device.

mod socket;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Router;
use axum::extract::WebSocketUpgrade;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use ionet_proof::{Address, MAX_PROCESSORS, Versioned};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::wire::{ToHub, ToWorker};

/// Where [`Hub::router`] takes WebSocket connections.
pub const WORKER_PATH: &str = "/v1/worker";

/// With the message size limit, this bounds the memory that strangers can hold.
const MAX_HANDSHAKES: usize = 512;
const READ_BUFFER_BYTES: usize = 4096;
/// Holds everything that either side sends in a window.
const QUEUE_LENGTH: usize = MAX_PROCESSORS + 8;

pub trait WorkerRegistry: Send + Sync + 'static {
    /// `None` if the device is not registered. Strangers can cause this call, so keep it cheap.
    fn worker_key(&self, device: Address) -> impl Future<Output = anyhow::Result<Option<Address>>> + Send;
}

/// Clones share the connections.
#[derive(Clone)]
pub struct Hub(Arc<Shared>);

struct Shared {
    network: Address,
    workers: Mutex<HashMap<Address, Arc<Worker>>>,
    handshakes: Arc<Semaphore>,
    window_turn: tokio::sync::Mutex<()>,
    closed: CancellationToken,
}

struct Worker {
    key: Address,
    outbox: mpsc::Sender<ToWorker>,
    listener: Mutex<Option<mpsc::Sender<Arrival>>>,
    dismissed: CancellationToken,
}

pub(crate) struct Arrival {
    pub at: Instant,
    pub message: ToHub,
}

/// A conversation with one worker. Its inbox closes when the connection does.
pub(crate) struct Link {
    pub outbox: mpsc::Sender<ToWorker>,
    pub inbox: mpsc::Receiver<Arrival>,
}

impl Hub {
    pub fn new(network: Address) -> Self {
        Self(Arc::new(Shared {
            network,
            workers: Mutex::default(),
            handshakes: Arc::new(Semaphore::new(MAX_HANDSHAKES)),
            window_turn: tokio::sync::Mutex::default(),
            closed: CancellationToken::new(),
        }))
    }

    pub fn router(&self, registry: impl WorkerRegistry) -> Router {
        let (hub, registry) = (self.clone(), Arc::new(registry));
        Router::new().route(WORKER_PATH, get(move |upgrade| async move { hub.accept(upgrade, registry) }))
    }

    pub fn network(&self) -> Address {
        self.0.network
    }

    pub fn is_connected(&self, device: &Address) -> bool {
        lock(&self.0.workers).contains_key(device)
    }

    pub fn connected_devices(&self) -> Vec<Address> {
        lock(&self.0.workers).keys().copied().collect()
    }

    /// Drops every connection for good. An HTTP server's own shutdown leaves WebSockets open.
    pub fn close(&self) {
        self.0.closed.cancel();
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.0.closed.is_cancelled()
    }

    /// A worker has one listener, so a second window at once would take the first one's replies.
    pub(crate) fn take_window_turn(&self) -> Option<tokio::sync::MutexGuard<'_, ()>> {
        self.0.window_turn.try_lock().ok()
    }

    /// Starts listening to the device's worker, unless its key has been replaced since it connected.
    pub(crate) fn link(&self, device: &Address, worker_key: &Address) -> Option<Link> {
        let worker = lock(&self.0.workers).get(device).cloned()?;
        if worker.key != *worker_key {
            worker.dismissed.cancel();
            return None;
        }
        let (listener, inbox) = mpsc::channel(QUEUE_LENGTH);
        *lock(&worker.listener) = Some(listener);
        Some(Link { outbox: worker.outbox.clone(), inbox })
    }

    fn accept(self, upgrade: WebSocketUpgrade, registry: Arc<impl WorkerRegistry>) -> Response {
        let permit = self.0.handshakes.clone().try_acquire_owned().ok().filter(|_| !self.is_closed());
        let Some(permit) = permit else {
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        };
        upgrade
            .read_buffer_size(READ_BUFFER_BYTES)
            .max_frame_size(ToHub::MAX_BYTES)
            .max_message_size(ToHub::MAX_BYTES)
            .on_upgrade(move |socket| async move { socket::serve(socket, &self, &*registry, permit).await })
    }

    /// The newer connection wins: the older is usually one that a restart left half open.
    fn enter(&self, device: Address, key: Address) -> (Presence<'_>, mpsc::Receiver<ToWorker>) {
        let (outbox, queued) = mpsc::channel(QUEUE_LENGTH);
        let dismissed = self.0.closed.child_token();
        let worker = Arc::new(Worker { key, outbox, listener: Mutex::default(), dismissed });
        if let Some(older) = lock(&self.0.workers).insert(device, worker.clone()) {
            older.dismissed.cancel();
        }
        (Presence { hub: self, device, worker }, queued)
    }
}

/// A worker's entry in the hub, removed on drop.
struct Presence<'a> {
    hub: &'a Hub,
    device: Address,
    worker: Arc<Worker>,
}

impl Presence<'_> {
    /// Drops what nobody awaits and what overflows, so a flood costs no memory and delays no other device.
    fn deliver(&self, arrival: Arrival) {
        if let Some(listener) = &*lock(&self.worker.listener) {
            let _ = listener.try_send(arrival);
        }
    }
}

impl Drop for Presence<'_> {
    fn drop(&mut self) {
        let mut workers = lock(&self.hub.0.workers);
        if workers.get(&self.device).is_some_and(|current| Arc::ptr_eq(current, &self.worker)) {
            workers.remove(&self.device);
        }
    }
}

/// Every change under these locks is a single step, so a panic cannot leave one half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
