//! A hub on a loopback port, with a registry and a chain in memory.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ionet_gateway::*;
use ionet_proof::{Address, Assignment, ClassParameters, Prover, Schedule, SlotHash, Verdict};
use solana_keypair::Keypair;
use solana_signer::Signer;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub const NETWORK: Address = [7; 32];
pub const HOUR: u32 = 42;
pub const SLOT_HASH: SlotHash = SlotHash { slot: 99, hash: [8; 32] };
/// The registry fails when asked for this device.
pub const UNREADABLE_DEVICE: Address = [0xee; 32];
/// No deadline is ever near, so no test depends on the machine's speed.
pub const SCHEDULE: Schedule = Schedule {
    work_ms: 50,
    seal_ms: 0,
    fill_ms: 60_000,
    grace_ms: 60_000,
    opening_ms: 60_000,
    ..Schedule::LOCAL
};
pub const CLASS: ClassParameters = ClassParameters {
    memory_mark_bytes_per_second: 1,
    compute_mark_ops_per_second: 1,
    ..ClassParameters::LOCAL_CPU
};

#[derive(Clone, Default)]
struct Registry(Arc<Mutex<HashMap<Address, Address>>>);

impl WorkerRegistry for Registry {
    async fn worker_key(&self, device: Address) -> anyhow::Result<Option<Address>> {
        anyhow::ensure!(device != UNREADABLE_DEVICE, "the node is down");
        Ok(self.0.lock().unwrap().get(&device).copied())
    }
}

pub struct Chain(pub Option<SlotHash>);

impl SlotHashSource for Chain {
    async fn recent_slot_hash(&self) -> anyhow::Result<SlotHash> {
        self.0.ok_or_else(|| anyhow::anyhow!("the node is down"))
    }
}

pub struct Gateway {
    pub hub: Hub,
    pub url: String,
    registry: Registry,
}

impl Gateway {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (hub, registry) = (Hub::new(NETWORK), Registry::default());
        tokio::spawn(axum::serve(listener, hub.router(registry.clone())).into_future());
        Self { hub, url, registry }
    }

    pub fn register(&self, credentials: &Credentials) {
        let key = credentials.worker_key.pubkey().to_bytes();
        self.registry.0.lock().unwrap().insert(credentials.device, key);
    }

    pub fn new_device(&self) -> Credentials {
        let credentials = unregistered();
        self.register(&credentials);
        credentials
    }

    pub fn start_responder(&self, credentials: &Credentials, prover: impl Prover + 'static) -> Responder {
        let responder = Responder::new(&self.url, credentials.clone(), Arc::new(prover));
        let running = responder.clone();
        tokio::spawn(async move { running.run(CancellationToken::new()).await });
        responder
    }

    /// A registered device whose responder is connected.
    pub async fn join(&self, prover: impl Prover + 'static) -> (Assignment, Responder) {
        let credentials = self.new_device();
        let responder = self.start_responder(&credentials, prover);
        soon(responder.wait_until(|status| status.connected)).await;
        (assignment(&credentials), responder)
    }

    pub async fn window(&self, roster: &[Assignment]) -> Result<WindowOutcome, WindowError> {
        soon(conduct_window(&self.hub, HOUR, SCHEDULE, roster, &Chain(Some(SLOT_HASH)))).await
    }

    pub async fn verdict(&self, assignment: Assignment) -> Verdict {
        self.window(&[assignment]).await.unwrap().devices[0].verdict
    }
}

pub fn unregistered() -> Credentials {
    Credentials { network: NETWORK, device: rand::random(), worker_key: Arc::new(Keypair::new()) }
}

pub fn assignment(credentials: &Credentials) -> Assignment {
    let worker_key = credentials.worker_key.pubkey().to_bytes();
    Assignment { device: credentials.device, worker_key, processors: 1, class: CLASS }
}

/// Turns a hang into a failure, before any of the schedule's or the hub's own deadlines could end it.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(50), future).await.expect("the test hung")
}
