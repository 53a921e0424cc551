//! Parsers for the values that people type.

use std::time::UNIX_EPOCH;

use ionet_economics::{Bps, IO_DECIMALS, MicroUsd, decimal};
use ionet_staking::state::LinkTier;
use ionet_support::number;

use crate::Pubkey;
pub use crate::countries::country;

pub const SOL_DECIMALS: u8 = 9;

/// The slowest first.
pub const LINK_TIERS: [(&str, LinkTier); 4] = [
    ("low", LinkTier::Low),
    ("medium", LinkTier::Medium),
    ("high", LinkTier::High),
    ("ultra", LinkTier::Ultra),
];

pub fn link(text: &str) -> Result<LinkTier, String> {
    let tier = LINK_TIERS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    tier.map(|(_, tier)| *tier).ok_or_else(|| format!("`{text}` is not low, medium, high or ultra"))
}

pub fn amount(text: &str, decimals: u8) -> Result<u64, String> {
    decimal::parse(text, decimals).map_err(|error| error.to_string())
}

pub fn io(text: &str) -> Result<u64, String> {
    amount(text, IO_DECIMALS)
}

pub fn sol(text: &str) -> Result<u64, String> {
    amount(text, SOL_DECIMALS)
}

pub fn usdc(text: &str) -> Result<u64, String> {
    amount(text, crate::genesis::USDC_DECIMALS)
}

/// In millionths of a dollar.
pub fn dollars(text: &str) -> Result<u64, String> {
    amount(text.trim().trim_start_matches('$'), MicroUsd::DECIMALS)
}

/// In basis points.
pub fn percent(text: &str) -> Result<u16, String> {
    let bps = u16::try_from(amount(text.trim().trim_end_matches('%'), 2)?).ok();
    bps.filter(|&bps| Bps(bps) <= Bps::WHOLE).ok_or_else(|| format!("`{text}` is more than 100%"))
}

/// In whole GB of 10⁹ bytes, rounded down. A bare number is in GB.
pub fn gigabytes(text: &str) -> Result<u32, String> {
    let unit = if text.ends_with(|last: char| last.is_ascii_digit()) { "GB" } else { "" };
    number::require_unambiguous(text)?;
    let size = number::size(&format!("{text}{unit}")).ok();
    size.and_then(|size| u32::try_from(size.as_u64() / bytesize::GB).ok())
        .ok_or_else(|| format!("`{text}` is not a size like 64, 512GB or 2TB"))
}

/// In seconds.
pub fn duration(text: &str) -> Result<u32, String> {
    let duration = humantime::parse_duration(text)
        .map_err(|_| format!("`{text}` is not a duration like 90m, 2h or 14d"))?;
    u32::try_from(duration.as_secs()).map_err(|_| format!("`{text}` is too long"))
}

/// The Unix time at which a day begins in UTC.
pub fn date(text: &str) -> Result<i64, String> {
    let start = humantime::parse_rfc3339(&format!("{}T00:00:00Z", text.trim())).ok();
    start
        .and_then(|start| start.duration_since(UNIX_EPOCH).ok()?.as_secs().try_into().ok())
        .ok_or_else(|| format!("`{text}` is not a date like 2027-01-31"))
}

pub fn address(text: &str) -> Result<Pubkey, String> {
    text.trim().parse().map_err(|_| format!("`{text}` is not a base58 address"))
}

pub fn hash(text: &str) -> Result<[u8; 32], String> {
    hex::FromHex::from_hex(text.trim().trim_start_matches("0x"))
        .map_err(|_| format!("`{text}` is not 64 hex digits"))
}
