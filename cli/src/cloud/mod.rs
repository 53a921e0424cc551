//! The renter's commands as a client of IO Cloud. They need no wallet and no RPC node.

pub mod cluster;
mod follow;
mod node;
pub mod run;
mod view;
pub mod volume;

use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::TryStreamExt;
use ionet_client::api::ErrorReply;
use ionet_cloud::Login;
use ionet_cloud::wire::{Job, List};
use ionet_rent::{LocalFiles, Settings};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::AsyncRead;
use tokio_util::io::StreamReader;

use crate::context::Context;
use crate::failure::{failure, invalid};
use crate::files;
use crate::renting::Printer;

pub const UNREACHABLE: &str = "CloudUnreachable";
/// It rides out a restart of the cloud.
const PATIENCE: Duration = Duration::from_secs(20);
const RETRY: Duration = Duration::from_millis(500);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Cloud {
    pub url: Url,
    key: String,
    http: reqwest::Client,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Context {
    pub fn login(&self) -> Result<Option<Login>> {
        let path = self.home().join(Login::FILE);
        match files::read_json::<Login>(&path)? {
            Some(login) if login.version != Login::VERSION => {
                Err(files::FileError::too_new(&path, login.version).into())
            }
            login => Ok(login),
        }
    }

    /// Where a key goes that was not saved with its own URL.
    pub fn cloud_url(&self) -> Result<Option<String>> {
        let saved = self.login()?.map(|login| login.url);
        Ok(variable("IONET_CLOUD_URL").or(saved).or(self.network_in_use()?.and_then(|file| file.cloud_url)))
    }

    /// The cloud that renting goes through, if there is a key for one.
    pub fn cloud(&self) -> Result<Option<Cloud>> {
        if self.globals.no_cloud {
            return Ok(None);
        }
        match (variable("IONET_API_KEY"), variable("IONET_CLOUD_URL"), self.login()?) {
            (Some(key), ..) => {
                let url = self
                    .cloud_url()?
                    .ok_or_else(|| invalid("IONET_API_KEY is set, so set IONET_CLOUD_URL too"))?;
                Cloud::new(&url, key).map(Some)
            }
            // A saved key goes only to the cloud that it was saved for.
            (None, url, Some(login))
                if url
                    .as_deref()
                    .is_none_or(|url| url.trim_end_matches('/') == login.url.trim_end_matches('/')) =>
            {
                Cloud::new(&login.url, login.api_key).map(Some)
            }
            (None, Some(_), _) => Err(invalid(
                "there is no key for IONET_CLOUD_URL; set IONET_API_KEY, run `ionet login`, or pass --no-cloud",
            )),
            (None, None, _) => Ok(None),
        }
    }

    pub fn local_files(&self, printer: &Printer) -> LocalFiles {
        let printer = printer.clone();
        LocalFiles::new(Settings::new(self.progress_store()).on_event(move |event| printer.print(event)))
    }
}

pub fn needs_wallet(what: &str) -> anyhow::Error {
    invalid(format!("{what} is for rentals of your own wallet, and you are using IO Cloud; pass --no-cloud"))
}

impl Cloud {
    pub fn new(url: &str, key: String) -> Result<Self> {
        let typed = if url.contains("://") { url.into() } else { format!("https://{url}") };
        let url = Url::parse(&typed).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or_else(|| invalid("a cloud's URL is like https://cloud.example"))?;
        if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(invalid("an API key is one word, which begins with ionet_key_"));
        }
        let http = reqwest::Client::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(reqwest::redirect::Policy::none());
        Ok(Self { url, key, http: http.build()? })
    }

    /// `route` follows `/v1`. Each part of it stays one part, whatever it holds.
    pub fn request(&self, method: Method, route: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("the URL has a host").pop_if_empty().push("v1").extend(route);
        let request = self.http.request(method, url).bearer_auth(&self.key);
        request.header("idempotency-key", format!("{:032x}", rand::random::<u128>()))
    }

    /// Each try has the same idempotency key, so a write whose reply was lost is not made twice.
    pub async fn send(&self, mut request: RequestBuilder) -> Result<Response> {
        let give_up = Instant::now() + PATIENCE;
        loop {
            let again = request.try_clone().filter(|_| Instant::now() < give_up);
            let (error, may_pass) = match request.send().await {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) => {
                    let status = response.status();
                    let may_pass = matches!(status.as_u16(), 429 | 502..=504);
                    let error = match response.json::<ErrorReply>().await {
                        Ok(ErrorReply { error }) if !may_pass => failure(&error.name, error.message),
                        Ok(ErrorReply { error }) => failure(UNREACHABLE, error.message),
                        Err(_) => failure(UNREACHABLE, format!("{} answered {status}", self.url)),
                    };
                    (error, may_pass)
                }
                Err(error) => (
                    failure(
                        UNREACHABLE,
                        format!("cannot reach {}: {}", self.url, anyhow::Error::from(error).root_cause()),
                    ),
                    true,
                ),
            };
            request = again.filter(|_| may_pass).ok_or(error)?;
            tokio::time::sleep(RETRY).await;
        }
    }

    pub async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let reply = self.send(request).await?.json().await;
        reply.map_err(|_| {
            failure(UNREACHABLE, format!("the answer of {} broke off, or is not IO Cloud's", self.url))
        })
    }

    pub async fn get<T: DeserializeOwned>(&self, route: &[&str], query: &[(&str, &str)]) -> Result<T> {
        self.json(self.request(Method::GET, route).query(query)).await
    }

    pub async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &[&str],
        body: &impl Serialize,
    ) -> Result<T> {
        self.json(self.request(method, route).json(body)).await
    }

    pub async fn every<T: DeserializeOwned>(&self, route: &[&str], query: &[(&str, &str)]) -> Result<Vec<T>> {
        let (mut items, mut cursor) = (Vec::new(), None::<String>);
        loop {
            let query = Vec::from_iter(
                query
                    .iter()
                    .copied()
                    .chain([("limit", "1000")])
                    .chain(cursor.as_deref().map(|cursor| ("cursor", cursor))),
            );
            let page: List<T> = self.get(route, &query).await?;
            items.extend(page.items);
            cursor = page.next;
            if cursor.is_none() {
                return Ok(items);
            }
        }
    }

    pub async fn download(
        &self,
        route: &[&str],
        query: &[(&str, &str)],
    ) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        let response = self.send(self.request(Method::GET, route).query(query)).await?;
        Ok(StreamReader::new(Box::pin(response.bytes_stream().map_err(std::io::Error::other))))
    }

    pub async fn job(&self, id_or_name: &str) -> Result<Job> {
        self.get(&["jobs", id_or_name.trim()], &[]).await
    }
}
