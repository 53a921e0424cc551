//! Asking a renter's registry.

use std::fs;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use ionet_egress::{is_public, public_addresses};
use ipnet::IpNet;
use reqwest::header::{HeaderMap, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Certificate, Method, Response, StatusCode, Url};
use serde_json::Value;

use crate::reference::Reference;
use crate::sandbox::lock;
use crate::web::Web;

/// Of a manifest, an image's configuration, a token or an error.
const MAX_DOCUMENT_BYTES: usize = 16 << 20;
const MAX_COMPLAINT_CHARACTERS: usize = 300;
/// Where an operator puts the certificate of a private registry, in a folder with that registry's name.
const CERTIFICATE_FOLDERS: [&str; 2] = ["/etc/docker/certs.d", "/etc/containers/certs.d"];

pub(crate) type Login = (String, String);

/// One repository of a registry.
pub(crate) struct Registry {
    web: Web,
    base: Url,
    repository: String,
    login: Option<Login>,
    authorization: Mutex<Option<HeaderValue>>,
}

impl Registry {
    pub async fn connect(reference: &Reference, login: Option<Login>, allowed: Arc<[IpNet]>) -> Result<Self> {
        let (host, port) = reference.server()?;
        let is_opened =
            public_addresses(host, port, &allowed).await?.iter().all(|address| !is_public(address.ip()));
        let web = Web::new(allowed, certificates(&reference.registry))?;
        let mut base = Url::parse(&format!("https://{host}:{port}/v2/"))?;
        // Only a registry on a network that the operator has opened may go without TLS.
        if is_opened && web.follow(Method::GET, base.clone(), &HeaderMap::new(), None).await.is_err() {
            base = Url::parse(&format!("http://{host}:{port}/v2/"))?;
        }
        Ok(Self { web, base, repository: reference.path.clone(), login, authorization: Mutex::default() })
    }

    /// `route` follows the repository, like `blobs/DIGEST`. Any answer but a success is an error.
    pub async fn ask(&self, method: Method, route: &str, headers: HeaderMap) -> Result<Response> {
        let url = self.base.join(&format!("./{}/{route}", self.repository))?;
        let send = || {
            let authorization = lock(&self.authorization).clone();
            self.follow(method.clone(), url.clone(), &headers, authorization)
        };
        let mut response = send().await?;
        if response.status() == StatusCode::UNAUTHORIZED && response.url().origin() == url.origin() {
            let authorization = self.answer(response.headers()).await?;
            *lock(&self.authorization) = authorization;
            response = send().await?;
        }
        succeeded(response).await
    }

    async fn answer(&self, headers: &HeaderMap) -> Result<Option<HeaderValue>> {
        let basic = |(user, password): &Login| {
            format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
        };
        let basic = self.login.as_ref().map(basic).map(HeaderValue::try_from).transpose()?;
        let mut challenges = headers.get_all(WWW_AUTHENTICATE).into_iter().flat_map(|header| {
            http_auth::parse_challenges(header.to_str().unwrap_or_default()).unwrap_or_default()
        });
        let Some(bearer) = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))
        else {
            return Ok(basic);
        };
        let parameter = |name: &str| {
            let found = bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
            found.map(|(_, value)| value.to_unescaped())
        };
        let realm = parameter("realm").and_then(|realm| Url::parse(&realm).ok());
        let mut realm = realm.context("the registry does not say where its tokens are")?;
        ensure!(
            basic.is_none() || realm.scheme() == "https" || self.base.scheme() == "http",
            "the registry asks for the login without TLS"
        );
        realm
            .query_pairs_mut()
            .extend_pairs(parameter("service").map(|service| ("service", service)))
            .append_pair("scope", &format!("repository:{}:pull", self.repository));
        let response = succeeded(self.follow(Method::GET, realm, &HeaderMap::new(), basic).await?).await?;
        let reply: Value =
            serde_json::from_slice(&document(Bytes::new(), response).await?).unwrap_or_default();
        let token = reply["token"]
            .as_str()
            .or(reply["access_token"].as_str())
            .context("the registry gave no token")?;
        Ok(Some(format!("Bearer {token}").try_into()?))
    }

    async fn follow(
        &self,
        method: Method,
        url: Url,
        headers: &HeaderMap,
        login: Option<HeaderValue>,
    ) -> Result<Response> {
        let response = self.web.follow(method, url, headers, login).await;
        response.map_err(|error| error.downcast().map_or_else(|other| other, unreachable))
    }
}

/// A failure that may not come again.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Passing(pub String);

/// `start` and the rest of a small answer.
pub(crate) async fn document(start: Bytes, mut response: Response) -> Result<Bytes> {
    let mut bytes = Vec::from(start);
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        bytes.extend_from_slice(&chunk);
        ensure!(
            bytes.len() <= MAX_DOCUMENT_BYTES,
            "the registry's answer is over {} MiB",
            MAX_DOCUMENT_BYTES >> 20
        );
    }
    Ok(bytes.into())
}

/// It holds no URL, since a signed one is as good as a login.
pub(crate) fn unreachable(error: reqwest::Error) -> anyhow::Error {
    Passing(format!(
        "the registry cannot be reached: {}",
        anyhow::Error::from(error.without_url()).root_cause()
    ))
    .into()
}

async fn succeeded(response: Response) -> Result<Response> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let body = document(Bytes::new(), response).await.unwrap_or_default();
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let complaint =
        body["errors"][0]["message"].as_str().map(|message| format!(": {message}")).unwrap_or_default();
    let message = format!("the registry answered {status}{complaint:.MAX_COMPLAINT_CHARACTERS$}");
    Err(if status.is_server_error() { Passing(message).into() } else { anyhow!(message) })
}

fn certificates(registry: &str) -> impl Iterator<Item = Certificate> {
    let folders = CERTIFICATE_FOLDERS.map(|folder| fs::read_dir(format!("{folder}/{registry}")));
    let files = folders.into_iter().flatten().flatten().flatten().map(|entry| entry.path());
    files
        .filter(|file| file.extension().is_some_and(|extension| extension == "crt"))
        .filter_map(|file| Certificate::from_pem_bundle(&fs::read(file).ok()?).ok())
        .flatten()
}
