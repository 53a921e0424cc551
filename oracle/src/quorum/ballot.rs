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
use tokio::time::{Instant, timeout};

use crate::Shared;

const PATIENCE: Duration = Duration::from_secs(10);
/// With a blockhash's life, this is under the 5 minutes for which a root is pending at least. So no signature
/// can post a root on top of another than the one that its file continues.
const AGREEMENT_LASTS: Duration = Duration::from_secs(120);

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

/// The motions that this oracle would sign, and when it read the chain for them.
#[derive(Default)]
pub(crate) struct Agreed(Mutex<Option<(Vec<Motion>, Instant)>>);

impl Agreed {
    pub fn replace(&self, motions: Vec<Motion>, read_at: Instant) {
        *lock(&self.0) = Some((motions, read_at));
    }

    fn includes(&self, motion: &Motion) -> bool {
        let agreed = lock(&self.0);
        agreed
            .as_ref()
            .is_some_and(|(motions, at)| at.elapsed() < AGREEMENT_LASTS && motions.contains(motion))
    }
}

impl Request {
    /// Needs no authentication: it costs one signature at most, which only another oracle can use.
    pub(crate) fn vote(&self, oracle: &Shared) -> Result<Vote> {
        ensure!(
            oracle.agreed.includes(&self.motion),
            "this oracle's own records do not give {}",
            self.motion
        );
        let Some((envelope, signers)) = &self.transaction else {
            return Ok(Vote { oracle: oracle.address(), signature: None });
        };
        let is_oracle = oracle.ledger.read().network()?.settings.oracles.contains(&envelope.payer);
        ensure!(
            is_oracle && envelope.payer != oracle.address(),
            "the proposer must be another oracle, and pay"
        );
        let message = envelope.message(&[self.motion.instruction(&oracle.client, signers)]);
        Ok(Vote { oracle: oracle.address(), signature: Some(oracle.key.sign_message(&message).into()) })
    }

    async fn ask(&self, api: &Api) -> Result<Vote> {
        let reply = timeout(PATIENCE, api.post("/v1/votes", self.encode(), Vote::MAX_BYTES as u64)).await;
        Ok(Vote::decode(&reply.context("it did not answer in time")??)?)
    }
}

/// Sends the motion with as many co-signers as the threshold needs.
pub(crate) async fn carry(oracle: &Shared, motion: Motion) -> Result<Signature> {
    let network = oracle.ledger.read().network()?.clone();
    let needed = usize::from(network.settings.threshold) - 1;
    let peers: Vec<Api> =
        network.services.oracle_urls.iter().filter(|_| needed > 0).map(|url| Api::new(url)).collect();
    let poll = Request { motion, transaction: None };
    let (mut willing, mut refusals) = (Vec::new(), Vec::new());
    for (api, vote) in peers.iter().zip(join_all(peers.iter().map(|api| poll.ask(api))).await) {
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
            bail!(
                "{motion} has {} of the {} signers that it needs: {refusals:?}",
                chosen.len() + 1,
                needed + 1
            );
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
