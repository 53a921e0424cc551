use ionet_client::api::{Page, Reliability};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::EpochLine;

/// `available` means that it can be reserved now. The others name the first reason that it cannot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeviceState {
    Closed,
    Rented,
    Retired,
    Understaked,
    Unlisted,
    Unproven,
    Paused,
    Available,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Device {
    pub address: String,
    pub name: String,
    pub owner: String,
    pub worker: String,
    /// As the owner claims it. Only `latest` says whether that was proven.
    pub class: String,
    /// `gpu` or `cpu`.
    pub kind: String,
    pub processors: u8,
    /// As the owner claims them. `link` is `low`, `medium`, `high` or `ultra`.
    pub country: String,
    pub city: String,
    pub link: String,
    pub state: DeviceState,
    pub registered_at: i64,
    pub retired_at: Option<i64>,
    pub stake: Stake,
    /// Dollars a processor-hour, if it has a listing.
    pub price: Option<String>,
    pub available_until: Option<i64>,
    /// The lease that occupies it.
    pub lease: Option<String>,
    /// Its line in the last posted hour that has one.
    pub latest: Option<EpochLine>,
    pub reliability: Reliability,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Stake {
    /// The owner's active stake, and the least that it must be.
    pub owner: String,
    pub required: String,
    /// All in the vault, of which `active` earns and `cooling` is leaving.
    pub total: String,
    pub active: String,
    pub cooling: String,
    pub stakers_share_bps: u16,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DeviceDetail {
    pub device: Device,
    /// Its line in the last hour that proved it, with the rates measured.
    pub last_proof: Option<EpochLine>,
    /// Its last 24 lines, newest first.
    pub hours: Vec<EpochLine>,
    pub positions: Page<Position>,
    /// Newest first.
    pub slashes: Vec<Slash>,
}

/// One holder's stake behind one device, at its present value.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Position {
    pub device: String,
    pub device_name: String,
    pub holder: String,
    pub active: String,
    pub cooling: String,
    /// When the cooling stake can be withdrawn.
    pub free_at: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SlashState {
    Open,
    Dismissed,
    Executed,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Slash {
    pub state: SlashState,
    pub amount: String,
    pub burned: Option<String>,
    pub evidence_hash: String,
    pub opened_at: i64,
    pub appeal_ends_at: i64,
    pub ended_at: Option<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Wallet {
    pub address: String,
    /// The newest matured hour whose file is indexed, which `lifetime` and `claimable` are from.
    pub hour: Option<u32>,
    pub lifetime: String,
    pub claimed: String,
    pub claimable: String,
    /// What a claim needs, if the wallet has ever earned.
    pub proof: Option<ionet_client::epoch::RewardProof>,
    /// The token account that claims pay, once the wallet has one on record.
    pub destination: Option<String>,
    pub positions: Page<Position>,
}
