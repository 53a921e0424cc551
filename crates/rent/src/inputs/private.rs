//! What stays on the renter's machine unless it is named: secrets, and the outputs of earlier rentals.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ionet_client::{Keypair, Pubkey};

use crate::ProgressStore;

/// As in a `.gitignore`. A repository's settings can hold a token, and its history anything.
const SECRET_NAMES: &[&str] = &[
    ".git",
    ".hg",
    ".jj",
    ".svn",
    ".env",
    ".env.*",
    ".env-*",
    ".env~",
    "*.env",
    ".envrc",
    ".aws",
    ".azure",
    ".gnupg",
    ".ionet",
    ".kaggle",
    ".kube",
    ".ssh",
    ".git-credentials",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    ".s3cfg",
    ".*_history",
    "*.tfstate",
    "*.tfstate.backup",
    "kaggle.json",
    "**/.cargo/credentials*",
    "**/.config/gcloud",
    "**/.config/gh",
    "**/.config/rclone",
    "**/.config/solana",
    "**/.docker/config.json",
    "**/.streamlit/secrets.toml",
    "**/huggingface/stored_tokens",
    "**/huggingface/token",
    "**/.huggingface/token",
];
/// Above the size of any key file.
const MAX_KEY_BYTES: u64 = 16 << 10;

pub struct Private {
    names: Gitignore,
    /// The links on the way to each are resolved.
    paths: Vec<PathBuf>,
    rentals: HashSet<Pubkey>,
}

impl Private {
    /// `more_paths` stay too, beside those of the progress store.
    pub async fn new(store: &dyn ProgressStore, more_paths: &[PathBuf]) -> Result<Self> {
        let mut names = GitignoreBuilder::new("/");
        for name in SECRET_NAMES {
            names.add_line(None, name)?;
        }
        let paths = [&store.private_paths(), more_paths].concat();
        Ok(Self {
            names: names.build()?,
            paths: paths.iter().filter_map(|path| path.canonicalize().ok()).collect(),
            rentals: store.rentals().await?.into_iter().map(|(cluster, _)| cluster).collect(),
        })
    }

    pub fn has_secret_name(&self, path: &Path) -> bool {
        self.names.matched(path, false).is_ignore() || self.paths.iter().any(|private| private == path)
    }

    pub fn is_secret(&self, path: &Path) -> bool {
        self.has_secret_name(path) || holds_a_key(path)
    }

    /// Whether a link leads to a secret, or into a folder of them that the link itself is not in.
    pub fn is_behind(&self, link: &Path, target: &Path) -> bool {
        target.ancestors().any(|path| !link.starts_with(path) && self.is_secret(path))
    }

    /// Whether the folder is named after a rental of this machine's, as fetched outputs are.
    pub fn is_of_a_rental(&self, path: &Path) -> bool {
        let cluster = path.file_name().and_then(|name| name.to_str()?.parse().ok());
        cluster.is_some_and(|cluster| self.rentals.contains(&cluster))
    }
}

/// A wallet's key, or a PEM one, whatever the file is called.
fn holds_a_key(path: &Path) -> bool {
    let is_small =
        fs::symlink_metadata(path).is_ok_and(|about| about.is_file() && about.len() <= MAX_KEY_BYTES);
    let Some(text) = is_small.then(|| ionet_support::read(path).ok()).flatten() else { return false };
    let in_base58 = || {
        let mut bytes = [0; 64];
        bs58::decode(text.trim()).onto(&mut bytes).ok().map(|_| bytes.to_vec())
    };
    let bytes = serde_json::from_str::<Vec<u8>>(&text).ok().or_else(in_base58);
    // Code that only mentions the marker has no key on the next line.
    let is_pem = ["\n", "\r\n", "\\n"].iter().any(|end| text.contains(&format!("PRIVATE KEY-----{end}")));
    is_pem || bytes.is_some_and(|bytes| Keypair::try_from(bytes.as_slice()).is_ok())
}
