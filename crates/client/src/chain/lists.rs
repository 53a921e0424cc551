//! Listing accounts by kind and key.
//!
//! Many RPC plans refuse `getProgramAccounts`. The indexer and the key's newest transactions then name the
//! addresses. They are only hints: every account is read from the chain, and checked.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use ionet_market::state::{Cluster, Lease, Lot, LotKind, PaymentToken};
use ionet_staking::state::{Device, Position};
use tokio::time::Instant;

use super::accounts::kind;
use super::endpoints::lock;
use super::{Client, Selection, Stored, history};
use crate::api::Api;
use crate::{ClientError, Keyed, Pubkey, Result};

/// After an account's discriminator and version come the keys that it is looked up by.
const FIRST_KEY: usize = 9;
const SECOND_KEY: usize = FIRST_KEY + 32;
/// How long the nodes are not asked again for a list, once they have refused one.
const REFUSAL_REST: Duration = Duration::from_secs(600);
const MOST_REMEMBERED_CLUSTERS: usize = 10_000;
/// How many of a key's newest transactions are searched for what the indexer lacks.
const MOST_RECENT_TRANSACTIONS: usize = 200;
const CONCURRENT_FETCHES: usize = 8;

/// What a client and its clones have learned of where accounts are.
#[derive(Default)]
pub(super) struct Directory {
    /// Without one, the indexer is the one that the network names.
    pub api_url: Option<String>,
    refused_at: Mutex<Option<Instant>>,
    leases: Mutex<HashMap<Pubkey, BTreeSet<Pubkey>>>,
}

impl Directory {
    pub fn with_api(api_url: Option<String>) -> Self {
        Self { api_url, ..Self::default() }
    }

    /// The lease need not exist yet.
    pub fn note_leases(&self, cluster: Pubkey, leases: impl IntoIterator<Item = Pubkey>) {
        let mut known = lock(&self.leases);
        if known.len() >= MOST_REMEMBERED_CLUSTERS {
            known.clear();
        }
        known.entry(cluster).or_default().extend(leases);
    }
}

/// A key that an account must hold at an offset, and the indexer's name for it.
#[derive(Clone, Copy)]
struct Filter {
    offset: usize,
    name: &'static str,
    key: Pubkey,
}

fn by(name: &'static str, offset: usize, key: &Pubkey) -> Option<Filter> {
    Some(Filter { offset, name, key: *key })
}

fn patterns<T: Stored>(filter: &Option<Filter>) -> impl Iterator<Item = (usize, &[u8])> {
    [(0, T::DISCRIMINATOR)]
        .into_iter()
        .chain(filter.iter().map(|filter| (filter.offset, filter.key.as_ref())))
}

impl Client {
    /// Every account of a type, by address.
    pub async fn all<T: Stored>(&self) -> Result<Vec<Keyed<T>>> {
        self.list(None).await
    }

    pub async fn devices_of(&self, owner: &Pubkey) -> Result<Vec<Keyed<Device>>> {
        self.list(by("owner", FIRST_KEY, owner)).await
    }

    pub async fn positions_in(&self, device: &Pubkey) -> Result<Vec<Keyed<Position>>> {
        self.list(by("device", FIRST_KEY, device)).await
    }

    pub async fn positions_of(&self, holder: &Pubkey) -> Result<Vec<Keyed<Position>>> {
        self.list(by("holder", SECOND_KEY, holder)).await
    }

    pub async fn clusters_of(&self, renter: &Pubkey) -> Result<Vec<Keyed<Cluster>>> {
        self.list(by("renter", FIRST_KEY, renter)).await
    }

    pub async fn leases_of(&self, device: &Pubkey) -> Result<Vec<Keyed<Lease>>> {
        self.list(by("device", SECOND_KEY, device)).await
    }

    pub async fn rent_lots(&self, device: &Pubkey) -> Result<Vec<Keyed<Lot>>> {
        let lot = |token: &Keyed<PaymentToken>| self.lot(&token.mint, LotKind::Rent, device);
        let addresses = Vec::from_iter(self.all().await?.iter().map(lot));
        Ok(self.find_many(&addresses).await?.into_iter().flatten().collect())
    }

