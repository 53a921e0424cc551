//! Passing a volume from one job to the next, so that no two have it at once and no save is left behind.

use std::time::Duration;

use anyhow::Context;
use ionet_client::economics::hours::after;
use ionet_client::{ClientError, Pubkey};
use ionet_job::volume::KEPT_FOR;
use ionet_store::volume::{Head, Run};

use super::Volume;
use crate::progress::live_among;
use crate::{Error, Event, Renter, Result};

/// How long the last job's node may be silent, or its store may fail.
const PATIENCE: Duration = Duration::from_secs(20);

impl Volume {
    /// Fails while a job has it. Otherwise it waits for that job's last save, which `accepts_older` lets it go without.
    pub async fn reclaim(&self, renter: &Renter, accepts_older: bool) -> Result<Head> {
        let head = self.await_last_save(renter, accepts_older).await?;
        if let Some(fault) = &head.fault {
            let cause = ionet_support::printable::line(fault).to_string();
            renter.emit(Event::VolumeBehind { cause, saved_at: head.saved.map(|saved| saved.at) });
        }
        Ok(head)
    }

    /// A job that has just been given a store would otherwise begin with nothing.
    pub(crate) async fn require_not_left_here(&self) -> Result<()> {
        let here = Self { store: None, ..self.clone() };
        if self.store.is_some()
            && here.head().await?.is_some_and(|head| head.saved.is_some())
            && self.head().await?.is_none()
        {
            return Err(Error::VolumeNotInStore(self.name.clone()));
        }
        Ok(())
    }

    async fn await_last_save(&self, renter: &Renter, accepts_older: bool) -> Result<Head> {
        let head = self.head().await?.unwrap_or_else(|| Head::empty(&self.name));
        let Some(run) = &head.run else { return Ok(head) };
        let (client, name) = (&renter.client, self.name.clone());
        let cluster: Pubkey = run.cluster.parse().context("the volume's head names no cluster")?;
        let cause = if run.network == hex::encode(client.id()) {
            if !live_among(client, &[cluster]).await?.is_empty() {
                return Err(Error::VolumeInUse { name, cluster });
            }
            let rental = renter.rental(cluster);
            let is_expired = match rental.account().await.map(|account| account.status) {
                Ok(status) if status.started_at == 0 => return Ok(head),
                Ok(status) => status.end.is_some() && client.now().await? >= after(status.ended_at, KEPT_FOR),
                Err(Error::Chain(ClientError::AccountNotFound { .. })) => {
                    match rental.record().await?.started_on {
                        Some(_) => false,
                        None => return Ok(head),
                    }
                }
                Err(error) => return Err(error),
            };
            match rental
                .until_saved_in(self, if accepts_older || is_expired { Duration::ZERO } else { PATIENCE })
                .await
            {
                Ok(_) => return Ok(self.head().await?.unwrap_or(head)),
                Err(error) => (!is_expired).then(|| format!("{:#}", anyhow::Error::from(error))),
            }
        } else {
            Some("that is on another network".into())
        };
        if let Some(cause) = cause.filter(|_| !accepts_older) {
            return Err(Error::VolumeNotFetched { name, cluster, cause });
        }
        // The choice stands, so a node that comes back cannot write over what follows.
        let _alone = self.lock().await?;
        let head = self.head().await?.unwrap_or(head).passed_to(None);
        self.place()?.write_head(&head).await?;
        let cause = format!("that of cluster {cluster} cannot be had");
        renter.emit(Event::VolumeBehind { cause, saved_at: head.saved.map(|saved| saved.at) });
        Ok(head)
    }

    /// Gives it to a cluster that is about to be booked. Harmless to repeat.
    pub(crate) async fn give_to(&self, renter: &Renter, cluster: Pubkey, accepts_older: bool) -> Result<()> {
        let run = Run { network: hex::encode(renter.client.id()), cluster: cluster.to_string() };
        if self.head().await?.is_some_and(|head| head.is_held_by(&run.cluster)) {
            return Ok(());
        }
        let head = self.await_last_save(renter, accepts_older).await?.passed_to(Some(run));
        let (_alone, place) = (self.lock().await?, self.place()?);
        let (objects, _scratch) = self.workspace()?;
        let mut needed = Vec::new();
        if let Some(saved) = &head.saved {
            objects.fetch_save(&*place, saved, u64::MAX).await?;
            needed = objects.objects_of(saved).await?;
        }
        place.write_head(&head).await?;
        // A node that died in a save has left packs behind. Keys that may not list leave them there.
        if let Ok(names) = place.names().await {
            let present = std::collections::HashSet::<&String>::from_iter(&names);
            if let Some((name, _)) = needed.iter().find(|(name, _)| !present.contains(name)) {
                return Err(Error::UnreadableProgress(format!(
                    "the volume at {} lacks its {name}",
                    place.address()
                )));
            }
            place.discard(names, &needed).await.ok();
        }
        Ok(())
    }
}
