//! Sending a volume to its node, and fetching each save back.

use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{anyhow, ensure};
use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use ionet_client::ClientError;
use ionet_client::economics::hours::after;
use ionet_job::volume::KEPT_FOR;
use ionet_job::{Saved, Status, VolumeStatus};
use ionet_store::MAX_REQUESTS;
use ionet_store::volume::{Head, Source};
use ionet_tunnel::{Denial, Node};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::time::{Instant, sleep};

use super::Volume;
use crate::event::Listener;
use crate::search::hosts::FIRST_PATIENCE;
use crate::{Error, Event, RETRY, Rental, Result, Transfer};

const AT_ONCE: usize = 4;
const BUFFER_BYTES: usize = 1 << 20;
const POLL: Duration = Duration::from_secs(2);
const ENDING_POLL: Duration = Duration::from_millis(200);
/// How long a node that answers gets for the job's grace and its last save: with no patience, and with some.
const SHORTEST_ENDING: Duration = Duration::from_mins(3);
const LONGEST_ENDING: Duration = Duration::from_mins(30);
const LONGEST_REST: Duration = Duration::from_secs(60);

struct OnNode<'a>(&'a Node);

#[async_trait]
impl Source for OnNode<'_> {
    async fn get(&self, name: &str, to: &Path, most_bytes: u64) -> anyhow::Result<bool> {
        let bytes = match self.0.volume_object(name).await {
            Err(error) if error.is(Denial::NoSuchPath) => return Ok(false),
            bytes => bytes?.take(most_bytes.saturating_add(1)),
        };
        let mut file = tokio::io::BufWriter::with_capacity(BUFFER_BYTES, File::create(to).await?);
        let copied =
            tokio::io::copy_buf(&mut BufReader::with_capacity(BUFFER_BYTES, bytes), &mut file).await?;
        ensure!(copied <= most_bytes, "the node sent more than its save lists");
        Ok(file.flush().await.map(|()| true)?)
    }
}

impl Volume {
    pub(crate) async fn send_to(&self, node: &Node, listener: &Listener) -> Result<Status> {
        let saved = self.head().await?.and_then(|head| head.saved);
        if let Some(saved) = saved.filter(|_| self.store.is_none()) {
            let ((folder, scratch), place) = (&self.workspace()?, &*self.place()?);
            folder.fetch_save(place, &saved, u64::MAX).await?;
            let (objects, done) = (folder.objects_of(&saved).await?, &AtomicU64::new(0));
            let total_bytes = Some(objects.iter().map(|(_, bytes)| bytes).sum());
            let send = |(name, bytes): (String, u64)| {
                let path = folder.path().join(&name);
                async move {
                    if !path.exists() {
                        folder.fetch_object(place, &name, bytes).await?;
                    }
                    let file = File::open(&path).await?;
                    if scratch.is_some() {
                        std::fs::remove_file(path)?;
                    }
                    node.send_volume_object(&name, BufReader::with_capacity(BUFFER_BYTES, file)).await?;
                    let done_bytes = done.fetch_add(bytes, Ordering::Relaxed) + bytes;
                    listener.emit(Event::Progress {
                        transfer: Transfer::VolumeToNode,
                        done_bytes,
                        total_bytes,
                    });
                    Ok::<_, Error>(())
                }
            };
            stream::iter(objects).map(send).buffer_unordered(AT_ONCE).try_collect::<()>().await?;
        }
        Ok(node.begin_volume(saved).await?)
    }

    /// Makes a node's save the volume's latest. The head changes only once all of it is in place.
    async fn receive(&self, node: &Node, head: &mut Head, saved: Saved, listener: &Listener) -> Result<()> {
        let ((folder, scratch), place, source) = (&self.workspace()?, &*self.place()?, &OnNode(node));
        folder.fetch_save(source, &saved, u64::MAX).await?;
        let (objects, mut needed) = (folder.objects_of(&saved).await?, Vec::new());
        if let Some(last) = &head.saved {
            folder.fetch_save(place, last, u64::MAX).await?;
            needed = folder.objects_of(last).await?;
        }
        // What was fetched of a save that has since been replaced goes first.
        let names = place.names().await?;
        place.discard(names.clone(), &[&needed[..], &objects].concat()).await?;
        ionet_support::files::clear_staged(folder.path())?;
        let present = HashSet::<String>::from_iter(names);
        let lacking = Vec::from_iter(objects.iter().filter(|(name, _)| !present.contains(name)).cloned());
        let (done, total_bytes) = (&AtomicU64::new(0), Some(lacking.iter().map(|(_, bytes)| bytes).sum()));
        let fetch = |(name, bytes): (String, u64)| async move {
            if !folder.path().join(&name).exists() {
                folder.fetch_object(source, &name, bytes).await?;
            }
            if scratch.is_some() {
                place.take(folder, &[(name, bytes)]).await?;
            }
            let done_bytes = done.fetch_add(bytes, Ordering::Relaxed) + bytes;
            listener.emit(Event::Progress { transfer: Transfer::VolumeFromNode, done_bytes, total_bytes });
            anyhow::Ok(())
        };
        let fetched =
            stream::iter(lacking).map(fetch).buffer_unordered(MAX_REQUESTS).try_collect::<()>().await;
        listener.emit(Event::ProgressEnded);
        fetched?;
        head.saved = Some(saved);
        place.write_head(head).await?;
        Ok(place.discard(needed.into_iter().map(|(name, _)| name).collect(), &objects).await?)
    }
}

