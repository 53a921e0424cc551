//! How addresses, hashes and amounts are written in JSON, for `#[serde(with = "...")]`.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};

pub mod base58 {
    use super::*;
    use crate::Pubkey;

    pub fn serialize<S: Serializer>(address: &Pubkey, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(address)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Pubkey, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.trim().parse().map_err(|_| Error::custom(format!("`{text}` is not a base58 address")))
    }
}

/// Base units of $IO, as a decimal string in whole tokens.
pub mod io_amount {
    use ionet_economics::{IO_DECIMALS, decimal};

    use super::*;

    pub fn serialize<S: Serializer>(amount: &u64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&decimal::format(*amount, IO_DECIMALS))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
        decimal::parse(&String::deserialize(deserializer)?, IO_DECIMALS).map_err(Error::custom)
    }
}

/// Millionths of a dollar, as a decimal string in dollars.
pub mod dollars {
    use ionet_economics::{MicroUsd, decimal};

    use super::*;

    pub fn serialize<S: Serializer>(amount: &u64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&decimal::format(*amount, MicroUsd::DECIMALS))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
        decimal::parse(&String::deserialize(deserializer)?, MicroUsd::DECIMALS).map_err(Error::custom)
    }
}

pub mod hex_list {
    use hex::FromHex;

    use super::*;

    pub fn serialize<S: Serializer>(hashes: &[[u8; 32]], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(hashes.iter().map(hex::encode))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<[u8; 32]>, D::Error> {
        Vec::<String>::deserialize(deserializer)?
            .iter()
            .map(|text| FromHex::from_hex(text).map_err(Error::custom))
            .collect()
    }
}
