//! The seeds of this program's addresses.

/// `[DISTRIBUTOR]`
pub const DISTRIBUTOR: &[u8] = b"distributor";
/// `[VAULT]`. The vault is its own token authority.
pub const VAULT: &[u8] = b"vault";
/// `[CLAIMANT, wallet]`
pub const CLAIMANT: &[u8] = b"claimant";
