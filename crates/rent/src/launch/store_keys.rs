//! Trading the keys in the renter's shell for temporary ones that reach only the job's folder, through STS.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use chrono::DateTime;
use ionet_client::Pubkey;
use ionet_egress::{Egress, body_within};
use ionet_job::spec::CHECK_OBJECT;
use ionet_job::volume::folder_in_store;
use ionet_job::{Job, Store, StoreKeys};
use reqwest::{Client, StatusCode, Url};
use rusty_s3::S3Action;
use serde::Deserialize;
use serde_json::json;

use crate::Error;

const HOUR: Duration = Duration::from_hours(1);
/// For the wait before the job starts, and for storing its outputs.
const MARGIN_HOURS: u32 = 1;
/// Beyond the job's own hours, where the store allows it: for extensions, and for uploads that are retried.
const SPARE_HOURS: u32 = 7 * 24;
const AMAZON_MOST_HOURS: u32 = 36;
/// Of SeaweedFS and Ceph.
const COMMON_MOST_HOURS: u32 = 12;
const PATIENCE: Duration = Duration::from_secs(30);
const MAX_REPLY_BYTES: usize = 1 << 20;
const FORM: &str = "application/x-www-form-urlencoded";

pub struct Limited {
    pub store: Store,
    /// The most hours that the rental can have before these keys expire.
    pub hours: u32,
}

/// None unless the job's store has only the shell's keys.
pub async fn limit(job: &Job, cluster: &Pubkey, egress: &Egress) -> Result<Option<Limited>> {
    let Some((store, keys)) = job.spec.store.as_ref().zip(job.shell_keys.as_ref()) else { return Ok(None) };
    let must_read = job.spec.has_state() || job.spec.volume.is_some();
    let named_folder = job.name.as_deref().filter(|_| must_read).map(folder_in_store);
    let limited = async {
        Exchange::new(store, keys, must_read, named_folder, egress)?.limit(cluster, job.hours).await
    };
    limited.await.map(Some).map_err(|cause| {
        let cure = match cause.is::<CopiesAnything>() {
            true => {
                "Any of its keys may do so too. Use a store that holds nothing else, or a proxy that refuses \
                     copies. Then name its key"
                    .to_owned()
            }
            false => {
                format!("Make a key that may reach only s3://{}/{}, and name it", store.bucket, store.prefix)
            }
        };
        let message = format!(
            "the store for the outputs cannot be written without giving the host your own key: {cause:#}. \
             {cure} under `store`, as `access_key: {{env: NAME}}` and `secret_key: {{env: NAME}}`. \
             Nothing was booked"
        );
        Error::StoreKeyNotLimited(message).into()
    })
}

#[derive(Debug, thiserror::Error)]
#[error("it lets a temporary key copy objects from outside the job's folder")]
struct CopiesAnything;

struct Exchange<'a> {
    store: &'a Store,
    keys: &'a StoreKeys,
    must_read: bool,
    /// What belongs to the job's name.
    named_folder: Option<String>,
    endpoint: Url,
    http: Client,
}

impl<'a> Exchange<'a> {
    fn new(
        store: &'a Store,
        keys: &'a StoreKeys,
        must_read: bool,
        named_folder: Option<String>,
        egress: &Egress,
    ) -> Result<Self> {
        ensure!(
            !store.prefix.contains(['*', '?', '$']),
            "a policy would take its `*`, `?` or `$` for a wildcard"
        );
        let (http, endpoint) = (egress.client().timeout(PATIENCE).build()?, store.endpoint.parse()?);
        egress.check(&endpoint)?;
        Ok(Self { store, keys, must_read, named_folder, endpoint, http })
    }

    fn is_amazon(&self) -> bool {
        self.endpoint.domain().is_some_and(|domain| domain.ends_with(".amazonaws.com"))
    }

    async fn limit(&self, cluster: &Pubkey, job_hours: u32) -> Result<Limited> {
        let issued = self.longest_keys(cluster, job_hours).await?;
        let expiry =
            DateTime::parse_from_rfc3339(&issued.expiration).context("the store's answer is not STS's")?;
        // Rounded to the nearest hour, since two clocks are compared.
        let life = SystemTime::from(expiry).duration_since(SystemTime::now()).unwrap_or_default() + HOUR / 2;
        let hours = u32::try_from(life.as_secs() / HOUR.as_secs())?.saturating_sub(MARGIN_HOURS);
        ensure!(hours >= job_hours, "its temporary keys cover {hours} hours, and the job has {job_hours}");
        let keys = StoreKeys {
            access_key: issued.access_key_id,
            secret_key: issued.secret_access_key,
            session_token: Some(issued.session_token),
        };
        if !self.is_amazon() {
            self.require_confined(&keys, cluster).await?;
        }
        Ok(Limited { store: self.store.clone().with_keys(keys), hours })
    }

    /// A store refuses a life that is over its limit, and does not say what that is in a standard way.
    async fn longest_keys(&self, cluster: &Pubkey, job_hours: u32) -> Result<Issued> {
        let mut refusal = String::new();
        let lives = [job_hours + SPARE_HOURS, AMAZON_MOST_HOURS, COMMON_MOST_HOURS];
        for hours in lives.into_iter().skip(self.is_amazon().into()) {
            let reply = self.ask(cluster, HOUR * hours).await?;
            let (status, body) = (reply.status(), body_within(reply, MAX_REPLY_BYTES).await?);
            match quick_xml::de::from_reader::<_, Reply>(&body[..]).unwrap_or_default() {
                Reply { granted: Some(granted), .. } => return Ok(granted.credentials),
                Reply { error: Some(error), .. } => refusal = format!("{status} ({})", error.code),
                _ => refusal = status.to_string(),
            }
        }
        bail!("asked for temporary keys, it answered {refusal}; check the keys, and that it offers STS")
    }

