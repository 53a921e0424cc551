use anchor_lang::prelude::*;
use ionet_staking::state::Stamp;

use crate::state::Claimant;

/// This event and the next two are stamped by the distributor.
#[event]
#[derive(Clone, Debug)]
pub struct DistributorCreated {
    pub stamp: Stamp,
    pub vault: Pubkey,
}

#[event]
#[derive(Clone, Debug)]
pub struct RootPosted {
    pub stamp: Stamp,
    pub hour: u32,
    pub rewards_root: [u8; 32],
    pub attestation_root: [u8; 32],
    pub file_hash: [u8; 32],
    pub amount: u64,
    pub awarded: u64,
    pub matures_at: i64,
    pub signers: Vec<Pubkey>,
}

#[event]
#[derive(Clone, Debug)]
pub struct RootVetoed {
    pub stamp: Stamp,
    pub hour: u32,
    pub file_hash: [u8; 32],
}

/// This event and the next are stamped by the claimant.
#[event]
#[derive(Clone, Debug)]
pub struct PayoutChanged {
    pub stamp: Stamp,
    pub wallet: Pubkey,
    pub destination: Pubkey,
}

impl PayoutChanged {
    pub fn record(claimant: &mut Account<Claimant>, now: i64) -> Self {
        let stamp = Stamp::next(claimant.key(), &mut claimant.sequence, now);
        Self { stamp, wallet: claimant.wallet, destination: claimant.destination }
    }
}

#[event]
#[derive(Clone, Debug)]
pub struct RewardClaimed {
    pub stamp: Stamp,
    pub wallet: Pubkey,
    pub amount: u64,
    /// The wallet's total after this claim.
    pub claimed: u64,
}
