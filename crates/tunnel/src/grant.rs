//! A renter's or delegate's permission for one connection key to reach a cluster's nodes.

use std::fmt;

use axum::http::{HeaderMap, StatusCode, header};
use solana_keypair::Keypair;
use solana_signature::Signature;
use solana_signer::Signer;

use crate::{Key, Refusal};

const SCHEME: &str = "Ionet ";
/// Base58 takes quadratic time to decode.
const MAX_BYTES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant {
    bearer: Key,
    expires: i64,
    signer: Key,
    signature: [u8; 64],
}

impl Grant {
    /// `expires` is by the chain's clock.
    pub fn sign(signer: &Keypair, cluster: &Key, bearer: Key, expires: i64) -> Self {
        let signature = signer.sign_message(message(cluster, &bearer, expires).as_bytes()).into();
        Self { bearer, expires, signer: signer.pubkey().to_bytes(), signature }
    }

    pub fn from_headers(headers: &HeaderMap) -> Result<Self, Refusal> {
        let value = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        value.and_then(Self::parse).ok_or_else(|| refusal("the request has no grant that can be read"))
    }

    pub fn parse(value: &str) -> Option<Self> {
        let parts: Vec<&str> =
            value.strip_prefix(SCHEME).filter(|rest| rest.len() <= MAX_BYTES)?.split('.').collect();
        let [bearer, expires, signer, signature] = parts[..] else { return None };
        Some(Self {
            bearer: decode(bearer)?,
            expires: expires.parse().ok()?,
            signer: decode(signer)?,
            signature: decode(signature)?,
        })
    }

    /// Returns who signed it. Whether they control the cluster is for the caller to check.
    pub fn verify(&self, cluster: &Key, shown_by: &Key, now: i64) -> Result<Key, Refusal> {
        let message = message(cluster, &self.bearer, self.expires);
        if self.bearer != *shown_by {
            Err(refusal("the grant is for another connection; sign a new one"))
        } else if now >= self.expires {
            Err(refusal("the grant has expired; sign a new one"))
        } else if !Signature::from(self.signature).verify(&self.signer, message.as_bytes()) {
            Err(refusal("the grant's signature is not for this cluster"))
        } else {
            Ok(self.signer)
        }
    }
}

/// The value of an `Authorization` header.
impl fmt::Display for Grant {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [bearer, signer, signature] = [&self.bearer[..], &self.signer, &self.signature].map(encode);
        write!(formatter, "{SCHEME}{bearer}.{}.{signer}.{signature}", self.expires)
    }
}

/// Plain text, because a wallet shows it to the person who signs.
fn message(cluster: &Key, bearer: &Key, expires: i64) -> String {
    let (cluster, bearer) = (encode(cluster), encode(bearer));
    format!(
        "ionet: open my rental's nodes (version 1)\nCluster: {cluster}\nThrough: {bearer}\nUntil: {expires}"
    )
}

pub(crate) fn encode(bytes: &[u8]) -> String {
    bs58::encode(bytes).into_string()
}

fn decode<const N: usize>(text: &str) -> Option<[u8; N]> {
    bs58::decode(text).into_vec().ok()?.try_into().ok()
}

fn refusal(message: &str) -> Refusal {
    Refusal::new(StatusCode::UNAUTHORIZED, "InvalidGrant", message)
}
