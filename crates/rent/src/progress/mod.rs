//! What a renter remembers of its jobs, since neither the chain nor a node can say.

mod folder;
mod names;

use std::path::PathBuf;

use async_trait::async_trait;
use borsh::{BorshDeserialize, BorshSerialize};
pub use folder::FolderStore;
use ionet_client::{Booking, Pubkey};
use ionet_store::volume::Place;
pub(crate) use names::live_among;
pub use names::resolve;
use serde::{Deserialize, Serialize};

use crate::{Allowance, Error, Result};

/// It ends when it is dropped, or when its process dies.
pub type Claim = Box<dyn Send + Sync>;

/// Where a renter's progress is kept. A write has to outlast a crash once it has returned.
#[async_trait]
pub trait ProgressStore: Send + Sync {
    /// None while someone else holds the claim to that booking.
    async fn claim(&self, request_key: &str) -> Result<Option<Claim>>;
    /// A booking's bytes are kept from before it is sent until it has started or failed. They hold secrets.
    async fn booking(&self, request_key: &str) -> Result<Option<Vec<u8>>>;
    async fn save_booking(&self, request_key: &str, bytes: &[u8]) -> Result<()>;
    async fn remove_booking(&self, request_key: &str) -> Result<()>;

    /// It comes before anything else is kept or sent of a booking, and may refuse it with [`Error::NotFunded`].
    async fn approve(&self, _booking: &Booking, _allowance: Allowance) -> Result<()> {
        Ok(())
    }

    /// None for a job that was started elsewhere.
    async fn rental(&self, cluster: &Pubkey) -> Result<Option<RentalRecord>>;
    /// All that can be read, whether or not they are still open.
    async fn rentals(&self) -> Result<Vec<(Pubkey, RentalRecord)>>;
    async fn save_rental(&self, cluster: &Pubkey, record: &RentalRecord) -> Result<()>;
    async fn remove_rental(&self, cluster: &Pubkey) -> Result<()>;

    /// A folder on a disk, for archives on their way to a node.
    fn scratch_folder(&self) -> PathBuf;
    /// A folder on a disk, for the volumes of jobs that have no store.
    fn volumes_folder(&self) -> PathBuf {
        self.scratch_folder().join("volumes")
    }
    /// Where such a volume is kept instead, given the name of its folder.
    fn volume_place(&self, _folder: &str) -> Option<Box<dyn Place>> {
        None
    }
    /// What it keeps on this machine, which is never sent as a job's input.
    fn private_paths(&self) -> Vec<PathBuf>;
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RentalRecord {
    pub name: Option<String>,
    /// Microseconds since 1970 by this machine's clock. It orders the rentals of one name.
    #[serde(default)]
    pub booked_at_micros: i64,
    /// The id of the network, in hex, since one folder can serve several.
    pub network: Option<String>,
    /// The ports to forward while the job is followed.
    pub forwards: Vec<u16>,
    pub endpoints: Vec<PublicPort>,
    /// Set if the job's file gave none.
    pub ray_token: Option<String>,
    /// It is the same for every run of one job.
    pub fingerprint: Option<String>,
    /// The most hours that the rental can have before the host's key to the store expires.
    pub store_hours: Option<u32>,
    #[serde(default)]
    pub has_volume: bool,
    /// The job's first device, once it runs. An RPC node may forget the rental before all that it left is fetched.
    pub started_on: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
pub struct PublicPort {
    pub port: u16,
    pub url: String,
    pub api_key: String,
}

impl RentalRecord {
    /// The key is part of the job, which cannot change once it is booked.
    pub fn require_store_for(&self, hours: u32) -> Result<()> {
        match self.store_hours {
            Some(most) if hours > most => Err(Error::StoreKeyTooShort { hours: most }),
            _ => Ok(()),
        }
    }
}
