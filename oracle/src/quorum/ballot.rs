//! Gathering a quorum's signatures on one transaction.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use borsh::{BorshDeserialize, BorshSerialize};
use futures_util::future::join_all;
use ionet_client::api::Api;
use ionet_client::rewards::instructions::RootPostArgs;
use ionet_client::{Client, ClientError, Envelope, Instruction, Pubkey, Signature, Signer};
use ionet_proof::Versioned;
use tokio::time::timeout;

use crate::Shared;

const PATIENCE: Duration = Duration::from_secs(10);
/// This oracle's node may be a few slots behind the proposer's.
const BLOCKHASH_WAITS: [Duration; 3] = [Duration::ZERO, Duration::from_millis(500), Duration::from_secs(2)];

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Motion {
    Root(RootPostArgs),
    Slash { device: Pubkey, share_bps: u16, evidence: [u8; 32] },
}

impl Motion {
    pub fn instruction(&self, client: &Client, signers: &[Pubkey]) -> Instruction {
        match *self {
            Self::Root(root) => client.root_post(signers, root),
            Self::Slash { device, share_bps, evidence } => {
                client.slash_open(signers, device, share_bps, evidence)
            }
        }
    }
}

impl fmt::Display for Motion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root(root) => write!(formatter, "hour {}'s root", root.hour),
            Self::Slash { device, .. } => write!(formatter, "the slash case against {device}"),
        }
    }
}

/// The body of `POST /v1/votes`.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Request {
    pub motion: Motion,
    /// The transaction and its signers. Without them it only asks who agrees, since a transaction names its signers.
    pub transaction: Option<(Envelope, Vec<Pubkey>)>,
}

/// The reply of an oracle that agrees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Vote {
    pub oracle: Pubkey,
    pub signature: Option<[u8; 64]>,
}

impl Versioned for Request {
    const VERSION: u8 = 1;
    const MAX_BYTES: usize = 512;
}

impl Versioned for Vote {
    const VERSION: u8 = 1;
    const MAX_BYTES: usize = 128;
}

/// The motions that this oracle would sign, and the distributor's count of events that they assume.
#[derive(Default)]
pub(crate) struct Agreed(Mutex<(Vec<Motion>, u64)>);

impl Agreed {
    pub fn replace(&self, motions: Vec<Motion>, distributor_sequence: u64) {
        *lock(&self.0) = (motions, distributor_sequence);
    }

