use ionet_client::api::Page;
use ionet_client::market::state;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// `closed` means that it has ended, everyone is paid, and its account is gone from the chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RentalState {
    Starting,
    Running,
    Ended,
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum EndReason {
    Stopped,
    Expired,
    HostLost,
    Finished,
    Replaced,
    Declined,
    Unready,
    NotStarted,
}

impl From<state::EndReason> for EndReason {
    fn from(reason: state::EndReason) -> Self {
        match reason {
            state::EndReason::Stopped => Self::Stopped,
            state::EndReason::Expired => Self::Expired,
            state::EndReason::HostLost => Self::HostLost,
            state::EndReason::Finished => Self::Finished,
            state::EndReason::Replaced => Self::Replaced,
            state::EndReason::Declined => Self::Declined,
            state::EndReason::Unready => Self::Unready,
            state::EndReason::NotStarted => Self::NotStarted,
        }
    }
}

/// Amounts are in its token, as of its last settlement. Once it closes, paid + fees + refund = deposit.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Cluster {
    pub address: String,
    pub renter: String,
    pub payer: String,
    pub delegate: Option<String>,
    pub mint: String,
    pub symbol: String,
    pub state: RentalState,
    pub end_reason: Option<EndReason>,
    /// The nodes ordered, and the leases that occupy a device now.
    pub nodes: u16,
    pub active_nodes: u16,
    /// The hours funded, extensions included.
    pub hours: u32,
    /// The most dollars that an hour of all nodes may cost.
    pub hourly_budget: String,
    pub opened_at: i64,
    pub started_at: Option<i64>,
    pub expires_at: Option<i64>,
    pub ended_at: Option<i64>,
    pub closed_at: Option<i64>,
    pub deposit: String,
    /// What suppliers and stakers have earned, and how much of it has left the escrow.
    pub earned: String,
    pub paid: String,
    pub fees: String,
    pub refund: String,
    pub in_escrow: String,
    pub spec_hash: String,
    /// The transaction that opened it.
    pub signature: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ClusterDetail {
    pub cluster: Cluster,
    /// Oldest first.
    pub leases: Page<Lease>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Lease {
    pub address: String,
    pub device: String,
    pub device_name: String,
    pub payee: String,
    pub state: RentalState,
    pub end_reason: Option<EndReason>,
    /// The worker's own words, if it declined.
    pub decline_text: Option<String>,
    /// The job's, if it finished.
    pub exit_status: Option<i32>,
    pub processors: u8,
    /// Dollars an hour for the whole device, after the discount.
    pub hourly: String,
    pub discount_bps: u16,
    pub reserved_at: i64,
    pub ready_at: Option<i64>,
    /// How far its checkpoints reach.
    pub metered_to: Option<i64>,
    pub ended_at: Option<i64>,
    pub served_seconds: u32,
    pub inferences: u64,
    /// In the cluster's token, before fees, as of its last settlement.
    pub cost: String,
}

/// Where the $IO paid for a lot goes: burned, to a supplier, or into a device's pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum LotKind {
    Fees,
    Earnings,
    Rent,
}

/// Tokens that wait at the conversion desk.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Lot {
    pub address: String,
    pub kind: LotKind,
    pub mint: String,
    pub symbol: String,
    pub amount: String,
    /// The supplier's wallet for earnings, and the device for rent.
    pub subject: Option<String>,
    pub waiting_since: i64,
    pub discount_bps: u16,
}

/// The Merkle root of the receipts that one checkpoint carried.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct InferenceBatch {
    pub cluster: String,
    pub lease: String,
    pub device: String,
    pub root: String,
    /// As the worker reports it.
    pub count: u32,
    pub anchored_at: i64,
    pub signature: String,
}
