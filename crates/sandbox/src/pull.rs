//! Fetching a renter's image.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use backon::{ExponentialBuilder, Retryable};
use bollard::query_parameters::{CreateImageOptions, TagImageOptions};
use futures_util::TryStreamExt;

use crate::api::{found, plainly};
use crate::disk;
use crate::engine::{Engine, Kind};
use crate::reference::Reference;
use crate::registry::Passing;
use crate::relay::Relay;

const REPORT_INTERVAL: Duration = Duration::from_millis(50);
const FIRST_RETRY: Duration = Duration::from_millis(500);

impl Engine {
    /// Asks the registry even for an image that is stored, so that only those who may pull an image
    /// can run it. `progress` gets the bytes done, and those of all layers known so far.
    pub async fn pull(
        &self,
        image: &str,
        login: Option<(&str, &str)>,
        progress: impl Fn(u64, u64) + Send + Sync,
    ) -> Result<()> {
        let reference = Reference::parse(image)?;
        if reference.is_imported() {
            return self.stored_image(image).await.map(drop);
        }
        let pull = || async {
            let relay = Relay::start(self, image, login).await?;
            self.make_room(&reference).await;
            let is_hosts_own = self.is_hosts_own(&reference).await?;
            tokio::select! {
                fetched = self.fetch(&reference, &relay, &progress) => fetched?,
                full = self.disk_fills() => full?,
            }
            if is_hosts_own { Ok(()) } else { self.remember(&reference, login.is_some()).await }
        };
        // The layers that have arrived are kept, and not every engine tries again by itself.
        let pulled = pull
            .retry(ExponentialBuilder::new().with_min_delay(FIRST_RETRY))
            .when(|error| error.is::<Passing>());
        pulled.await.with_context(|| format!("cannot pull {image}"))
    }

    /// The variables that the image sets, as `NAME=value`.
    pub async fn image_variables(&self, image: &str) -> Result<Vec<String>> {
        let stored = self
            .0
            .api
            .docker
            .inspect_image(&Reference::parse(image)?.stored_name())
            .await
            .map_err(plainly)?;
        Ok(stored.config.and_then(|config| config.env).unwrap_or_default())
    }

    /// The image's full name, and its id.
    pub(crate) async fn stored_image(&self, image: &str) -> Result<(String, String)> {
        let name = Reference::parse(image)?.stored_name();
        let stored = found(self.0.api.docker.inspect_image(&name).await)?;
        // Podman fills in a variable that has no value from its own environment.
        let mut variables = stored.iter().filter_map(|stored| stored.config.as_ref()?.env.as_ref()).flatten();
        ensure!(variables.all(|variable| variable.contains('=')), "{image} has a variable with no value");
        let id = stored
            .and_then(|stored| stored.id)
            .with_context(|| format!("this host does not have {image}"))?;
        Ok((name, id))
    }

    async fn fetch(&self, reference: &Reference, relay: &Relay, progress: impl Fn(u64, u64)) -> Result<()> {
        let (api, relayed) = (&self.0.api, relay.image());
        let pull = async {
            if self.0.kind != Kind::Docker {
                return api.pull_without_tls(relayed).await;
            }
            let options = CreateImageOptions { from_image: Some(relayed.into()), ..Default::default() };
            let reports = api.patient.create_image(Some(options), None, None);
            reports.try_for_each(async |_| Ok(())).await.map_err(plainly)
        };
        let report = async {
            loop {
                if let (done, total @ 1..) = relay.progress() {
                    progress(done, total);
                }
                tokio::time::sleep(REPORT_INTERVAL).await;
            }
        };
        tokio::select! {
            // The engine's words would be about the relay.
            pulled = pull => pulled.map_err(|error| relay.take_failure().unwrap_or_else(|| Passing(format!("{error:#}")).into()))?,
            never = report => never,
        }
        let stored = found(api.docker.inspect_image(relayed).await)?.context("the engine gave up")?;
        let name = reference.stored_name();
        let (repository, tag) = name.rsplit_once(':').context("the image has no tag")?;
        let options = TagImageOptions { repo: Some(repository.into()), tag: Some(tag.into()) };
        api.docker.tag_image(relayed, Some(options)).await.map_err(plainly)?;
        self.remove_name(relayed).await?;
        // Nothing is downloaded of an image whose layers are all stored.
        let total = Some(relay.progress().1).filter(|&total| total > 0);
        let total = total.unwrap_or(stored.size.unwrap_or(0).unsigned_abs());
        progress(total, total);
        Ok(())
    }

    async fn disk_fills(&self) -> Result<()> {
        while !disk::space(&self.0.store)?.is_nearly_full() {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        bail!("the host's disk has no room for it")
    }
}
