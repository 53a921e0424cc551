//! A chain, reached only by Solana JSON-RPC.

mod accounts;
mod base58;
mod booking;
mod endpoints;
mod extension;
pub mod history;
mod holdings;
mod incoming;
mod inference;
mod landing;
mod lists;
pub mod loader;
mod memo;
mod news;
mod payout;
mod priority;
mod scan;
mod sender;
mod snapshot;
mod stakers;
mod transaction;

use std::ops::Deref;
use std::sync::Arc;

pub use accounts::Stored;
pub use booking::{Booking, Offering, Request};
pub use endpoints::{Endpoint, EndpointStats, Endpoints, Written};
pub use extension::{Renewal, affordable_time};
pub use holdings::Holding;
pub use memo::{Block, Memo};
pub use news::{News, ReadAt, Topic};
pub use scan::{Listed, Reading, Selection};
pub use sender::{Envelope, batches};
use serde_json::Value;
pub use snapshot::Snapshot;
use solana_commitment_config::CommitmentConfig;
use solana_rpc_client::nonblocking::rpc_client::RpcClient;
use solana_rpc_client::rpc_client::RpcClientConfig;
use solana_rpc_client_api::client_error::Result as RpcResult;
use solana_rpc_client_api::request::RpcRequest;
pub use transaction::Transaction;

use crate::{ClientError, Deployment, ProgramIds, Pubkey, Result};

/// How settled what a client reads must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commitment {
    Confirmed,
    Finalized,
}

impl Commitment {
    fn config(self) -> CommitmentConfig {
        match self {
            Self::Confirmed => CommitmentConfig::confirmed(),
            Self::Finalized => CommitmentConfig::finalized(),
        }
    }
}

/// Cheap to clone. It dereferences to its [`Deployment`], for addresses and instructions.
#[derive(Clone)]
pub struct Client {
    rpc: Arc<RpcClient>,
    /// What `rpc` sends through.
    endpoints: Endpoints,
    commitment: Commitment,
    deployment: Deployment,
    bids_for_priority: bool,
    directory: Arc<lists::Directory>,
}

impl Deref for Client {
    type Target = Deployment;

    fn deref(&self) -> &Deployment {
        &self.deployment
    }
}

impl Client {
    /// A client that reads at `confirmed`, for a deployment that need not exist yet.
    pub fn new(url: &str, deployment: Deployment) -> Self {
        Self::over(Endpoints::unchecked([Endpoint::new(url)]), deployment)
    }

    /// Reads the network's $IO mint from the chain.
    pub async fn connect(url: &str, programs: ProgramIds) -> Result<Self> {
        Self::new(url, Deployment { programs, io_mint: Pubkey::default() }).with_mint_from_chain().await
    }

    /// As [`Self::connect`], through several nodes or at a stated rate.
    pub async fn connect_over(endpoints: Endpoints, programs: ProgramIds) -> Result<Self> {
        Self::over(endpoints, Deployment { programs, io_mint: Pubkey::default() })
            .with_mint_from_chain()
            .await
    }

    /// As [`Self::new`], through several nodes or at a stated rate.
    pub fn over(endpoints: Endpoints, deployment: Deployment) -> Self {
        let config = RpcClientConfig::with_commitment(CommitmentConfig::confirmed());
        let rpc = Arc::new(RpcClient::new_sender(endpoints.clone(), config));
        Self {
            rpc,
            endpoints,
            commitment: Commitment::Confirmed,
            deployment,
            bids_for_priority: true,
            directory: Arc::default(),
        }
    }

    async fn with_mint_from_chain(mut self) -> Result<Self> {
        self.deployment.io_mint = self.fetch_network().await?.io_mint;
        Ok(self)
    }

    pub fn endpoints(&self) -> Endpoints {
        self.endpoints.clone()
    }

    pub fn with_endpoints(&self, endpoints: Endpoints) -> Self {
        Self::over(endpoints, self.deployment).with_commitment(self.commitment)
    }

    pub fn commitment(&self) -> Commitment {
        self.commitment
    }

    pub fn with_commitment(&self, commitment: Commitment) -> Self {
        Self { commitment, ..self.clone() }
    }

    /// For a chain where nobody competes for a block. It then asks for no recent fees, and pays none.
    pub fn without_priority_fees(self) -> Self {
        Self { bids_for_priority: false, ..self }
    }

    /// Names the indexer to ask when the nodes list no accounts, in place of the network's own.
    pub fn with_api_url(self, url: Option<String>) -> Self {
        Self { directory: Arc::new(lists::Directory::with_api(url)), ..self }
    }

    /// Whether the node is Surfpool, as the local network's is, and no validator of a real cluster.
    pub async fn is_surfpool(&self) -> Result<bool> {
        let version = self.rpc.send::<Value>(RpcRequest::GetVersion, Value::Null).await;
        Ok(self.checked(version)?["surfnet-version"].is_string())
    }

    /// For calls that this SDK does not wrap.
    pub fn rpc(&self) -> &RpcClient {
        &self.rpc
    }

    /// Gives the result of a call on [`Self::rpc`] this SDK's errors.
    pub fn checked<T>(&self, result: RpcResult<T>) -> Result<T> {
        result.map_err(ClientError::from_rpc)
    }
}
