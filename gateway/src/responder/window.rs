//! One window on a worker, with a blocking thread for each processor.

use std::sync::Arc;

use futures_util::future::join_all;
use ionet_proof::{Challenge, Commit, Hash, Phase, ProcessorProof, ProverError, Secret, Signed, sample_seed};
use solana_signer::Signer;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{ResponderStatus, Shared};
use crate::signing::sign;
use crate::wire::{ProofReply, ProofRequest, ToHub};

/// Two runs, the seal and the request to open.
const REQUESTS_AFTER_FILL: usize = 4;

/// Dropping this abandons the window.
pub(super) struct RunningWindow {
    requests: mpsc::Sender<(Instant, ProofRequest)>,
    _abandon_on_drop: DropGuard,
}

impl RunningWindow {
    pub fn start(
        shared: Arc<Shared>,
        challenge: Challenge,
        fill_secret: Hash,
        replies: mpsc::UnboundedSender<ToHub>,
    ) -> Self {
        let (requests, inbox) = mpsc::channel(REQUESTS_AFTER_FILL);
        let abandoned = CancellationToken::new();
        let expires = Instant::now() + challenge.announcement.schedule.longest_hold();
        let window = Window { shared, challenge, inbox, replies, expires, abandoned: abandoned.clone() };
        tokio::spawn(window.run(fill_secret));
        Self { requests, _abandon_on_drop: abandoned.drop_guard() }
    }

    pub fn pass(&self, request: ProofRequest) {
        // It fails only if the window is over, or the hub sends more than a window holds.
        let _ = self.requests.try_send((Instant::now(), request));
    }
}

