//! Asking a server that a stranger has named, without letting them into this machine's own network.

mod addresses;

use std::sync::Arc;

pub use addresses::{Surroundings, is_public, not_public, public_addresses};
use anyhow::{Context, Result, ensure};
pub use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, ClientBuilder, Response, Url, redirect};

/// Where requests may go. By default, anywhere.
#[derive(Clone, Default)]
pub struct Egress(Option<Arc<[IpNet]>>);

impl Egress {
    /// The public internet, and the `allowed` networks.
    pub fn public(allowed: impl Into<Arc<[IpNet]>>) -> Self {
        Self(Some(allowed.into()))
    }

    /// It follows no redirect. It checks names as it connects, so each URL must also pass [`Self::check`].
    pub fn client(&self) -> ClientBuilder {
        let builder = Client::builder().redirect(redirect::Policy::none());
        match &self.0 {
            Some(allowed) => builder.dns_resolver(Arc::new(CheckedLookup(allowed.clone()))).no_proxy(),
            None => builder,
        }
    }

    /// A client looks up only names, so it would check no address that is spelt out.
    pub fn check(&self, url: &Url) -> Result<()> {
        let host = url.host_str().context("the URL has no host")?;
        match (&self.0, host.trim_matches(['[', ']']).parse()) {
            (Some(allowed), Ok(address)) => addresses::require_open(host, &[address], allowed),
            _ => Ok(()),
        }
    }

    /// As [`Self::check`], and it looks a name up too, to refuse it early.
    pub async fn check_with_lookup(&self, url: &Url) -> Result<()> {
        let Some(allowed) = &self.0 else { return Ok(()) };
        public_addresses(url.host_str().context("the URL has no host")?, 0, allowed).await.map(drop)
    }
}

/// A reply's body, unless it is over `most_bytes`.
pub async fn body_within(mut response: Response, most_bytes: usize) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        ensure!(body.len() + chunk.len() <= most_bytes, "its answer is over {most_bytes} bytes");
        body.extend(chunk);
    }
    Ok(body)
}

/// The client connects to the very addresses that were checked, so a second lookup cannot give others.
struct CheckedLookup(Arc<[IpNet]>);

impl Resolve for CheckedLookup {
    fn resolve(&self, name: Name) -> Resolving {
        let allowed = self.0.clone();
        Box::pin(async move {
            Ok(Box::new(public_addresses(name.as_str(), 0, &allowed).await?.into_iter()) as Addrs)
        })
    }
}
