//! Copies a job's outputs to its renter's S3-compatible bucket, and a cluster's state there and back.

mod archive;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::{StreamExt, stream};
use ionet_job::Store;
use ionet_job::spec::CHECK_OBJECT;
use ionet_store::{Bucket, MAX_REQUESTS, Patience};
use ipnet::IpNet;

use self::archive::Member;

/// One file that the store will not take should not cost the others. This many mean that it takes none.
const MAX_FAILURES: usize = MAX_REQUESTS;

/// Stores each file of a tar archive as an object under the store's prefix and `folder`, and returns that
/// place's `s3://` address. A repeat writes the same objects again. `stored_bytes` grows as they arrive.
pub async fn upload(
    store: &Store,
    folder: &str,
    archive: &Path,
    allowed: &[IpNet],
    stored_bytes: Arc<AtomicU64>,
) -> Result<String> {
    let parts = store.prefix.split('/').chain(folder.split('/')).filter(|part| !part.is_empty());
    let prefix: String = parts.flat_map(|part| [part, "/"]).collect();
    let path = archive.to_owned();
    let members = tokio::task::spawn_blocking(move || archive::members(&path)).await??;
    let bucket = connect(store, allowed, Patience::TRANSFER).await?.counting(stored_bytes);
    let total = members.len();

    let send = |Member { name, extent }| {
        let (bucket, key) = (&bucket, format!("{prefix}{name}"));
        async move { bucket.put(&key, archive, extent).await.with_context(|| format!("cannot store {name:?}")) }
    };
    let mut results = stream::iter(members).map(send).buffer_unordered(MAX_REQUESTS);
    let (mut stored, mut failures) = (0, Vec::new());
    while failures.len() < MAX_FAILURES
        && let Some(result) = results.next().await
    {
        match result {
            Ok(()) => stored += 1,
            Err(failure) => failures.push(failure),
        }
    }
    let address = format!("s3://{}/{prefix}", store.bucket);
    match failures.first() {
        None => Ok(address),
        Some(failure) => Err(anyhow!("{stored} of {total} files reached {address}; {failure:#}")),
    }
}

/// Writes an empty object under the prefix, to learn of a wrong key before the meter starts.
pub async fn check(store: &Store, allowed: &[IpNet]) -> Result<()> {
    let (bucket, key) =
        (connect(store, allowed, Patience::CHECK).await?, store.prefix.clone() + CHECK_OBJECT);
    let written = bucket.put_empty(&key).await;
    written
        .map_err(|failure| anyhow!("cannot write to s3://{}/{}: {failure}", store.bucket, store.prefix))?;
    // A careful renter's key may write and not delete.
    bucket.delete(&key).await.ok();
    Ok(())
}

/// Reads an object back, since a store that may not be read looks like one with no state in it.
pub async fn check_reading(store: &Store, lease: &str, allowed: &[IpNet]) -> Result<()> {
    let (bucket, key) =
        (connect(store, allowed, Patience::CHECK).await?, format!("{}{CHECK_OBJECT}-{lease}", store.prefix));
    bucket.put_empty(&key).await?;
    let is_found = bucket.get(&key, Path::new("/dev/null"), 0).await;
    bucket.delete(&key).await.ok();
    ensure!(is_found?, "the keys may not read s3://{}/{}", store.bucket, store.prefix);
    Ok(())
}

/// Stores a file as one object, which takes the place of the last only once it is whole, and never
/// that of one from a later generation.
pub async fn keep(store: &Store, name: &str, file: &Path, generation: u64, allowed: &[IpNet]) -> Result<()> {
    let bucket = connect(store, allowed, Patience::TRANSFER).await?.fenced(generation);
    bucket.put_file(&(store.prefix.clone() + name), file).await
}

/// Returns false if there is no such object.
pub async fn fetch(store: &Store, name: &str, to: &Path, most_bytes: u64, allowed: &[IpNet]) -> Result<bool> {
    let bucket = connect(store, allowed, Patience::TRANSFER).await?;
    Ok(bucket.get(&(store.prefix.clone() + name), to, most_bytes).await?)
}

/// The renter chooses the server, so it is reached only at addresses that a job could reach.
pub async fn connect(store: &Store, allowed: &[IpNet], patience: Patience) -> Result<Bucket> {
    let (bucket, egress) = (ionet_store::locate(store)?, ionet_egress::Egress::public(allowed));
    egress.check_with_lookup(bucket.base_url()).await.context("the node cannot use the store's endpoint")?;
    Bucket::connect(store, &egress, patience)
}
