//! Asking servers that a renter has named. Each may name another, so every address is checked as a job's own would be.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use ionet_egress::{Egress, IpNet};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, LOCATION};
use reqwest::{Certificate, Client, Method, Response, Url};

const MAX_REDIRECTS: usize = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const READ_TIMEOUT: Duration = Duration::from_secs(100);

pub struct Web {
    client: Client,
    egress: Egress,
}

impl Web {
    /// It trusts `certificates` besides the usual authorities.
    pub fn new(allowed: Arc<[IpNet]>, certificates: impl Iterator<Item = Certificate>) -> Result<Self> {
        let egress = Egress::public(allowed);
        let builder = egress
            .client()
            .user_agent(concat!("ionet/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT);
        let client = certificates.fold(builder, |builder, one| builder.add_root_certificate(one)).build()?;
        Ok(Self { client, egress })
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
            self.egress.check_with_lookup(&url).await?;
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
