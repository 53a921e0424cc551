//! The hourly round: open the window at a secret moment, and post each hour once it is over.

use anyhow::{Context, Result};
use ionet_client::Signer;
use ionet_client::api::Api;
use ionet_client::economics::hours::hour_start;
use ionet_client::epoch::EpochFile;
use ionet_client::rewards::state::Root;
use ionet_client::staking::state::Network;
use tokio::time::Instant;

use crate::{Oracle, window};

pub(crate) struct Epochs<'a> {
    oracle: &'a Oracle,
    started: Instant,
    /// An hour, and the time at which its window opens. It never leaves this process.
    moment: (u32, i64),
}

impl<'a> Epochs<'a> {
    pub fn new(oracle: &'a Oracle) -> Self {
        Self { oracle, started: Instant::now(), moment: (0, 0) }
    }

    /// Does what is due, and returns the chain's time.
    pub async fn pass(&mut self) -> Result<i64> {
        let Oracle { client, history, timing, .. } = self.oracle;
        let (now, network) = (client.now().await?, client.fetch_network().await?);
        let history_complete_to = history.catch_up(&client.with_commitment(timing.commitment)).await?;
        // A root that cannot be posted must not cost the devices this hour's window too.
        let posted = self.post_oldest(&network, now, history_complete_to).await;
        self.open_window(&network, now).await?;
        posted.map(|()| now)
    }

    async fn open_window(&mut self, network: &Network, now: i64) -> Result<()> {
        let (Oracle { store, timing, .. }, hour) = (self.oracle, network.hour_at(now));
        if self.moment.0 != hour {
            let offset = rand::random_range(0..timing.latest_window);
            self.moment = (hour, hour_start(network.launched_at, hour) + i64::from(offset));
        }
        if hour > 0
            && now >= self.moment.1
            && self.started.elapsed() >= timing.warm_up
            && !store.has_window(hour)
        {
            window::run(self.oracle, network, hour, now).await?;
        }
        Ok(())
    }

    async fn post_oldest(&self, network: &Network, now: i64, history_complete_to: i64) -> Result<()> {
        let Oracle { client, key, history, store, .. } = self.oracle;
        let oldest = store.unposted_hours()?.first().copied();
        let Some(hour) =
            oldest.filter(|&hour| network.hour_end(hour) <= history_complete_to && !network.paused)
        else {
            return Ok(());
        };
        let distributor = client.fetch_distributor().await?;
        let last = distributor.last();
        if hour <= last.hour {
            // It landed just before a restart, or another oracle posted it.
            return store.mark_posted(hour);
        }
        if distributor.pending(now).is_some() {
            return Ok(());
        }

        let (window, previous) = (store.window(hour)?, self.file_of(&last).await?);
        let span = hour_start(network.launched_at, hour)..network.hour_end(hour);
        let mut devices = Vec::new();
        for sighting in window.sightings {
            let backing = history.lock().backing(&sighting.device, span.clone())?;
            devices.push((sighting, backing));
        }
        let file = EpochFile::compute(window.rules, devices, previous.as_ref())?;
        // Saved first: a root whose file is lost would strand every total after it.
        store.save_epoch(&file.encode())?;
        let signature = client.send(&[client.root_post(&[key.pubkey()], file.root())], key, &[]).await?;
        tracing::info!("posted hour {hour} in {signature}");
        history.lock().forget_before(span.start);
        store.mark_posted(hour)
    }

    /// The file behind a root, from the store or else from the network's indexer.
    async fn file_of(&self, root: &Root) -> Result<Option<EpochFile>> {
        let Oracle { client, store, .. } = self.oracle;
        if root.hour == 0 {
            return Ok(None);
        }
        if let Some(file) = store.epoch(&root.file_hash) {
            return Ok(Some(file));
        }
        let api = Api::new(&client.fetch_governance().await?.services.api_url);
        let missing = || {
            format!(
                "hour {}'s totals are needed; restore {}",
                root.hour,
                store.epoch_path(&root.file_hash).display()
            )
        };
        let (file, bytes) = api.epoch_file(&root.file_hash).await.with_context(missing)?;
        store.save_epoch(&bytes)?;
        Ok(Some(file))
    }
}