#[derive(Debug, thiserror::Error)]
enum Stopped {
    #[error(transparent)]
    Prover(#[from] ProverError),
    #[error("the gateway broke the protocol: {0}")]
    Gateway(&'static str),
}

struct Window {
    shared: Arc<Shared>,
    challenge: Challenge,
    inbox: mpsc::Receiver<(Instant, ProofRequest)>,
    replies: mpsc::UnboundedSender<ToHub>,
    /// A hub that stalls cannot keep the device from being rented past this.
    expires: Instant,
    abandoned: CancellationToken,
}

impl Window {
    async fn run(mut self, fill_secret: Hash) {
        let shared = self.shared.clone();
        let Some(_hardware) = self.abandoned.run_until_cancelled(shared.hardware.lock()).await else {
            return;
        };
        let Some(_proving) = Proving::begin(&shared.status) else { return self.reply(ProofReply::Busy) };
        let hour = self.challenge.announcement.hour;
        match self.answer(fill_secret).await {
            Ok(()) => tracing::info!(hour, "answered the proof window"),
            Err(Stopped::Prover(ProverError::Abandoned)) => {
                tracing::warn!(hour, "the proof window ended early")
            }
            Err(error) => {
                tracing::error!(hour, "cannot answer the proof window: {error}");
                self.reply(ProofReply::ProverFault);
            }
        }
    }

    async fn answer(&mut self, fill_secret: Hash) -> Result<(), Stopped> {
        self.check_challenge()?;
        let mut proofs = self.fill(fill_secret).await?;
        for phase in [Phase::Memory, Phase::Compute] {
            proofs = self.run_phase(phase, proofs).await?;
        }
        self.open(proofs).await
    }

    fn check_challenge(&self) -> Result<(), Stopped> {
        let Challenge { announcement, assignment } = &self.challenge;
        let own = &self.shared.credentials;
        if announcement.network != own.network
            || assignment.device != own.device
            || assignment.worker_key != own.worker_key.pubkey().to_bytes()
        {
            return Err(Stopped::Gateway("the challenge is for another device"));
        }
        Ok(self.challenge.validate().map_err(ProverError::from)?)
    }

    async fn fill(&self, secret: Hash) -> Result<Vec<ProcessorProof>, Stopped> {
        self.check_secret(Secret::Fill, &secret)?;
        let (challenge, prover, abandoned) =
            (self.challenge, self.shared.prover.clone(), self.abandoned.clone());
        let proofs = on_threads(0..challenge.assignment.processors, move |processor| {
            ProcessorProof::fill(&*prover, challenge, processor, &secret, &|| abandoned.is_cancelled())
        })
        .await?;
        self.reply(ProofReply::Filled);
        Ok(proofs)
    }

    async fn run_phase(
        &mut self,
        phase: Phase,
        proofs: Vec<ProcessorProof>,
    ) -> Result<Vec<ProcessorProof>, Stopped> {
        let (revealed, secret) = match self.next_request().await? {
            (at, ProofRequest::Run { phase: asked, secret }) if asked == phase => (at, secret),
            _ => return Err(Stopped::Gateway("a phase came out of order")),
        };
        self.check_secret(phase.into(), &secret)?;
        let stop_at = revealed + self.challenge.announcement.schedule.work();
        let abandoned = self.abandoned.clone();
        let finished = on_threads(proofs, move |mut proof| {
            let started = Instant::now();
            // No step starts that would overrun, since a late commit is void.
            let has_time = |steps: u16| {
                !abandoned.is_cancelled() && Instant::now() + started.elapsed() / u32::from(steps) <= stop_at
            };
            Ok((proof.run_phase(phase, &secret, has_time)?, proof))
        })
        .await?;
        let (chain_ends, proofs) = finished.into_iter().unzip();
        let commit = Commit { chain_ends };
        let commit = self.signed(self.challenge.commit_digest(phase, &commit), commit);
        self.reply(ProofReply::Commit { phase, commit });
        Ok(proofs)
    }

    async fn open(&mut self, proofs: Vec<ProcessorProof>) -> Result<(), Stopped> {
        let (_, ProofRequest::Seal { commits_root }) = self.next_request().await? else {
            return Err(Stopped::Gateway("the commits were not sealed"));
        };
        let (_, ProofRequest::Open { secret, slot_hash }) = self.next_request().await? else {
            return Err(Stopped::Gateway("the samples did not follow the seal"));
        };
        self.check_secret(Secret::Sampling, &secret)?;
        let seed = sample_seed(&secret, &commits_root, &slot_hash);
        let openings = on_threads(proofs, move |proof| proof.open(&seed)).await?;
        for (processor, opening) in (0..).zip(openings) {
            let digest = self.challenge.opening_digest(&seed, processor, &opening);
            self.reply(ProofReply::Opening(self.signed(digest, opening)));
        }
        Ok(())
    }

    /// Work on a false secret would be signed by this worker, and look like a lie under the true one.
    fn check_secret(&self, secret: Secret, value: &Hash) -> Result<(), Stopped> {
        if !self.challenge.announcement.commits_to(secret, value) {
            return Err(Stopped::Gateway("a secret is not the one that it committed to"));
        }
        Ok(())
    }

    async fn next_request(&mut self) -> Result<(Instant, ProofRequest), Stopped> {
        let request = timeout_at(self.expires, self.inbox.recv()).await;
        let request = request.map_err(|_| Stopped::Gateway("the window never ended"))?;
        Ok(request.filter(|_| !self.abandoned.is_cancelled()).ok_or(ProverError::Abandoned)?)
    }

    fn signed<T>(&self, digest: Hash, body: T) -> Signed<T> {
        Signed { body, signature: sign(&self.shared.credentials.worker_key, &digest) }
    }

    fn reply(&self, reply: ProofReply) {
        // It fails only once the connection is gone, which also abandons the window.
        let _ = self.replies.send(ToHub::Proof { window: self.challenge.announcement.id(), reply });
    }
}

/// Waits for every thread even if one fails, so that none outlives the window.
async fn on_threads<Input: Send + 'static, Output: Send + 'static>(
    inputs: impl IntoIterator<Item = Input>,
    job: impl Fn(Input) -> Result<Output, ProverError> + Clone + Send + 'static,
) -> Result<Vec<Output>, ProverError> {
    let threads = inputs.into_iter().map(move |input| {
        let job = job.clone();
        tokio::task::spawn_blocking(move || job(input))
    });
    let results = join_all(threads).await.into_iter();
    results
        .map(|result| result.unwrap_or_else(|panic| Err(ProverError::Hardware(panic.to_string()))))
        .collect()
}

/// Holds `proving` true.
struct Proving<'a>(&'a watch::Sender<ResponderStatus>);

impl<'a> Proving<'a> {
    /// Reads `busy` and sets `proving` in one step, so that no proof slips in after `set_busy`.
    fn begin(status: &'a watch::Sender<ResponderStatus>) -> Option<Self> {
        let began = status.send_if_modified(|status| {
            status.proving = !status.busy;
            status.proving
        });
        began.then(|| Self(status))
    }
}

impl Drop for Proving<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|status| status.proving = false);
    }
}
