//! The seeds of this program's addresses.

/// `[NETWORK]`
pub const NETWORK: &[u8] = b"network";
/// `[GOVERNANCE]`
pub const GOVERNANCE: &[u8] = b"governance";
/// `[CLASS, name]`
pub const CLASS: &[u8] = b"class";
/// `[DEVICE, owner, seed_time, name]`
pub const DEVICE: &[u8] = b"device";
/// `[VAULT, device]`. The vault is its own token authority.
pub const VAULT: &[u8] = b"vault";
/// `[POSITION, device, holder]`
pub const POSITION: &[u8] = b"position";

/// A name as a seed. Too long a seed would abort before the name's own check could say why.
pub fn name(text: &str) -> &[u8] {
    &text.as_bytes()[..text.len().min(crate::state::MAX_NAME_BYTES)]
}
