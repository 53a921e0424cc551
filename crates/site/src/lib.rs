//! The web app's files: those that `build.rs` built if it could, or a folder's.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use anyhow::{Result, ensure};
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use flate2::Compression;
use flate2::write::GzEncoder;
use rust_embed::RustEmbed;
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
                      font-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; \
                      connect-src 'self'";
const WITHOUT_APP: &str = "This ionet was built without its web app. To get it, install Node.js with npm, \
                           run `touch app/package.json`, and build again.\n\
                           The API is running: /openapi.json describes it.\n";
/// More than one build has. Only a folder that is built again and again gets there.
const MOST_GZIPPED: usize = 512;

#[derive(RustEmbed)]
#[folder = "$OUT_DIR/site"]
struct Embedded;

/// None if this build lacks that file.
pub fn built_in(path: &str) -> Option<Vec<u8>> {
    Embedded::get(path).map(|file| file.data.into())
}

pub struct Site {
    /// The file that answers for every page of this server's.
    page: &'static str,
    folder: Option<PathBuf>,
    /// By the hash of the plain bytes.
    gzipped: Mutex<HashMap<[u8; 32], Bytes>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under this lock")
}

impl Site {
    pub fn new(page: &'static str, folder: Option<PathBuf>) -> Result<Self> {
        if let Some(folder) = &folder {
            let place = folder.display();
            ensure!(
                folder.join(page).is_file(),
                "{place} has no {page}; `npm --prefix app run build` makes app/dist"
            );
        }
        Ok(Self { page, folder, gzipped: Mutex::default() })
    }

    /// A file's bytes and their hash.
    async fn read(&self, path: &str) -> Option<(Bytes, [u8; 32])> {
        let Some(folder) = &self.folder else {
            let file = Embedded::get(path)?;
            let bytes = match file.data {
                Cow::Borrowed(bytes) => Bytes::from_static(bytes),
                Cow::Owned(bytes) => bytes.into(),
            };
            return Some((bytes, file.metadata.sha256_hash()));
        };
        // Nothing hidden, and nothing outside the folder.
        if path.split('/').any(|part| part.is_empty() || part.starts_with('.') || part.contains('\\')) {
            return None;
        }
        let bytes = tokio::fs::read(folder.join(path)).await.ok()?;
        let hash = Sha256::digest(&bytes).into();
        Some((bytes.into(), hash))
    }

    async fn gzip(&self, bytes: Bytes, hash: [u8; 32]) -> Result<Bytes> {
        if let Some(known) = lock(&self.gzipped).get(&hash) {
            return Ok(known.clone());
        }
        let compress = move || {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
            encoder.write_all(&bytes).and_then(|()| encoder.finish())
        };
        let packed = Bytes::from(spawn_blocking(compress).await??);
        let mut gzipped = lock(&self.gzipped);
        if gzipped.len() >= MOST_GZIPPED {
            gzipped.clear();
        }
        gzipped.insert(hash, packed.clone());
        Ok(packed)
    }

    /// None if nothing is at that path. `more_sources` gives what else a page may connect to, each after a space.
    pub async fn reply(
        &self,
        path: &str,
        asked: &HeaderMap,
        more_sources: impl Future<Output = String>,
    ) -> Result<Option<Response>> {
        let path = path.trim_start_matches('/');
        // A mistyped API route or a missing file must not be answered with the app's page.
        let is_page = path.split('/').next() != Some("v1") && !path.contains('.');
        let name = if is_page { self.page } else { path };
        let Some((bytes, hash)) = self.read(name).await else {
            return Ok(path.is_empty().then(|| WITHOUT_APP.into_response()));
        };
        let media = mime_guess::from_path(name).first_raw().unwrap_or("application/octet-stream");
        // The bundler names these files by their content.
        let caching =
            if name.starts_with("assets/") { "public, max-age=31536000, immutable" } else { "no-cache" };
        let policy =
            if name == self.page { format!("{POLICY}{}", more_sources.await) } else { POLICY.into() };
        let tag = format!("W/\"{}\"", hex::encode(&hash[..16]));
        let headers = [
            (header::CONTENT_TYPE, media),
            (header::CACHE_CONTROL, caching),
            (header::ETAG, &tag),
            (header::VARY, "accept-encoding"),
            (header::CONTENT_SECURITY_POLICY, &policy),
            (header::REFERRER_POLICY, "no-referrer"),
        ];
        let is_text = media.starts_with("text/") || media.ends_with("json") || media.ends_with("xml");
        Ok(Some(if listed(asked, header::IF_NONE_MATCH).any(|known| known == tag) {
            (StatusCode::NOT_MODIFIED, headers).into_response()
        } else if is_text && takes_gzip(asked) {
            (headers, [(header::CONTENT_ENCODING, "gzip")], self.gzip(bytes, hash).await?).into_response()
        } else {
            (headers, bytes).into_response()
        }))
    }
}

fn listed(headers: &HeaderMap, name: header::HeaderName) -> impl Iterator<Item = &str> {
    let lines = headers.get_all(name).into_iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).map(str::trim)
}

fn takes_gzip(headers: &HeaderMap) -> bool {
    listed(headers, header::ACCEPT_ENCODING).any(|offer| {
        let (coding, weight) = offer.split_once(';').unwrap_or((offer, ""));
        let is_refused = weight.trim().strip_prefix("q=").is_some_and(|weight| weight.parse() == Ok(0.0));
        coding.trim().eq_ignore_ascii_case("gzip") && !is_refused
    })
}
