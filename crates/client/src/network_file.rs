//! The file that tells a home folder's commands which network to use.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::api::base58;
use crate::files::{self, FileError};
use crate::{ProgramIds, Pubkey};

/// `HOME/network.json`. Only `rpc_url` is required.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NetworkFile {
    #[serde(default = "NetworkFile::version")]
    pub version: u16,
    /// Empty in the copy that an operator hands out, since the URL may hold an API key.
    #[serde(default)]
    pub rpc_url: String,
    /// That of the chain which the network is on, in base58. An RPC node with another is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub genesis_hash: Option<String>,
    pub api_url: Option<String>,
    #[serde(default, with = "base58")]
    pub io_mint: Pubkey,
    #[serde(default, with = "base58")]
    pub usdc_mint: Pubkey,
    #[serde(default)]
    pub programs: ProgramIds,
    pub gateway_url: Option<String>,
    /// An IO Cloud that rents on this network.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cloud_url: Option<String>,
    /// The faucet and the clock, on a local network.
    pub control_url: Option<String>,
}

impl NetworkFile {
    pub const NAME: &str = "network.json";

    const fn version() -> u16 {
        1
    }

    pub fn new(rpc_url: String, programs: ProgramIds) -> Self {
        Self {
            version: Self::version(),
            rpc_url,
            genesis_hash: None,
            api_url: None,
            io_mint: Pubkey::default(),
            usdc_mint: Pubkey::default(),
            programs,
            gateway_url: None,
            cloud_url: None,
            control_url: None,
        }
    }

    /// Gives `None` if the home has no such file.
    pub fn read(home: &Path) -> Result<Option<Self>, FileError> {
        let path = home.join(Self::NAME);
        match files::read_json::<Self>(&path)? {
            Some(file) if file.version != Self::version() => Err(FileError::too_new(&path, file.version)),
            file => Ok(file),
        }
    }

    pub fn write(&self, home: &Path) -> Result<(), FileError> {
        files::write_json(&home.join(Self::NAME), self)
    }
}
