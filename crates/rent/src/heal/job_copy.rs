//! The job and its input files, on their way from a node that has them to a replacement. Both are checked
//! against the hash on chain, so no node can change what another runs.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ionet_job::{Roster, Spec, Stage, Status, Topology, spec};
use ionet_tunnel::Node;
use tokio::io::AsyncReadExt;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::archive::Archive;
use crate::deliver::Delivery;
use crate::event::Listener;
use crate::nodes::QUESTION_PATIENCE;

/// The healer starts a delivery again, if the node still answers it.
const DELIVERY_PATIENCE: Duration = Duration::from_secs(30);
const SLOWEST_BYTES_PER_SECOND: u64 = 256 << 10;

pub struct JobCopy {
    scratch: PathBuf,
    job: Option<(Arc<str>, Spec)>,
    inputs: Arc<OnceLock<Archive>>,
    fetching: Option<AbortOnDropHandle<()>>,
    /// Whether a whole round of the nodes has failed to give the inputs.
    has_failed: bool,
    /// The key is the lease.
    deliveries: HashMap<String, AbortOnDropHandle<()>>,
}

impl JobCopy {
    pub fn new(scratch: PathBuf) -> Self {
        Self {
            scratch,
            job: None,
            inputs: Arc::default(),
            fetching: None,
            has_failed: false,
            deliveries: HashMap::new(),
        }
    }

    pub fn topology(&self) -> Option<&Topology> {
        self.spec()?.cluster.as_ref()
    }

    pub fn spec(&self) -> Option<&Spec> {
        self.job.as_ref().map(|(_, spec)| spec)
    }

    pub async fn fetch_job(&mut self, sources: &[Node], hash: &[u8; 32]) {
        for node in sources {
            if self.job.is_none() {
                self.job = timeout(QUESTION_PATIENCE, true_job(node, hash)).await.ok().and_then(Result::ok);
            }
        }
    }

    /// Returns whether they are here. If not, it fetches them in the background.
    pub fn fetch_inputs(&mut self, sources: Vec<Node>) -> bool {
        let (Some((_, spec)), None) = (&self.job, self.inputs.get()) else { return self.job.is_some() };
        if self.fetching.as_ref().is_some_and(|task| !task.is_finished()) {
            return false;
        }
        self.has_failed |= self.fetching.is_some();
        let wanted = spec.cluster.clone().filter(|_| spec.has_inputs);
        let (inputs, scratch) = (self.inputs.clone(), self.scratch.clone());
        self.fetching = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            match first_true_copy(sources, wanted, scratch).await {
                Ok(packed) => drop(inputs.set(packed)),
                Err(error) => tracing::warn!("cannot fetch the job's input files: {error:#}"),
            }
        })));
        false
    }

    /// Whether the first try for the inputs is still under way.
    pub fn is_fetching(&self) -> bool {
        self.inputs.get().is_none() && self.fetching.is_some() && !self.has_failed
    }

    /// Starts to give a node what it lacks, if it lacks anything.
    pub fn deliver(&mut self, lease: &str, status: &Status, node: Node, roster: &Roster, sources: &[Node]) {
        self.deliveries.retain(|_, task| !task.is_finished());
        let lacks = status.stage <= Stage::Receiving && !self.deliveries.contains_key(lease);
        if !lacks || !self.fetch_inputs(sources.to_vec()) {
            return;
        }
        let (job, inputs, roster) = (self.job.clone(), self.inputs.clone(), roster.clone());
        let task = tokio::spawn(async move {
            let Some(((spec_json, _), inputs)) = job.as_ref().zip(inputs.get()) else { return };
            let is_silent = &watch::Sender::new(false);
            let delivery = Delivery {
                spec_json,
                inputs,
                roster: Some(&roster),
                patience: DELIVERY_PATIENCE,
                is_silent,
                downloads: &Default::default(),
                volume: None,
            };
            if let Err(error) = delivery.to(&node, &Listener::none()).await {
                tracing::warn!("cannot give a replacement its job: {error:#}");
            }
        });
        self.deliveries.insert(lease.into(), AbortOnDropHandle::new(task));
    }
}

async fn true_job(node: &Node, hash: &[u8; 32]) -> Result<(Arc<str>, Spec)> {
    let mut json = String::new();
    node.spec().await?.take(spec::MAX_BYTES as u64).read_to_string(&mut json).await?;
    ensure!(spec::hash(json.as_bytes()) == *hash, "it is another job");
    Ok((json.as_str().into(), Spec::from_json(json.as_bytes())?))
}

async fn first_true_copy(sources: Vec<Node>, wanted: Option<Topology>, scratch: PathBuf) -> Result<Archive> {
    let Some(Topology { inputs_sha256, inputs_bytes, .. }) = wanted else {
        return Archive::new(Default::default(), scratch).await;
    };
    let mut outcome = Err(anyhow::anyhow!("no node that has them answers"));
    for node in sources {
        let fetch = async {
            let packed = Archive::receive(node.inputs().await?.take(inputs_bytes), &scratch).await?;
            ensure!(packed.sha256().await? == inputs_sha256, "a node's copy is not the job's");
            Ok(packed)
        };
        let patience = DELIVERY_PATIENCE + Duration::from_secs(inputs_bytes / SLOWEST_BYTES_PER_SECOND);
        outcome = timeout(patience, fetch).await.context("a node is too slow").flatten();
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}
