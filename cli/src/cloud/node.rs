//! Reaching a cloud's job directly. The cloud signs a grant, and then no byte passes through it.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context as _, Result};
use ionet_client::{Keypair, Pubkey};
use ionet_cloud::wire::{Access, AccessRequest, Ports};
use ionet_job::Slot;
use ionet_rent::Forward;
use ionet_tunnel::{Grant, Node, Tunnel};
use reqwest::Method;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::Cloud;

/// A grant expires, and a job may move to another machine.
const RENEWAL: Duration = Duration::from_secs(30);

impl Cloud {
    pub async fn ports(&self, job: &str) -> Result<Ports> {
        self.get(&["jobs", job, "ports"], &[]).await
    }

    pub async fn node(&self, job: &str, slot: Option<Slot>) -> Result<Node> {
        self.node_through(&self.tunnel(job).await?, job, slot).await
    }

    async fn tunnel(&self, job: &str) -> Result<Tunnel> {
        Tunnel::open(&Keypair::new(), &self.ports(job).await?.gateway_url).await
    }

    async fn node_through(&self, tunnel: &Tunnel, job: &str, slot: Option<Slot>) -> Result<Node> {
        let asked =
            AccessRequest { tunnel_key: Pubkey::from(tunnel.key()).to_string(), node: slot.map(Into::into) };
        let Access { cluster, worker, grant } =
            self.write(Method::POST, &["jobs", job, "access"], &asked).await?;
        let (cluster, worker): (Pubkey, Pubkey) = (cluster.parse()?, worker.parse()?);
        Ok(Node::granted(
            tunnel.clone(),
            worker.to_bytes(),
            cluster.as_array(),
            Grant::parse(&grant).context("the cloud's grant cannot be read")?,
        ))
    }

    /// Serves the ports until it is dropped.
    pub async fn forward(&self, job: &str, slot: Option<Slot>, forwards: Vec<Forward>) -> Result<Infallible> {
        let tunnel = self.tunnel(job).await?;
        let (node, mut serving) =
            (watch::Sender::new(self.node_through(&tunnel, job, slot).await?), JoinSet::new());
        for forward in forwards {
            serving.spawn(forward.serve(node.subscribe()));
        }
        loop {
            tokio::time::sleep(RENEWAL).await;
            if let Ok(fresh) = self.node_through(&tunnel, job, slot).await {
                node.send_replace(fresh);
            }
        }
    }
}
