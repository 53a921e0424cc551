//! Taking a key from another wallet. It comes on stdin, so that no shell's history and no list of processes has it.

use anyhow::Result;
use ionet_client::{Keypair, Signer};
use serde_json::json;
use solana_derivation_path::DerivationPath;
use solana_keypair::seed_derivable::keypair_from_seed_and_derivation_path;

use crate::context::Context;
use crate::failure::invalid;
use crate::files;
use crate::output::Output;
use crate::prompt::read_unseen;

#[derive(clap::Args)]
pub struct Import {
    /// For a phrase: which of the wallet's accounts, from 0, as Phantom, Solflare and Backpack count them
    #[arg(long, default_value_t = 0)]
    account: u32,
    /// For a phrase that `solana-keygen new` made, whose key has no derivation path
    #[arg(long, conflicts_with = "account")]
    solana_keygen: bool,
}

impl Import {
    pub fn run(self, context: &Context) -> Result<Output> {
        let (secret, path) = (
            read_unseen(
                "Paste the private key or the recovery phrase, which is not shown, and press Enter:",
            )?,
            context.key_path()?,
        );
        let secret = secret
            .trim_matches(|letter: char| letter.is_whitespace() || ['"', '\'', '\u{feff}'].contains(&letter));
        let is_phrase = secret.contains(char::is_whitespace) && !secret.starts_with('[');
        let key = if is_phrase { self.of_phrase(secret)? } else { of_private_key(secret)? };
        files::write_key(&path, &key)?;
        let mut text = format!("Imported {} to {}.", key.pubkey(), path.display());
        if is_phrase {
            text += "\nIf that is not your address, remove the file, and try --account 1 or --solana-keygen.";
        }
        Ok(Output::new(text, json!({"address": key.pubkey().to_string(), "keypair": path})))
    }

    fn of_phrase(&self, typed: &str) -> Result<Keypair> {
        // A backup sheet numbers its words.
        let words = Vec::from_iter(
            typed.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty()),
        );
        let phrase = bip39::Mnemonic::parse(words.join(" ").to_lowercase()).map_err(|error| match error {
            bip39::Error::UnknownWord(at) => {
                invalid(format!("word {} is not one of a recovery phrase's", at + 1))
            }
            bip39::Error::BadWordCount(count) => {
                invalid(format!("a recovery phrase has 12 or 24 words, and this has {count}"))
            }
            _ => invalid("the phrase does not add up: a word is wrong, or two have changed places"),
        })?;
        let (seed, path) = (phrase.to_seed(""), DerivationPath::new_bip44(Some(self.account), Some(0)));
        let key = if self.solana_keygen {
            solana_keypair::keypair_from_seed(&seed)
        } else {
            keypair_from_seed_and_derivation_path(&seed, Some(path))
        };
        key.map_err(|error| invalid(format!("the phrase has no such account: {error}")))
    }
}

fn of_private_key(text: &str) -> Result<Keypair> {
    let bytes = serde_json::from_str::<Vec<u8>>(text)
        .ok()
        .or_else(|| bs58::decode(text).into_vec().ok())
        .unwrap_or_default();
    Keypair::try_from(&bytes[..]).map_err(|_| match bytes.len() {
        32 => invalid("that has the length of an address; export the private key, which is twice as long"),
        _ => invalid("that is neither a private key, in base58 or as 64 numbers, nor a recovery phrase"),
    })
}