    fn basis_of(&self, motion: &Motion) -> Option<u64> {
        let (motions, sequence) = &*lock(&self.0);
        motions.contains(motion).then_some(*sequence)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{motion} has {} of the {} signers that it needs: {refusals:?}", .willing + 1, .needed + 1)]
pub(super) struct NoQuorum {
    motion: Motion,
    /// Of the other oracles.
    answered: usize,
    willing: usize,
    needed: usize,
    refusals: Vec<String>,
}

impl NoQuorum {
    pub fn is_disagreement(&self) -> bool {
        self.answered >= self.needed
    }
}

/// A node that knows the blockhash is at most a blockhash's life behind when the transaction lands, and a root is
/// pending for longer than that. So no signature can post a root on top of another than the one that it continues.
async fn require_current(client: &Client, envelope: &Envelope, distributor_sequence: u64) -> Result<()> {
    for wait in BLOCKHASH_WAITS {
        tokio::time::sleep(wait).await;
        let rpc = client.rpc();
        if client.checked(rpc.is_blockhash_valid(&envelope.blockhash.into(), rpc.commitment()).await)? {
            let sequence = client.fetch_distributor().await?.sequence;
            ensure!(
                sequence == distributor_sequence,
                "a root has been posted or vetoed since this oracle looked"
            );
            return Ok(());
        }
    }
    bail!("this oracle's node does not know the blockhash")
}

impl Request {
    /// Needs no authentication: it costs nothing unless the motion is due, and only another oracle can use the signature.
    pub(crate) async fn vote(&self, oracle: &Shared) -> Result<Vote> {
        let basis = oracle.agreed.basis_of(&self.motion);
        let basis =
            basis.with_context(|| format!("this oracle's own records do not give {}", self.motion))?;
        let Some((envelope, signers)) = &self.transaction else {
            return Ok(Vote { oracle: oracle.address(), signature: None });
        };
        let is_oracle = oracle.ledger.read().network()?.settings.oracles.contains(&envelope.payer);
        ensure!(
            is_oracle && envelope.payer != oracle.address(),
            "the proposer must be another oracle, and pay"
        );
        require_current(&oracle.client, envelope, basis).await?;
        let message = envelope.message(&[self.motion.instruction(&oracle.client, signers)]);
        Ok(Vote { oracle: oracle.address(), signature: Some(oracle.key.sign_message(&message).into()) })
    }

    async fn ask(&self, api: &Api) -> Result<Vote> {
        let reply = timeout(PATIENCE, api.post("/v1/votes", self.encode(), Vote::MAX_BYTES as u64)).await;
        Ok(Vote::decode(&reply.context("it did not answer in time")??)?)
    }
}

/// Sends the motion with as many co-signers as the threshold needs.
pub(super) async fn carry(oracle: &Shared, motion: Motion) -> Result<Signature> {
    let network = oracle.ledger.read().network()?.clone();
    let needed = usize::from(network.settings.threshold) - 1;
    let peers: Vec<Api> =
        network.services.oracle_urls.iter().filter(|_| needed > 0).map(|url| Api::new(url)).collect();
    let poll = Request { motion, transaction: None };
    let (mut willing, mut refusals, mut answered) = (Vec::new(), Vec::new(), 0);
    for (api, vote) in peers.iter().zip(join_all(peers.iter().map(|api| poll.ask(api))).await) {
        answered += usize::from(match &vote {
            Ok(vote) => vote.oracle != oracle.address(),
            Err(error) => matches!(error.downcast_ref(), Some(ClientError::Api { status: 409, .. })),
        });
        match vote {
            Ok(vote) if vote.oracle == oracle.address() => {}
            Ok(vote) if network.settings.oracles.contains(&vote.oracle) => willing.push((vote.oracle, api)),
            Ok(vote) => refusals.push(format!("{}: {} is no oracle", api.url(), vote.oracle)),
            Err(error) => refusals.push(format!("{}: {error:#}", api.url())),
        }
    }

    // A liar may agree and then not sign, or give another's key. Each round drops at least one such.
    loop {
        let mut keys = HashSet::new();
        let chosen: Vec<_> =
            willing.iter().copied().filter(|(key, _)| keys.insert(*key)).take(needed).collect();
        if chosen.len() < needed {
            return Err(NoQuorum { motion, answered, willing: chosen.len(), needed, refusals }.into());
        }
        let defaulters = Mutex::new(Vec::new());
        let sent = send(oracle, motion, &chosen, &defaulters).await;
        let defaulters = defaulters.into_inner().unwrap_or_else(PoisonError::into_inner);
        if defaulters.is_empty() {
            return sent.with_context(|| format!("cannot send {motion}"));
        }
        willing.retain(|(_, api)| !defaulters.iter().any(|url| url == api.url()));
        refusals.extend(defaulters.iter().map(|url| format!("{url}: it agreed, but did not sign")));
    }
}

/// Adds to `defaulters` the URL of each co-signer that gave no good signature.
async fn send(
    oracle: &Shared,
    motion: Motion,
    cosigners: &[(Pubkey, &Api)],
    defaulters: &Mutex<Vec<String>>,
) -> Result<Signature, ClientError> {
    let signers: &Vec<Pubkey> =
        &[oracle.address()].into_iter().chain(cosigners.iter().map(|(key, _)| *key)).collect();
    let instructions = &[motion.instruction(&oracle.client, signers)];
    let cosign = |envelope: Envelope| async move {
        let request = Request { motion, transaction: Some((envelope, signers.clone())) };
        let votes = join_all(cosigners.iter().map(|(_, api)| request.ask(api))).await;
        let (message, mut signed) = (envelope.message(instructions), Vec::new());
        for ((key, api), vote) in cosigners.iter().zip(votes) {
            let signature = vote.ok().and_then(|vote| vote.signature).map(Signature::from);
            match signature.filter(|signature| signature.verify(key.as_ref(), &message)) {
                Some(signature) => signed.push((*key, signature)),
                None => lock(defaulters).push(api.url().into()),
            }
        }
        Ok(signed)
    };
    oracle.client.send_cosigned(instructions, &oracle.key, cosign).await
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
