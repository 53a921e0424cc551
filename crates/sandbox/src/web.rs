//! Asking servers that a renter has named. Each may name another, so every address is checked as a job's own would be.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, LOCATION};
use reqwest::{Certificate, Client, Method, Response, Url, redirect};

use crate::addresses::public_addresses;

const MAX_REDIRECTS: usize = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const READ_TIMEOUT: Duration = Duration::from_secs(100);

pub struct Web {
    client: Client,
    allowed: Arc<[IpNet]>,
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

impl Web {
    /// It trusts `certificates` besides the usual authorities.
    pub fn new(allowed: Arc<[IpNet]>, certificates: impl Iterator<Item = Certificate>) -> Result<Self> {
        let builder = Client::builder()
            .dns_resolver(Arc::new(CheckedLookup(allowed.clone())))
            .redirect(redirect::Policy::none())
            .no_proxy()
            .user_agent(concat!("ionet/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT);
        let client = certificates.fold(builder, |builder, one| builder.add_root_certificate(one)).build()?;
        Ok(Self { client, allowed })
    }

    /// The authorization goes only to the first server, and to none that it redirects to. A server that cannot be
    /// reached gives a `reqwest::Error` with no URL, since a signed one is as good as a login.
    pub async fn follow(
        &self,
        method: Method,
        mut url: Url,
        headers: &HeaderMap,
        authorization: Option<HeaderValue>,
    ) -> Result<Response> {
        let first = url.origin();
        for _ in 0..=MAX_REDIRECTS {
            // The client looks up only names, so it would check no address that is spelt out.
            public_addresses(url.host_str().context("the server gave a URL with no host")?, 0, &self.allowed)
                .await?;
            let mut headers = headers.clone();
            headers.extend(
                authorization.clone().filter(|_| url.origin() == first).map(|value| (AUTHORIZATION, value)),
            );
            let response = self.client.request(method.clone(), url.clone()).headers(headers).send().await;
            let response = response.map_err(reqwest::Error::without_url)?;
            match response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) {
                Some(location) => url = url.join(location.to_str()?)?,
                None => return Ok(response),
            }
        }
        bail!("the server redirects over {MAX_REDIRECTS} times")
    }
}
