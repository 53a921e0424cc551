use anchor_lang::prelude::*;

/// A holder's shares in a device's two pools.
#[derive(AnchorSerialize, AnchorDeserialize, InitSpace, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Holding {
    pub shares: u128,
    pub cooling_shares: u128,
    /// When the cooling shares can be withdrawn.
    pub free_at: i64,
}

impl Holding {
    pub fn is_empty(&self) -> bool {
        self.shares == 0 && self.cooling_shares == 0
    }
}

/// One holder's stake behind one device. The owner has one like anyone else.
#[account]
#[derive(InitSpace, Debug)]
pub struct Position {
    pub version: u8,
    pub device: Pubkey,
    pub holder: Pubkey,
    pub rent_payer: Pubkey,
    pub holding: Holding,
    pub reserved: [u8; 32],
}
