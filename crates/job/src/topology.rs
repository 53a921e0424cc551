//! What makes a job a cluster's, and the names that its nodes have.

use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};

/// Every node talks to every other, so the work grows with the square of this.
pub const MAX_NODES: u16 = 64;
pub const INTERFACE: &str = "mesh0";
pub const NETWORK: &str = "10.77.0.0/24";
pub const PREFIX_LENGTH: u8 = 24;
/// Set in every node's container, to its name.
pub const NODE_VARIABLE: &str = "IONET_NODE";
pub const RAY_TOKEN_VARIABLE: &str = "RAY_AUTH_TOKEN";
pub const RAY_DASHBOARD_PORT: u16 = 8265;
pub const RAY_CLIENT_PORT: u16 = 10001;

/// A node's place in its cluster, from 0. A replacement takes it over, and with it the name and the address.
pub type Slot = u8;

pub fn node_name(slot: Slot) -> String {
    format!("node-{slot}")
}

pub fn node_address(slot: Slot) -> Ipv4Addr {
    Ipv4Addr::new(10, 77, 0, slot.saturating_add(1))
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Topology {
    pub ray: bool,
    /// The filter that a replacement must match.
    pub machine: String,
    pub heal: Heal,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<SavedState>,
    /// Of the input files' archive, since a replacement may get it from another node.
    #[serde(with = "hex")]
    pub inputs_sha256: [u8; 32],
    pub inputs_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Heal {
    /// A node that nobody has heard for this long is dead.
    pub after_seconds: u32,
    /// How long a replacement is looked for.
    pub within_seconds: u32,
    pub otherwise: Otherwise,
}

impl Default for Heal {
    fn default() -> Self {
        Self { after_seconds: 20, within_seconds: 600, otherwise: Otherwise::Stop }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Otherwise {
    Stop,
    Shrink,
}

/// A folder of the head's that is copied to the store, and put back before a restart.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedState {
    pub path: String,
    pub every_seconds: u32,
    /// With this, it belongs to the job's name, and the next run of that name begins with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub named: Option<NamedState>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamedState {
    /// Under the store's prefix.
    pub folder: String,
    /// The chain's time at the booking. No run writes over a later one's state.
    pub booked_at: u32,
}

/// What a host says of itself to anyone, before it is booked into a cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Readiness {
    pub can_mesh: bool,
    pub reach: Reach,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    /// It has a public address.
    Open,
    RelayOnly,
    /// It is behind NAT, or on a private network.
    #[serde(other)]
    Private,
}