impl Rental {
    /// The job's volume, if this machine keeps it and is still owed a save of this job's.
    pub async fn owed_volume(&self) -> Result<Option<Volume>> {
        let record = self.record().await?;
        let Some(name) = record.name.filter(|_| record.has_volume) else { return Ok(None) };
        let volume = Volume::new(&name, self.renter.store.clone(), None);
        Ok(volume
            .head()
            .await?
            .is_some_and(|head| head.is_held_by(&self.cluster.to_string()))
            .then_some(volume))
    }

    /// Fetches each save of a volume that this machine keeps. It waits out any outage, and returns once the last save
    /// is here or cannot be had any more.
    pub async fn keep_volume(&self) -> Result<()> {
        let (rental, mut node, mut rest) = (self.with_own_tunnel(), None, POLL);
        loop {
            let round = async {
                let Some(volume) = self.owed_volume().await? else { return Ok(false) };
                let node = match &mut node {
                    Some(node) => node,
                    empty => empty.insert(rental.only_node().await?),
                };
                rental.fetch_volume(&volume, node, &Listener::none()).await.map(|_| true)
            };
            match round.await {
                Ok(false) => return Ok(()),
                Ok(true) => rest = POLL,
                Err(error) if self.volume_is_gone().await => return Err(error),
                Err(_) => rest = LONGEST_REST.min(rest * 2),
            }
            sleep(rest).await;
        }
    }

    /// Saves a running job's volume as it is now, and returns once that save is here or in the job's store.
    pub async fn save_volume(&self) -> Result<VolumeStatus> {
        let node = self.only_node().await?;
        let status = node.save_volume().await?.volume.unwrap_or_default();
        match self.owed_volume().await? {
            Some(volume) => self.fetch_volume(&volume, &node, &self.renter.listener).await,
            None if status.is_in_store => Ok(status),
            None => Err(Error::InvalidInput(
                "its volume is kept on the machine that started the job; save it from there".into(),
            )),
        }
    }

    /// Waits for the last save of a job that is ending, until that is here or in the job's store. It fails once the
    /// node has been silent, or its store has failed, for `patience`.
    pub async fn until_volume_is_saved(&self, patience: Duration) -> Result<VolumeStatus> {
        self.until_final(self.owed_volume().await?.as_ref(), patience).await
    }

    pub(super) async fn until_saved_in(&self, volume: &Volume, patience: Duration) -> Result<VolumeStatus> {
        self.until_final(Some(volume).filter(|volume| volume.store.is_none()), patience).await
    }

    async fn until_final(&self, kept_here: Option<&Volume>, patience: Duration) -> Result<VolumeStatus> {
        let (node, mut well_at) = (self.only_node().await?, Instant::now());
        let deadline = well_at + if patience.is_zero() { SHORTEST_ENDING } else { LONGEST_ENDING };
        loop {
            let round = match kept_here {
                Some(volume) => self.fetch_volume(volume, &node, &self.renter.listener).await,
                None => status_of(&node).await,
            };
            let (fault, rest) = match round {
                Ok(status) if status.is_final => return Ok(status),
                Ok(VolumeStatus { fault: Some(fault), is_in_store: true, .. }) => {
                    (anyhow!(ionet_support::printable::line(&fault)).into(), RETRY)
                }
                Ok(_) if Instant::now() > deadline => {
                    return Err(anyhow!("its node has not made the last save").into());
                }
                Ok(_) => {
                    sleep(ENDING_POLL).await;
                    well_at = Instant::now();
                    continue;
                }
                Err(error) => (error, RETRY),
            };
            if well_at.elapsed() >= patience {
                return Err(fault);
            }
            sleep(rest).await;
        }
    }

    async fn fetch_volume(&self, volume: &Volume, node: &Node, listener: &Listener) -> Result<VolumeStatus> {
        let _alone = volume.lock().await?;
        let status = status_of(node).await?;
        let head = volume.head().await?.filter(|head| head.is_held_by(&self.cluster.to_string()));
        let Some(mut head) = head.filter(|_| volume.store.is_none()) else { return Ok(status) };
        if let Some(saved) = status.saved.filter(|saved| head.saved != Some(*saved)) {
            volume.receive(node, &mut head, saved, listener).await?;
            node.begin_volume(Some(saved)).await.ok();
        }
        if status.is_final {
            (head.run, head.fault) = (None, status.fault.clone());
            volume.place()?.write_head(&head).await?;
            node.release_volume().await.ok();
        }
        Ok(status)
    }

    async fn only_node(&self) -> Result<Node> {
        let device = match self.record().await?.started_on.and_then(|device| device.parse().ok()) {
            Some(device) => device,
            None => self.devices().await?[0],
        };
        Ok(self.node_on(&device).await?.with_patience(FIRST_PATIENCE))
    }

    async fn volume_is_gone(&self) -> bool {
        match (self.account().await, self.renter.client.now().await) {
            (Ok(account), Ok(now)) => {
                let status = account.status;
                status.end.is_some() && (status.started_at == 0 || now >= after(status.ended_at, KEPT_FOR))
            }
            (Err(Error::Chain(ClientError::AccountNotFound { .. })), _) => true,
            _ => false,
        }
    }

    fn with_own_tunnel(&self) -> Self {
        self.renter.with_own_tunnel().rental(self.cluster)
    }
}

async fn status_of(node: &Node) -> Result<VolumeStatus> {
    node.status().await?.volume.ok_or_else(|| anyhow!("its node has no word of a volume").into())
}
