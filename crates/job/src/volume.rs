//! A folder that belongs to a job's name, as a renter and a node speak of it.

use serde::{Deserialize, Serialize};

use crate::spec::hash;

/// How many seconds a node keeps a volume's last save that has not reached its renter or their store.
pub const KEPT_FOR: u32 = 7 * ionet_economics::hours::DAY;
const MAX_PLAIN_BYTES: usize = 60;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Volume {
    pub path: String,
    pub every_seconds: u32,
    /// Its folder under the store's prefix. With none, the renter sends it and fetches its saves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
}

/// One whole copy of a volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Saved {
    /// The BLAKE3 hash of its list of files.
    #[serde(with = "hex")]
    pub hash: [u8; 32],
    pub files: u64,
    pub bytes: u64,
    /// In seconds since 1970.
    pub at: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VolumeStatus {
    /// Whether the node waits for the renter to send it.
    pub is_awaited: bool,
    pub is_in_store: bool,
    /// The latest save that can be had: from the store if it is kept there, and otherwise from the node.
    pub saved: Option<Saved>,
    /// Whether the job has ended, and no save will follow that one.
    pub is_final: bool,
    /// Why the last try at a save failed, if it did.
    pub fault: Option<String>,
}

/// A job's name as one part of a path. No two names get one, even where letter case is ignored.
pub fn folder_name(name: &str) -> String {
    let is_plain = |letter: &char| matches!(letter, 'a'..='z' | '0'..='9' | '-' | '_');
    let plain: String = name.to_lowercase().chars().filter(is_plain).take(MAX_PLAIN_BYTES).collect();
    if plain == name { plain } else { format!("{plain}={}", hex::encode(&hash(name.as_bytes())[..8])) }
}

/// Where a store keeps what belongs to a job's name, under its prefix.
pub fn folder_in_store(name: &str) -> String {
    format!("volumes/{}/", folder_name(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_has_a_harmless_folder_of_its_own() {
        let folders =
            ["devbox", "DevBox", "dev box", "../devbox", "箱", "..", &"a".repeat(100)].map(folder_name);
        assert_eq!(folders[0], "devbox");
        assert_eq!(std::collections::BTreeSet::from(folders.clone()).len(), folders.len());
        assert!(folders.iter().all(|folder| !folder.contains(['/', '.']) && folder.len() < 80));
    }
}
