use anchor_lang::prelude::*;

use super::{MAX_ORACLES, Settings};
use crate::error::StakingError;

const MAX_URL_BYTES: usize = 128;

/// Where clients find the services. An empty URL means that there is none.
#[derive(AnchorSerialize, AnchorDeserialize, InitSpace, Clone, Debug, Default, PartialEq, Eq)]
pub struct Services {
    /// One for each oracle, in any order.
    #[max_len(MAX_ORACLES, MAX_URL_BYTES)]
    pub oracle_urls: Vec<String>,
    #[max_len(MAX_URL_BYTES)]
    pub api_url: String,
    #[max_len(MAX_URL_BYTES)]
    pub gateway_url: String,
}

impl Services {
    pub fn check(&self) -> Result<()> {
        let oracles = &self.oracle_urls;
        require!(oracles.len() <= MAX_ORACLES && !oracles.contains(&String::new()), StakingError::InvalidUrl);
        for url in oracles.iter().chain([&self.api_url, &self.gateway_url]) {
            let scheme = url.is_empty() || url.starts_with("http://") || url.starts_with("https://");
            let printable = url.bytes().all(|byte| byte.is_ascii_graphic());
            require!(scheme && printable && url.len() <= MAX_URL_BYTES, StakingError::InvalidUrl);
        }
        Ok(())
    }
}

/// Who governs, and what is about to change. It is apart from `Network`, which most instructions read.
#[account]
#[derive(InitSpace, Debug)]
pub struct Governance {
    pub version: u8,
    pub sequence: u64,
    pub authority: Pubkey,
    pub due_at: i64,
    pub reserved: [u8; 128],
    pub successor: Option<Pubkey>,
    pub proposed: Option<Settings>,
    pub services: Services,
}
