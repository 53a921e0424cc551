//! Keys as other wallets export them.

use std::io::Write;
use std::process::Stdio;

use ionet_client::{Keypair, Signer};
use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{User, text};

/// BIP 39's first test phrase.
const PHRASE: &str =
    "abandon abandon abandon abandon abandon abandon abandon abandon abandon abandon abandon about";

fn import(user: &User, typed: &str) -> Value {
    let mut child =
        user.command("wallet import --json").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(typed.as_bytes()).unwrap();
    serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap()
}

fn import_afresh(typed: &str) -> Value {
    import(&User::new(TempDir::new().unwrap().path()), typed)
}

#[test]
fn a_key_or_a_phrase_is_imported_and_replaces_no_other() {
    let key = Keypair::new();
    for typed in [format!(" {}\r\n", key.to_base58_string()), format!("\u{feff}{:?}", key.to_bytes())] {
        assert_eq!(import_afresh(&typed)["address"], key.pubkey().to_string());
    }
    let numbered = Vec::from_iter(
        PHRASE.to_uppercase().split(' ').zip(1..).map(|(word, number)| format!("{number}. {word}")),
    );
    for typed in [PHRASE, &numbered.join("\n")] {
        assert_eq!(import_afresh(typed)["address"], "HAgk14JpMQLgt6rVgv7cBQFJWFto5Dqxi472uT3DKpqk");
    }
    let wrong = [
        (key.pubkey().to_string(), "length of an address"),
        (PHRASE.replace("about", "abuot"), "word 12"),
        (PHRASE.replace("about", "abandon"), "does not add up"),
    ];
    for (typed, cause) in wrong {
        assert!(text(&import_afresh(&typed)["error"]["message"]).contains(cause), "{cause}");
    }

    let home = TempDir::new().unwrap();
    let user = User::named(home.path(), "id");
    let before = std::fs::read(&user.key).unwrap();
    assert!(import(&user, PHRASE)["error"].is_object());
    assert_eq!(std::fs::read(&user.key).unwrap(), before);
}