    /// A cluster counts its leases, so they are listed again only when it has one that this client does not know.
    pub async fn leases_in(&self, cluster: &Pubkey) -> Result<Vec<Keyed<Lease>>> {
        if let Some(leases) = self.known_leases(cluster).await? {
            return Ok(leases);
        }
        match self.list::<Lease>(by("cluster", FIRST_KEY, cluster)).await {
            Ok(leases) => {
                self.directory.note_leases(*cluster, leases.iter().map(|lease| lease.address));
                Ok(leases)
            }
            // A renter must be able to stop and settle with the indexer gone too.
            Err(refusal @ ClientError::ListRefused(_)) => {
                self.directory.note_leases(*cluster, self.touched_with(cluster, 0).await?);
                self.known_leases(cluster).await?.ok_or(refusal)
            }
            Err(error) => Err(error),
        }
    }

    /// It gives None unless they are all of the cluster's.
    async fn known_leases(&self, cluster: &Pubkey) -> Result<Option<Vec<Keyed<Lease>>>> {
        let known = lock(&self.directory.leases).get(cluster).cloned().unwrap_or_default();
        let snapshot = self.snapshot([*cluster].into_iter().chain(known.iter().copied())).await?;
        let found = known.iter().filter_map(|address| snapshot.find::<Lease>(address).ok().flatten());
        let leases: Vec<_> = found.filter(|lease| lease.cluster == *cluster).collect();
        // A cluster closes only after its leases.
        let open = snapshot.find::<Cluster>(cluster)?.map_or(0, |cluster| cluster.status.open_leases);
        Ok((leases.len() >= open as usize).then_some(leases))
    }

    async fn list<T: Stored>(&self, filter: Option<Filter>) -> Result<Vec<Keyed<T>>> {
        let was_refused = lock(&self.directory.refused_at).is_some_and(|at| at.elapsed() < REFUSAL_REST);
        if was_refused && let Some(hinted) = self.list_by_hints(filter).await? {
            return Ok(hinted);
        }
        match self.list_by_node(filter).await {
            Err(ClientError::Rpc(cause)) if was_refused => Err(ClientError::ListRefused(cause)),
            Err(ClientError::Rpc(cause)) => {
                *lock(&self.directory.refused_at) = Some(Instant::now());
                self.list_by_hints(filter).await?.ok_or(ClientError::ListRefused(cause))
            }
            outcome => outcome,
        }
    }

    async fn list_by_node<T: Stored>(&self, filter: Option<Filter>) -> Result<Vec<Keyed<T>>> {
        let patterns = patterns::<T>(&filter).map(|(at, bytes)| (at, bytes.to_vec())).collect();
        let selection = Selection { program: T::program(&self.programs), patterns, part: None };
        let mut found = self.selected(&selection, None).await?;
        found.sort_unstable_by_key(|(address, _)| *address);
        found.iter().map(|(address, account)| self.keyed(*address, account)).collect()
    }

    /// It gives None if no indexer can name such accounts.
    async fn list_by_hints<T: Stored>(&self, filter: Option<Filter>) -> Result<Option<Vec<Keyed<T>>>> {
        let api = Api::new(&match &self.directory.api_url {
            Some(url) => url.clone(),
            None => self.fetch_governance().await?.services.api_url,
        });
        // The slot is read first, so that the addresses are at least as new.
        let Ok(slot) = api.indexed_slot().await else { return Ok(None) };
        let named = api.addresses(self, kind::<T>(), filter.map(|filter| (filter.name, filter.key))).await;
        let Ok(Some(mut addresses)) = named else { return Ok(None) };
        if let Some(filter) = filter {
            addresses.extend(self.touched_with(&filter.key, slot).await?);
        }
        let snapshot = self.snapshot(addresses.iter().copied()).await?;
        let is_wanted = |data: &[u8]| {
            patterns::<T>(&filter)
                .all(|(at, bytes)| data.get(at..).is_some_and(|rest| rest.starts_with(bytes)))
        };
        addresses.retain(|address| snapshot.raw(address).is_some_and(|account| is_wanted(&account.data)));
        Ok(Some(addresses.iter().filter_map(|address| snapshot.find(address).ok().flatten()).collect()))
    }

    /// The accounts that have events in the newest transactions that name `key`, after `slot`.
    async fn touched_with(&self, key: &Pubkey, slot: u64) -> Result<BTreeSet<Pubkey>> {
        let mut recent = self.history_page(key, None, MOST_RECENT_TRANSACTIONS, 0).await?;
        recent.retain(|entry| entry.slot > slot && !entry.failed);
        let fetches = stream::iter(recent).map(|entry| history::fetch(self, entry));
        let transactions: Vec<_> = fetches.buffer_unordered(CONCURRENT_FETCHES).try_collect().await?;
        Ok(transactions.iter().flat_map(|one| &one.events).map(|event| event.stamp().account).collect())
    }
}
