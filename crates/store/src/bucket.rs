//! Signed requests to a bucket. To a node, the server is a stranger's, so its replies are bounded and not repeated.

mod fence;
mod files;
mod listing;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use backon::{ExponentialBuilder, Retryable};
use ionet_egress::Egress;
use ionet_job::Store;
use ionet_job::spec::Style;
use reqwest::header::{CONTENT_LENGTH, ETAG, HeaderMap};
use reqwest::{Client, Method, Response, StatusCode, Url};
use rusty_s3::actions::CreateMultipartUpload;
use rusty_s3::{Credentials, S3Action, UrlStyle};
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;
use tokio::time::timeout;

pub use self::files::Extent;
pub use self::listing::Object;

pub const MAX_REQUESTS: usize = 8;
/// The servers, besides Amazon's, that refuse a bucket in the path: Alibaba's and CoreWeave's.
const NAMED_ONLY: [&str; 3] = [".aliyuncs.com", ".cwobject.com", ".cwlota.com"];
/// A page of a thousand long keys fits.
const MAX_REPLY_BYTES: usize = 2 << 20;
const MAX_TAG_BYTES: usize = 256;
const MAX_CODE_BYTES: usize = 64;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A request's share of a slow uplink.
const SLOWEST_BYTES_PER_SECOND: u64 = 32 << 10;
const SIGNATURE_LIFETIME: Duration = Duration::from_hours(1);
const FIRST_RETRY: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub struct Patience {
    pub retries: usize,
    /// Beyond the time to send a body.
    pub reply: Duration,
}

impl Patience {
    pub const TRANSFER: Self = Self { retries: 6, reply: Duration::from_secs(120) };
    pub const CHECK: Self = Self { retries: 2, reply: Duration::from_secs(15) };
}

/// It holds no URL, since a signed one is as good as a key.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("the store cannot be reached: {0}")]
    Unreachable(String),
    #[error("the store answered {status}{}", explain(*.status, .code))]
    Refused { status: StatusCode, code: String },
    #[error("the store's answer is not S3's; check the endpoint")]
    Unintelligible,
    #[error("the object is larger than the job's disk")]
    TooLarge,
    #[error("the node that took this one's place has stored a later copy")]
    Superseded,
    #[error("cannot use a file: {0}")]
    Archive(#[from] std::io::Error),
}

impl Failure {
    pub fn has_code(&self, wanted: &str) -> bool {
        matches!(self, Self::Refused { code, .. } if code == wanted)
    }

    fn may_pass(&self) -> bool {
        match self {
            Self::Unreachable(_) => true,
            // S3 reports a fault that comes after its status line under a 200.
            Self::Refused { status, code } => {
                matches!(status.as_u16(), 200 | 408 | 429 | 500..) || code == "RequestTimeout"
            }
            Self::Unintelligible | Self::TooLarge | Self::Superseded | Self::Archive(_) => false,
        }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self::Unreachable(anyhow::Error::from(error.without_url()).root_cause().to_string())
    }
}

fn explain(status: StatusCode, code: &str) -> String {
    let advice = match status.as_u16() {
        _ if code == "NoSuchBucket" => "; make the bucket first",
        _ if code == "AuthorizationQueryParametersError" => "; check the region",
        _ if code == "ExpiredToken" => "; the keys must outlast the job",
        300..=399 => "; a redirect is not followed, so check the endpoint and the region",
        401 | 403 => "; check the keys, and that they may write there",
        _ => "",
    };
    if code.is_empty() { advice.into() } else { format!(" ({code}){advice}") }
}

