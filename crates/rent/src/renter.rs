//! Who rents, on which network, and where their progress is kept.

use std::sync::Arc;
use std::time::Duration;

use ionet_client::api::Api;
use ionet_client::{Client, Keypair, Pubkey};
use ionet_egress::Egress;
use ionet_tunnel::Tunnel;
use tokio::sync::{OnceCell, watch};

use crate::event::Listener;
use crate::{Error, Event, ProgressStore, Rental, Result};

pub struct Settings {
    /// The indexer's. By default, the one that the network names.
    pub api_url: Option<String>,
    /// How long a node may fail to serve before its meter is stopped.
    pub patience: Duration,
    /// Where the stores and hubs that a job names may be.
    pub egress: Egress,
    /// Whether it is a service. That forwards no ports, and waits for the node of a rental that has ended.
    pub is_service: bool,
    pub(crate) store: Arc<dyn ProgressStore>,
    pub(crate) listener: Listener,
}

impl Settings {
    pub fn new(store: impl ProgressStore + 'static) -> Self {
        let patience = Duration::from_mins(5);
        Self {
            api_url: None,
            patience,
            egress: Egress::default(),
            is_service: false,
            store: Arc::new(store),
            listener: Listener::none(),
        }
    }

    pub fn on_event(self, listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { listener: Listener::new(listener), ..self }
    }
}

/// Its clones share one tunnel.
#[derive(Clone)]
pub struct Renter {
    pub client: Client,
    /// The renter's, or for a booked cluster its delegate's.
    pub(crate) key: Arc<Keypair>,
    pub(crate) store: Arc<dyn ProgressStore>,
    pub(crate) listener: Listener,
    pub(crate) patience: Duration,
    pub(crate) egress: Egress,
    pub(crate) is_service: bool,
    api: Option<Api>,
    gateway_url: String,
    tunnel: Arc<OnceCell<Tunnel>>,
}

impl Renter {
    pub async fn new(client: Client, key: Keypair, settings: Settings) -> Result<Self> {
        let Settings { api_url, patience, egress, is_service, store, listener } = settings;
        let services = client.fetch_governance().await?.services;
        let api_url = api_url.unwrap_or(services.api_url);
        Ok(Self {
            client,
            key: key.into(),
            store,
            listener,
            patience,
            egress,
            is_service,
            api: (!api_url.is_empty()).then(|| Api::new(&api_url)),
            gateway_url: services.gateway_url,
            tunnel: Arc::default(),
        })
    }

    /// The same wallet and tunnel, for another job or customer.
    pub fn with_progress(
        &self,
        store: Arc<dyn ProgressStore>,
        listener: impl Fn(Event) + Send + Sync + 'static,
    ) -> Self {
        Self { store, listener: Listener::new(listener), ..self.clone() }
    }

    /// No more of a log is read while `is_full` holds.
    pub fn pausing_logs(mut self, is_full: watch::Receiver<bool>) -> Self {
        self.listener.is_full = Some(is_full);
        self
    }

    pub fn rental(&self, cluster: Pubkey) -> Rental {
        Rental { renter: self.clone(), cluster }
    }

    pub fn api(&self) -> Result<&Api> {
        self.api.as_ref().ok_or(Error::NoIndexer)
    }

    pub fn gateway_url(&self) -> &str {
        &self.gateway_url
    }

    /// It has a throwaway key, and goes through the network's relay.
    pub(crate) async fn tunnel(&self) -> Result<&Tunnel> {
        if self.gateway_url.is_empty() {
            return Err(Error::NoGateway);
        }
        let open = || async { Tunnel::open(&Keypair::new(), &self.gateway_url).await };
        Ok(self.tunnel.get_or_try_init(open).await?)
    }

    /// A question that times out hangs up on whatever else its tunnel has open to that node.
    pub(crate) fn with_own_tunnel(&self) -> Self {
        Self { tunnel: Arc::default(), ..self.clone() }
    }

    pub(crate) fn emit(&self, event: Event) {
        self.listener.emit(event);
    }
}