    async fn ask(&self, cluster: &Pubkey, life: Duration) -> Result<reqwest::Response> {
        // At Amazon, `AssumeRole` needs a role to have been made. Other stores take it for the caller's own rights.
        let (url, action, name) = match self.is_amazon() {
            true => {
                (format!("https://sts.{}.amazonaws.com/", self.store.region), "GetFederationToken", "Name")
            }
            false => (self.endpoint.to_string(), "AssumeRole", "RoleSessionName"),
        };
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("Action", action), ("Version", "2011-06-15"), (name, "ionet")])
            .append_pair("DurationSeconds", &life.as_secs().to_string())
            .append_pair("Policy", &self.policy(cluster))
            .finish();
        let StoreKeys { access_key, secret_key, session_token } = self.keys;
        let identity = Credentials::new(access_key, secret_key, session_token.clone(), None, "shell").into();
        let signing = SigningParams::builder().identity(&identity).region(&self.store.region).name("sts");
        let signing = signing.time(SystemTime::now()).settings(SigningSettings::default()).build()?.into();
        let headers = [("content-type", FORM)];
        let signable =
            SignableRequest::new("POST", &url, headers.into_iter(), SignableBody::Bytes(body.as_bytes()))?;
        let (signed, _) = sign(signable, &signing)?.into_parts();
        let mut request = self.http.post(&url);
        for (name, value) in signed.headers().chain(headers) {
            request = request.header(name, value);
        }
        request.body(body).send().await.map_err(unreachable)
    }

    fn policy(&self, cluster: &Pubkey) -> String {
        let bucket = format!("arn:aws:s3:::{}/", self.store.bucket);
        let prefix = format!("{bucket}{}", self.store.prefix);
        let mut actions = vec!["s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"];
        actions.extend(self.must_read.then_some("s3:GetObject"));
        if !self.is_amazon() {
            // SeaweedFS has names of its own for an upload in parts. MinIO refuses names that it does not know.
            actions.push("s3:*Upload*");
        }
        let mut allowed = vec![format!("{prefix}{cluster}/*"), format!("{prefix}{CHECK_OBJECT}*")];
        allowed.extend(self.named_folder.iter().map(|folder| format!("{prefix}{folder}*")));
        // SeaweedFS resolves `..` after it has consulted the policy.
        let denied = [format!("{bucket}*/../*"), format!("{bucket}*/..")];
        let statements = json!([
            {"Effect": "Allow", "Action": actions, "Resource": allowed},
            {"Effect": "Deny", "Action": ["s3:*"], "Resource": denied},
        ]);
        json!({"Version": "2012-10-17", "Statement": statements}).to_string()
    }

    /// Not every store holds a key to its policy, so the new one is tried on an empty object beside the job's folder.
    async fn require_confined(&self, lent: &StoreKeys, cluster: &Pubkey) -> Result<()> {
        let (bucket, prefix) = (ionet_store::locate(self.store)?, &self.store.prefix);
        let (own, lent) = (credentials(self.keys), credentials(lent));
        let (beside, inside) =
            (format!("{prefix}.ionet-beside-{cluster}"), format!("{prefix}{cluster}/{CHECK_OBJECT}"));
        let put = async |keys, key: &str, source: Option<&str>| {
            let (mut action, header) = (bucket.put_object(Some(keys), key), "x-amz-copy-source");
            let source = source.map(|source| bucket.object_url(source));
            if let Some(source) = &source {
                action.headers_mut().insert(header, source.path().to_owned());
            }
            let mut request = self.http.put(action.sign(HOUR)).header("content-length", 0);
            if let Some(source) = &source {
                request = request.header(header, source.path());
            }
            anyhow::Ok(request.send().await.map_err(unreachable)?.status())
        };
        let tried = async {
            let status = put(&own, &beside, None).await?;
            ensure!(status.is_success(), "it answered {status} to a write; check the bucket and the keys");
            let status = put(&lent, &beside, None).await?;
            ensure!(
                status == StatusCode::FORBIDDEN,
                "it lets a temporary key write outside the job's folder"
            );
            // A copy tells even a key that may not read what an object's hash is.
            let status = put(&lent, &inside, Some(&beside)).await?;
            ensure!(status == StatusCode::FORBIDDEN, CopiesAnything);
            Ok(())
        };
        let outcome = tried.await;
        for key in [&beside, &inside] {
            self.http.delete(bucket.delete_object(Some(&own), key).sign(HOUR)).send().await.ok();
        }
        outcome
    }
}

fn credentials(keys: &StoreKeys) -> rusty_s3::Credentials {
    match &keys.session_token {
        Some(token) => rusty_s3::Credentials::new_with_token(&keys.access_key, &keys.secret_key, token),
        None => rusty_s3::Credentials::new(&keys.access_key, &keys.secret_key),
    }
}

/// The error's own words would repeat a signed URL.
fn unreachable(error: reqwest::Error) -> anyhow::Error {
    anyhow!("it cannot be reached from here ({})", anyhow::Error::from(error.without_url()).root_cause())
}

#[derive(Default, Deserialize)]
struct Reply {
    #[serde(rename = "AssumeRoleResult", alias = "GetFederationTokenResult")]
    granted: Option<Granted>,
    #[serde(rename = "Error")]
    error: Option<Refused>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Granted {
    credentials: Issued,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Issued {
    access_key_id: String,
    secret_access_key: String,
    session_token: String,
    expiration: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Refused {
    code: String,
}
