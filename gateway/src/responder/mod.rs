//! The worker's side of proof windows: stays connected, and answers each one.

mod window;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use ionet_proof::Prover;
use tokio::sync::{Mutex, mpsc, watch};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use self::window::RunningWindow;
use crate::wire::{ProofRequest, ToWorker};
use crate::{Connection, ConnectionError, Credentials};

const LONGEST_RETRY: Duration = Duration::from_secs(15);
const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(LONGEST_RETRY)
    .without_max_times()
    .with_jitter();

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResponderStatus {
    pub connected: bool,
    pub busy: bool,
    /// True from accepting a window until its threads have stopped and its memory is free.
    pub proving: bool,
    /// Why the last connection or attempt ended; `None` while connected.
    pub connection_error: Option<String>,
}

/// Clones share one state: run one, and steer it with the others.
#[derive(Clone)]
pub struct Responder(Arc<Shared>);

struct Shared {
    gateway_url: String,
    credentials: Credentials,
    prover: Arc<dyn Prover>,
    status: watch::Sender<ResponderStatus>,
    /// Held by a window for as long as it uses the processors.
    hardware: Mutex<()>,
}

impl Responder {
    /// `gateway_url` is as for [`Connection::dial`].
    pub fn new(gateway_url: impl Into<String>, credentials: Credentials, prover: Arc<dyn Prover>) -> Self {
        let (gateway_url, status, hardware) =
            (gateway_url.into(), watch::Sender::default(), Mutex::default());
        Self(Arc::new(Shared { gateway_url, credentials, prover, status, hardware }))
    }

    /// A busy device declines new windows and is absent from them. A proof under way runs on, so once
    /// `proving` is seen false after this call, it stays false.
    pub fn set_busy(&self, busy: bool) {
        self.0.status.send_modify(|status| status.busy = busy);
    }

    pub fn status(&self) -> ResponderStatus {
        self.0.status.borrow().clone()
    }

    pub async fn wait_until(&self, condition: impl FnMut(&ResponderStatus) -> bool) {
        self.0.status.subscribe().wait_for(condition).await.expect("the responder holds the sender");
    }

    /// Returns once `stop` has fired and the prover's threads have stopped.
    pub async fn run(&self, stop: CancellationToken) {
        stop.run_until_cancelled(self.stay_connected()).await;
        self.0.status.send_modify(|status| status.connected = false);
        drop(self.0.hardware.lock().await);
    }

    /// Retries a refusal too, since the gateway may not have seen a new registration yet.
    async fn stay_connected(&self) -> Infallible {
        let mut delays = RETRIES.build();
        loop {
            let dialled = Instant::now();
            let Err(error) = self.serve_connection().await;
            tracing::warn!(gateway = self.0.gateway_url, "{error}");
            let was_connected = self.status().connected;
            self.0.status.send_modify(|status| {
                status.connected = false;
                status.connection_error = Some(error.to_string());
            });
            // Only a lasting connection resets the delay, or two workers with one key would race for ever.
            if was_connected && dialled.elapsed() > LONGEST_RETRY {
                delays = RETRIES.build();
            }
            sleep(delays.next().unwrap_or(LONGEST_RETRY)).await;
        }
    }

    async fn serve_connection(&self) -> Result<Infallible, ConnectionError> {
        let mut connection = Connection::dial(&self.0.gateway_url, &self.0.credentials).await?;
        self.0.status.send_modify(|status| {
            status.connected = true;
            status.connection_error = None;
        });
        let (replies, mut queued) = mpsc::unbounded_channel();
        let mut window: Option<RunningWindow> = None;
        loop {
            tokio::select! {
                received = connection.receive() => match received? {
                    ToWorker::Proof(ProofRequest::Fill { challenge, secret }) => {
                        window = Some(RunningWindow::start(self.0.clone(), *challenge, secret, replies.clone()));
                    }
                    ToWorker::Proof(ProofRequest::End) => window = None,
                    ToWorker::Proof(request) => {
                        if let Some(window) = &window {
                            window.pass(request);
                        }
                    }
                },
                Some(reply) = queued.recv() => connection.send(&reply).await?,
            }
        }
    }
}
