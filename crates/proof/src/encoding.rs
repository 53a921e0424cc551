//! Versioned Borsh, with sizes checked before anything is allocated.

use std::io;

use borsh::{BorshDeserialize, BorshSerialize};

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("{bytes} bytes is over the limit of {limit}")]
    TooLarge { bytes: usize, limit: usize },
    #[error("format version {found} is not the version {supported} that this build reads")]
    Version { found: u8, supported: u8 },
    #[error("malformed: {0}")]
    Malformed(#[from] io::Error),
}

/// A message or file: one version byte, then Borsh, then nothing.
pub trait Versioned: BorshSerialize + BorshDeserialize {
    const VERSION: u8;
    const MAX_BYTES: usize;

    fn encode(&self) -> Vec<u8> {
        borsh::to_vec(&(Self::VERSION, self)).expect("a vector accepts every write")
    }

    fn decode(mut bytes: &[u8]) -> Result<Self, DecodeError> {
        if bytes.len() > Self::MAX_BYTES {
            return Err(DecodeError::TooLarge { bytes: bytes.len(), limit: Self::MAX_BYTES });
        }
        let found = u8::deserialize(&mut bytes)?;
        if found != Self::VERSION {
            return Err(DecodeError::Version { found, supported: Self::VERSION });
        }
        Ok(borsh::from_slice(bytes)?)
    }
}

/// Reads a Borsh vector, refusing it by its length prefix if that is over `LIMIT`.
pub(crate) fn at_most<const LIMIT: usize, T: BorshDeserialize>(
    reader: &mut impl io::Read,
) -> io::Result<Vec<T>> {
    let length = u32::deserialize_reader(reader)? as usize;
    if length > LIMIT {
        let message = format!("a list of {length} is over the limit of {LIMIT}");
        return Err(io::Error::new(io::ErrorKind::InvalidData, message));
    }
    (0..length).map(|_| T::deserialize_reader(reader)).collect()
}
