//! The explorer's replies. Those that the SDK reads are in `ionet_client::api`.
//!
//! Amounts are decimal strings in whole tokens, prices are in dollars, and times are Unix seconds.

mod devices;
mod epochs;
mod events;
mod network;
mod rentals;
mod status;
mod totals;

pub use devices::*;
pub use epochs::*;
pub use events::*;
use ionet_client::economics::{IO_DECIMALS, MicroUsd, decimal};
use ionet_client::staking::state::{LinkTier, Place, ProcessorKind};
pub use network::*;
pub use rentals::*;
pub use status::*;
pub use totals::*;

pub(crate) fn io(amount: u64) -> String {
    decimal::format(amount, IO_DECIMALS)
}

pub(crate) fn dollars(amount: u64) -> String {
    decimal::format(amount, MicroUsd::DECIMALS)
}

/// The programs store 0 for a time that has not come.
pub(crate) fn moment(time: i64) -> Option<i64> {
    (time != 0).then_some(time)
}

pub(crate) fn kind_name(kind: ProcessorKind) -> &'static str {
    match kind {
        ProcessorKind::Gpu => "gpu",
        ProcessorKind::Cpu => "cpu",
    }
}

pub(crate) fn link_name(link: LinkTier) -> &'static str {
    match link {
        LinkTier::Low => "low",
        LinkTier::Medium => "medium",
        LinkTier::High => "high",
        LinkTier::Ultra => "ultra",
    }
}

pub(crate) fn country_code(place: &Place) -> String {
    String::from_utf8_lossy(&place.country).into()
}
