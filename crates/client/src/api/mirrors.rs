//! Servers that hold the same files. What they send is checked against a hash, so any will do.

use super::Api;
use crate::epoch::EpochFile;
use crate::{ClientError, Result};

#[derive(Clone, Debug)]
pub struct Mirrors(Vec<Api>);

impl Mirrors {
    /// Empty URLs are left out.
    pub fn new(urls: impl IntoIterator<Item = String>) -> Self {
        Self(urls.into_iter().filter(|url| !url.is_empty()).map(|url| Api::new(&url)).collect())
    }

    pub fn each(&self) -> &[Api] {
        &self.0
    }

    pub async fn epoch_file(&self, hash: &[u8; 32]) -> Result<(EpochFile, Vec<u8>)> {
        self.first(|api| api.epoch_file(hash)).await
    }

    /// Asks each in turn until one succeeds. It fails as unreachable only if none answered.
    pub async fn first<'a, T, Attempt: Future<Output = Result<T>>>(
        &'a self,
        attempt: impl Fn(&'a Api) -> Attempt,
    ) -> Result<T> {
        let mut failure = None;
        for api in &self.0 {
            match attempt(api).await {
                Ok(found) => return Ok(found),
                Err(ClientError::ApiUnreachable { .. }) if failure.is_some() => {}
                Err(error) => failure = Some(error),
            }
        }
        Err(failure.unwrap_or(ClientError::NoOracle))
    }
}
