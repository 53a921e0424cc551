//! Fetching the outputs of a job that has ended.

use std::path::{Path, PathBuf};

use ionet_job::topology::node_name;
use ionet_job::{Stage, Status};
use ionet_tunnel::Node;
use tokio::time::sleep;

use crate::{RETRY, Rental, Result, RunningJob, Statuses};

impl RunningJob {
    /// Fetches every node's outputs into `under/CLUSTER`, and gives that folder. None if no node kept any.
    /// The nodes name the files, so those get a folder of their own, where they can replace nothing else.
    pub async fn collect(&self, statuses: &Statuses, under: &Path) -> Result<Option<PathBuf>> {
        let folder = under.join(self.rental.cluster.to_string());
        let sources = self.output_sources(statuses).await?;
        let mut outcome = Ok((!sources.is_empty()).then(|| folder.clone()));
        for (node, within) in sources {
            // One node's failure must not cost the others' files.
            let fetched = self.rental.fetch_outputs(&node, &folder.join(within)).await;
            outcome = outcome.and_then(|folder| fetched.map(|()| folder));
        }
        outcome
    }

    /// Each node that kept outputs, with the folder that they go in. That is empty for a job on one machine.
    pub async fn output_sources(&self, statuses: &Statuses) -> Result<Vec<(Node, String)>> {
        let has_outputs = |slot| {
            statuses.get(&slot).and_then(|status| status.outputs.as_ref()).is_some_and(|kept| kept.bytes > 0)
        };
        let Some(nodes) = &self.nodes else {
            return Ok(Vec::from_iter(has_outputs(0).then(|| (self.node.clone(), String::new()))));
        };
        let mut sources = Vec::new();
        for (slot, holder) in Vec::from_iter(nodes.roster.holders().filter(|(slot, _)| has_outputs(*slot))) {
            sources.push((self.rental.node_of(holder).await?, node_name(slot)));
        }
        Ok(sources)
    }

    /// As [`Self::collect`], for a job that nobody has followed. It waits while the job is being stopped or saved, and
    /// gives the job's status too. With no `nodes`, it fetches from this node alone.
    pub async fn collect_when_saved(&mut self, under: &Path) -> Result<(PathBuf, Status)> {
        let statuses = self.until_saved().await?;
        if let Some(nodes) = &self.nodes
            && let Some(folder) = self.collect(&statuses, under).await?
        {
            return Ok((folder, nodes.job_status(&statuses).unwrap_or_default()));
        }
        // The node itself says why there is nothing, if there is not.
        let status = self.node.status().await?;
        let mut folder = under.join(self.rental.cluster.to_string());
        folder.extend(status.member.as_ref().map(|own| node_name(own.slot)));
        self.rental.fetch_outputs(&self.node, &folder).await?;
        Ok((folder, status))
    }

    async fn until_saved(&mut self) -> Result<Statuses> {
        loop {
            let is_over = self.rental.live_cluster().await?.is_none();
            let statuses = match &mut self.nodes {
                Some(nodes) => nodes.survey().await,
                None => [(0, self.node.status().await?)].into(),
            };
            // A slow store holds a node in `Saving` long after the outputs can be fetched.
            let is_due = |status: &&Status| match status.stage {
                Stage::Running => is_over,
                Stage::Saving => status.outputs.is_none(),
                _ => false,
            };
            let Some(status) = statuses.values().find(is_due) else { return Ok(statuses) };
            self.rental.report_saving(status);
            sleep(RETRY / 2).await;
        }
    }
}

impl Rental {
    async fn fetch_outputs(&self, node: &Node, folder: &Path) -> Result<()> {
        self.renter.files().unpack(node.outputs().await?, folder).await
    }
}
