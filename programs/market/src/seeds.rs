//! The seeds of this program's addresses. Integers are little-endian.

/// `[TOKEN, mint]`
pub const TOKEN: &[u8] = b"token";
/// `[DESK, mint]`. The vault of all lots of one token, and its own token authority.
pub const DESK: &[u8] = b"desk";
/// `[LOT, mint, kind, subject]`
pub const LOT: &[u8] = b"lot";
/// `[LISTING, device]`
pub const LISTING: &[u8] = b"listing";
/// `[CLUSTER, renter, nonce, start_deadline]`
pub const CLUSTER: &[u8] = b"cluster";
/// `[ESCROW, cluster]`. The escrow is its own token authority.
pub const ESCROW: &[u8] = b"escrow";
/// `[LEASE, device, the listing's count of earlier leases]`
pub const LEASE: &[u8] = b"lease";