enum Payload<'a> {
    Text(&'a str),
    File(&'a Path, Extent),
}

struct Reply {
    tag: Option<String>,
    body: String,
}

#[derive(Clone)]
pub struct Bucket {
    bucket: rusty_s3::Bucket,
    /// None for a public bucket.
    credentials: Option<Credentials>,
    client: Client,
    patience: Patience,
    requests: Arc<Semaphore>,
    generation: Option<u64>,
    stored_bytes: Arc<AtomicU64>,
}

/// The bucket's URL, in the style that its server wants.
pub fn locate(store: &Store) -> Result<rusty_s3::Bucket> {
    let endpoint = Url::parse(&store.endpoint).context("the store's endpoint is not a URL")?;
    // Their certificates cover the bucket in the host's name, unless it has a dot.
    let wants_a_name = |domain: &str| {
        (domain.starts_with("s3") && domain.ends_with(".amazonaws.com"))
            || NAMED_ONLY.iter().any(|known| format!(".{domain}").ends_with(known))
    };
    let style = match store.style {
        Some(Style::Virtual) => UrlStyle::VirtualHost,
        None if endpoint.domain().is_some_and(wants_a_name) && !store.bucket.contains('.') => {
            UrlStyle::VirtualHost
        }
        _ => UrlStyle::Path,
    };
    rusty_s3::Bucket::new(endpoint, style, store.bucket.clone(), store.region.clone())
        .context("the store's endpoint is not an HTTP URL")
}

impl Bucket {
    pub fn connect(store: &Store, egress: &Egress, patience: Patience) -> Result<Self> {
        let bucket = locate(store)?;
        egress.check(bucket.base_url())?;
        let client = egress.client().connect_timeout(CONNECT_TIMEOUT).build()?;
        let credentials = (!store.access_key.is_empty()).then(|| match &store.session_token {
            Some(token) => Credentials::new_with_token(&store.access_key, &store.secret_key, token),
            None => Credentials::new(&store.access_key, &store.secret_key),
        });
        Ok(Self {
            bucket,
            credentials,
            client,
            patience,
            requests: Semaphore::new(MAX_REQUESTS).into(),
            generation: None,
            stored_bytes: Arc::default(),
        })
    }

    /// The size of each file or part that the store takes is added to `stored_bytes`.
    pub fn counting(self, stored_bytes: Arc<AtomicU64>) -> Self {
        Self { stored_bytes, ..self }
    }

    async fn put_whole(&self, key: &str, archive: &Path, extent: Extent) -> Result<(), Failure> {
        let mut action = self.bucket.put_object(self.credentials.as_ref(), key);
        let headers = self.label(&mut action);
        self.commit(key, Method::PUT, &action, Payload::File(archive, extent), headers).await?.tag().map(drop)
    }

    pub async fn put_empty(&self, key: &str) -> Result<(), Failure> {
        let action = self.bucket.put_object(self.credentials.as_ref(), key);
        self.send(Method::PUT, &action, Payload::Text("")).await?.tag().map(drop)
    }

    /// Returns false if there is no such object.
    pub async fn get(&self, key: &str, to: &Path, most_bytes: u64) -> Result<bool, Failure> {
        let (action, silent) = (self.bucket.get_object(self.credentials.as_ref(), key), |_| {
            Failure::Unreachable("it fell silent".into())
        });
        let attempt = || async {
            let request = self.client.get(action.sign(SIGNATURE_LIFETIME)).send();
            let mut response = timeout(self.patience.reply, request).await.map_err(silent)??;
            if !response.status().is_success() {
                return match Reply::read(response).await {
                    // S3 says the second to keys that may not list the bucket.
                    Err(failure) if !failure.has_code("NoSuchKey") && !failure.has_code("AccessDenied") => {
                        Err(failure)
                    }
                    _ => Ok(false),
                };
            }
            let (mut file, mut room) = (tokio::fs::File::create(to).await?, most_bytes);
            while let Some(chunk) = timeout(self.patience.reply, response.chunk()).await.map_err(silent)?? {
                room = room.checked_sub(chunk.len() as u64).ok_or(Failure::TooLarge)?;
                file.write_all(&chunk).await?;
            }
            Ok(file.flush().await.map(|()| true)?)
        };
        attempt.retry(self.backoff()).when(Failure::may_pass).await
    }

    pub async fn delete(&self, key: &str) -> Result<(), Failure> {
        let action = self.bucket.delete_object(self.credentials.as_ref(), key);
        self.send(Method::DELETE, &action, Payload::Text("")).await.map(drop)
    }

    /// Starts an upload in parts, and gives its id.
    async fn begin(&self, key: &str) -> Result<String, Failure> {
        let mut action = self.bucket.create_multipart_upload(self.credentials.as_ref(), key);
        let headers = self.label(&mut action);
        let reply = self.send_with(Method::POST, &action, Payload::Text(""), headers).await?;
        let begun =
            CreateMultipartUpload::parse_response(&reply.body).map_err(|_| Failure::Unintelligible)?;
        Ok(begun.upload_id().into())
    }

    /// Gives the part's tag.
    async fn put_part(
        &self,
        key: &str,
        upload: &str,
        number: u16,
        archive: &Path,
        extent: Extent,
    ) -> Result<String, Failure> {
        let action = self.bucket.upload_part(self.credentials.as_ref(), key, number, upload);
        self.send(Method::PUT, &action, Payload::File(archive, extent)).await?.tag()
    }

    async fn finish(&self, key: &str, upload: &str, tags: &[String]) -> Result<(), Failure> {
        let tags: Vec<&str> = tags.iter().map(String::as_str).collect();
        let action =
            self.bucket.complete_multipart_upload(self.credentials.as_ref(), key, upload, tags.into_iter());
        let body = action.clone().body();
        let reply = self.commit(key, Method::POST, &action, Payload::Text(&body), HeaderMap::new()).await?;
        if reply.body.contains("<CompleteMultipartUploadResult") {
            Ok(())
        } else {
            Err(Failure::Unintelligible)
        }
    }

    async fn abort(&self, key: &str, upload: &str) -> Result<(), Failure> {
        let action = self.bucket.abort_multipart_upload(self.credentials.as_ref(), key, upload);
        self.send(Method::DELETE, &action, Payload::Text("")).await.map(drop)
    }

    async fn send<'a>(
        &self,
        method: Method,
        action: &impl S3Action<'a>,
        payload: Payload<'_>,
    ) -> Result<Reply, Failure> {
        self.send_with(method, action, payload, HeaderMap::new()).await
    }

    async fn send_with<'a>(
        &self,
        method: Method,
        action: &impl S3Action<'a>,
        payload: Payload<'_>,
        headers: HeaderMap,
    ) -> Result<Reply, Failure> {
        let _place = self.requests.acquire().await;
        let attempt =
            || self.attempt(method.clone(), action.sign(SIGNATURE_LIFETIME), &payload, headers.clone());
        let reply = attempt.retry(self.backoff()).when(Failure::may_pass).await?;
        if let Payload::File(_, extent) = payload {
            self.stored_bytes.fetch_add(extent.bytes, Ordering::Relaxed);
        }
        Ok(reply)
    }

    fn backoff(&self) -> ExponentialBuilder {
        ExponentialBuilder::new()
            .with_min_delay(FIRST_RETRY)
            .with_max_times(self.patience.retries)
            .with_jitter()
    }

    async fn attempt(
        &self,
        method: Method,
        url: Url,
        payload: &Payload<'_>,
        headers: HeaderMap,
    ) -> Result<Reply, Failure> {
        let (body, bytes) = match *payload {
            Payload::Text(text) => (text.to_owned().into(), text.len() as u64),
            Payload::File(archive, extent) => (extent.body(archive).await?, extent.bytes),
        };
        let timeout = self.patience.reply + Duration::from_secs(bytes / SLOWEST_BYTES_PER_SECOND);
        let request =
            self.client.request(method, url).headers(headers).header(CONTENT_LENGTH, bytes).timeout(timeout);
        Reply::read(request.body(body).send().await?).await
    }
}

impl Reply {
    async fn read(mut response: Response) -> Result<Self, Failure> {
        let (status, mut body) = (response.status(), Vec::new());
        let tag = response.headers().get(ETAG).and_then(|tag| tag.to_str().ok());
        let tag = tag.filter(|tag| tag.len() <= MAX_TAG_BYTES).map(String::from);
        while body.len() < MAX_REPLY_BYTES
            && let Some(chunk) = response.chunk().await?
        {
            body.extend(chunk);
        }
        let body = String::from_utf8_lossy(&body).into_owned();
        // The rest of an error repeats the key's id and the signed request.
        let code = body.split_once("<Code>").map(|(_, rest)| {
            rest.chars().take_while(char::is_ascii_alphanumeric).take(MAX_CODE_BYTES).collect::<String>()
        });
        if code.is_some() || !status.is_success() {
            return Err(Failure::Refused { status, code: code.unwrap_or_default() });
        }
        Ok(Self { tag, body })
    }

    /// A store tags what it keeps. A web server that says 200 to anything does not.
    fn tag(self) -> Result<String, Failure> {
        self.tag.ok_or(Failure::Unintelligible)
    }
}
