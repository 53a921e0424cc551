use anchor_lang::prelude::*;
use ionet_economics::hours;

use super::Params;
use crate::error::StakingError;

/// So many signatures still leave room for a root in one transaction.
pub const MAX_ORACLES: usize = 7;

/// What governance can change, after the delay.
#[derive(AnchorSerialize, AnchorDeserialize, InitSpace, Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub params: Params,
    /// Dismisses slash cases on appeal.
    pub arbiter: Pubkey,
    /// Vetoes pending roots, and may pause.
    pub guardian: Pubkey,
    /// The wallet that receives the fees that are not burned.
    pub treasury: Pubkey,
    pub threshold: u8,
    #[max_len(MAX_ORACLES)]
    pub oracles: Vec<Pubkey>,
}

impl Settings {
    pub fn check(&self) -> Result<()> {
        if let Some(name) = self.params.out_of_bounds() {
            return Err(error!(StakingError::OutOfBounds).with_account_name(name));
        }
        let (count, threshold) = (self.oracles.len(), usize::from(self.threshold));
        let distinct = self.oracles.iter().enumerate().all(|(at, key)| !self.oracles[..at].contains(key));
        // A majority, so that two quorums cannot sign different things without sharing a member.
        let majority = threshold * 2 > count && threshold <= count;
        require!(count <= MAX_ORACLES && distinct && majority, StakingError::InvalidOracleSet);
        Ok(())
    }
}

/// The rules in force. There is one, and only governance writes it.
#[account]
#[derive(InitSpace, Debug)]
pub struct Network {
    pub version: u8,
    pub io_mint: Pubkey,
    /// The start of hour 1, or 0 before the launch.
    pub launched_at: i64,
    pub paused: bool,
    pub reserved: [u8; 128],
    pub settings: Settings,
}

impl Network {
    pub fn params(&self) -> &Params {
        &self.settings.params
    }

    pub fn hour_at(&self, time: i64) -> u32 {
        if self.launched_at == 0 { 0 } else { hours::hour_at(self.launched_at, time) }
    }

    pub fn hour_end(&self, hour: u32) -> i64 {
        hours::hour_end(self.launched_at, hour)
    }

    pub fn require_open(&self) -> Result<()> {
        require!(self.launched_at != 0 && !self.paused, StakingError::Paused);
        Ok(())
    }

    /// When a change proposed at `now` may apply.
    pub fn change_due_at(&self, now: i64) -> i64 {
        hours::after(now, self.params().change_delay)
    }

    /// Takes a proposal whose delay is over. Before the launch nobody has anything at stake, so
    /// nothing waits.
    pub fn take_due<T>(&self, proposed: &mut Option<T>, due_at: i64) -> Result<T> {
        let change = proposed.take().ok_or(StakingError::NothingProposed)?;
        require!(self.launched_at == 0 || super::now()? >= due_at, StakingError::TooEarly);
        Ok(change)
    }

    /// Requires `signers` to be enough distinct oracles, and nothing else.
    pub fn require_quorum(&self, signers: &[AccountInfo]) -> Result<()> {
        for (at, signer) in signers.iter().enumerate() {
            require!(signer.is_signer && self.settings.oracles.contains(signer.key), StakingError::NotOracle);
            require!(signers[..at].iter().all(|other| other.key != signer.key), StakingError::RepeatedOracle);
        }
        require!(signers.len() >= self.settings.threshold.into(), StakingError::NoQuorum);
        Ok(())
    }
}
