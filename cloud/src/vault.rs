//! Encrypting what is stored, and deriving keys. All come from the wallet's key, so an operator guards one secret.

use anyhow::{Context, Result};
use ionet_client::Keypair;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hmac;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub struct Vault(hmac::Key);

impl Vault {
    pub fn new(wallet: &Keypair) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, wallet.secret_bytes()))
    }

    pub fn derive(&self, purpose: &str, subject: &str) -> [u8; 32] {
        let tag = hmac::sign(&self.0, format!("ionet cloud 1/{purpose}/{subject}").as_bytes());
        tag.as_ref().try_into().expect("SHA-256 gives 32 bytes")
    }

    /// Only the same `owner` opens it, so a row that is copied to another account or job is of no use there.
    pub fn seal(&self, owner: &str, mut bytes: Vec<u8>) -> Vec<u8> {
        let nonce: [u8; NONCE_LEN] = rand::random();
        let sealed = self.key(owner).seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::empty(),
            &mut bytes,
        );
        sealed.expect("nothing stored comes near the cipher's limit");
        [&nonce[..], &bytes].concat()
    }

    pub fn open(&self, owner: &str, mut sealed: Vec<u8>) -> Result<Vec<u8>> {
        let open = |(nonce, rest): (&mut [u8; NONCE_LEN], &mut [u8])| {
            Some(
                self.key(owner)
                    .open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), rest)
                    .ok()?
                    .to_vec(),
            )
        };
        sealed
            .split_first_chunk_mut()
            .and_then(open)
            .with_context(|| format!("a stored secret of {owner} is damaged"))
    }

    pub fn seal_json(&self, owner: &str, value: &impl Serialize) -> Result<Vec<u8>> {
        Ok(self.seal(owner, serde_json::to_vec(value)?))
    }

    pub fn open_json<T: DeserializeOwned>(&self, owner: &str, sealed: Vec<u8>) -> Result<T> {
        Ok(serde_json::from_slice(&self.open(owner, sealed)?)?)
    }

    fn key(&self, owner: &str) -> LessSafeKey {
        LessSafeKey::new(
            UnboundKey::new(&CHACHA20_POLY1305, &self.derive("sealing", owner))
                .expect("the key has 32 bytes"),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_wallet_and_owner_open_what_is_sealed() {
        let (vault, other) = (Vault::new(&Keypair::new()), Vault::new(&Keypair::new()));
        let sealed = vault.seal("one", b"hunter2".into());
        assert!(!sealed.windows(7).any(|part| part == b"hunter2"));
        assert!(vault.open("two", sealed.clone()).is_err() && other.open("one", sealed.clone()).is_err());
        assert_eq!(vault.open("one", sealed).unwrap(), b"hunter2");
    }
}
