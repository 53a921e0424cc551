//! Turning the inputs that have a URL into a list of files, which a node can fetch with none of the renter's keys.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ionet_egress::{Egress, body_within};
use ionet_job::file::HubPath;
use ionet_job::spec::{MAX_DOWNLOADS, check_path};
use ionet_job::{Download, Job, Origin, RemoteInput, Store};
use ionet_store::{Bucket, Patience};
use reqwest::header::LINK;
use reqwest::{Client, StatusCode, Url, redirect};
use serde::Deserialize;

use crate::Error;

/// A node has half an hour to get ready, and the rest is for clocks that differ.
const SIGNATURE_LIFETIME: Duration = Duration::from_hours(2);
const HUB_PATIENCE: Duration = Duration::from_secs(30);
const MAX_LISTING_BYTES: usize = 64 << 20;
const MAX_REDIRECTS: usize = 5;
const HUB_TOKEN: &str = "HF_TOKEN";

/// With its bucket, a download's `url` is its key, which is signed when it is sent.
#[derive(Default)]
pub(crate) struct Downloads(Vec<(Option<Bucket>, Vec<Download>)>);

impl Downloads {
    /// So a missing object is found before anything is booked.
    pub async fn list(job: &Job, egress: &Egress) -> crate::Result<Self> {
        let mut all = Self::default();
        for RemoteInput { shown, origin, to } in &job.remote_inputs {
            let listed = match origin {
                Origin::Web(url) => Ok((
                    None,
                    vec![Download { url: url.to_string(), to: to.clone(), bytes: None, token: None }],
                )),
                Origin::Bucket(store) => of_bucket(store, to, egress).await,
                Origin::Hub(hub) => {
                    let token = job.spec.secrets.get(HUB_TOKEN).or(job.spec.env.get(HUB_TOKEN));
                    of_hub(hub, to, token, egress).await.map(|files| (None, files))
                }
            };
            let checked = listed.and_then(|(bucket, files)| {
                ensure!(!files.is_empty(), "there is no such file or folder");
                files.iter().try_for_each(|file| check_path(&file.to))?;
                Ok((bucket, files))
            });
            all.0.push(
                checked.map_err(|cause| Error::InputNotFound(format!("cannot read {shown}: {cause:#}")))?,
            );
        }
        if all.files().count() > MAX_DOWNLOADS {
            return Err(Error::InvalidJob(format!(
                "its inputs' URLs hold over {MAX_DOWNLOADS} files; pack them"
            )));
        }
        Ok(all)
    }

    fn files(&self) -> impl Iterator<Item = &Download> {
        self.0.iter().flat_map(|(_, files)| files)
    }

    /// Of those whose size is known.
    pub fn bytes(&self) -> u64 {
        self.files().filter_map(|file| file.bytes).fold(0, u64::saturating_add)
    }

    pub fn signed(&self) -> Vec<Download> {
        let sign = |bucket: &Option<Bucket>, file: &Download| {
            let url = bucket.as_ref().map(|bucket| bucket.signed_url(&file.url, SIGNATURE_LIFETIME));
            Download { url: url.unwrap_or_else(|| file.url.clone()), ..file.clone() }
        };
        self.0.iter().flat_map(|(bucket, files)| files.iter().map(|file| sign(bucket, file))).collect()
    }
}

async fn of_bucket(store: &Store, to: &str, egress: &Egress) -> Result<(Option<Bucket>, Vec<Download>)> {
    let (bucket, key) = (Bucket::connect(store, egress, Patience::CHECK)?, &store.prefix);
    let file = |url, to, bytes| Download { url, to, bytes: Some(bytes), token: None };
    let folder = if key.is_empty() { String::new() } else { format!("{key}/") };
    // Some stores answer for a folder as for an empty object.
    let size = if key.is_empty() { None } else { bucket.size_of(key).await? };
    let objects = match size {
        Some(1..) => Vec::new(),
        Some(0) => bucket.list(&folder, MAX_DOWNLOADS).await.unwrap_or_default(),
        None => bucket.list(&folder, MAX_DOWNLOADS).await?,
    };
    let within = objects.into_iter().filter_map(|object| {
        let name =
            object.key.strip_prefix(&folder).filter(|name| !name.is_empty() && !name.ends_with('/'))?;
        Some(file(object.key.clone(), format!("{to}/{name}"), object.bytes))
    });
    let mut files = Vec::from_iter(within);
    if files.is_empty() {
        files.extend(size.map(|bytes| file(key.clone(), to.into(), bytes)));
    }
    Ok((Some(bucket), files))
}

#[derive(Deserialize)]
struct HubEntry {
    r#type: String,
    path: String,
    size: Option<u64>,
}

async fn of_hub(hub: &HubPath, to: &str, token: Option<&String>, egress: &Egress) -> Result<Vec<Download>> {
    egress.check(&hub.endpoint)?;
    // A repository that was renamed redirects within the hub.
    let origin = hub.endpoint.origin();
    let within_hub = redirect::Policy::custom(move |next| {
        if next.url().origin() == origin && next.previous().len() < MAX_REDIRECTS {
            next.follow()
        } else {
            next.stop()
        }
    });
    let http = &egress.client().redirect(within_hub).timeout(HUB_PATIENCE).build()?;
    let wanted = hub.path.join("/");
    let entries = match (hub_tree(http, hub, &hub.path, true, token).await?, hub.path.split_last()) {
        (Some(entries), _) => entries,
        // A file is listed only in its folder.
        (None, Some((_, folder))) => hub_tree(http, hub, folder, false, token).await?.unwrap_or_default(),
        (None, None) => bail!("there is no such repository or revision"),
    };
    let download = |entry: HubEntry| {
        let within = std::path::Path::new(&entry.path)
            .strip_prefix(&wanted)
            .ok()
            .filter(|_| entry.r#type == "file")?;
        let to = if entry.path == wanted { to.into() } else { format!("{to}/{}", within.display()) };
        let kind = Some(hub.kind.as_str()).filter(|kind| *kind != "models");
        let parts = kind
            .into_iter()
            .chain(hub.repository.iter().map(String::as_str))
            .chain(["resolve", &hub.revision]);
        let url = hub_url(hub, parts.chain(entry.path.split('/'))).into();
        Some(Download { url, to, bytes: entry.size, token: token.map(|_| HUB_TOKEN.into()) })
    };
    Ok(entries.into_iter().filter_map(download).collect())
}

fn hub_url<'a>(hub: &HubPath, parts: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = hub.endpoint.clone();
    url.path_segments_mut().expect("the endpoint has a host").pop_if_empty().extend(parts);
    url
}

/// None if there is no such folder.
async fn hub_tree(
    http: &Client,
    hub: &HubPath,
    folder: &[String],
    is_deep: bool,
    token: Option<&String>,
) -> Result<Option<Vec<HubEntry>>> {
    let [owner, name] = &hub.repository;
    let mut url = hub_url(
        hub,
        ["api", &hub.kind, owner, name, "tree", &hub.revision]
            .into_iter()
            .chain(folder.iter().map(String::as_str)),
    );
    url.set_query(is_deep.then_some("recursive=true"));
    let (mut entries, mut room) = (Vec::new(), MAX_LISTING_BYTES);
    loop {
        let request =
            token.into_iter().fold(http.get(url.clone()), |request, token| request.bearer_auth(token));
        let response =
            request.send().await.map_err(|error| anyhow!("{}", anyhow::Error::from(error).root_cause()))?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND => return Ok(None),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                bail!("there is no such repository, or it needs {HUB_TOKEN} under the job's `secrets`")
            }
            status => bail!("Hugging Face answered {status}"),
        }
        let links = response.headers().get(LINK).and_then(|links| links.to_str().ok()).unwrap_or_default();
        let next = links
            .split(',')
            .find(|link| link.contains("rel=\"next\""))
            .and_then(|link| link.split(['<', '>']).nth(1));
        // Only its query is taken, so that the token goes to no other server.
        let next = next.and_then(|next| Url::parse(next).ok()).map(|next| next.query().map(String::from));
        let body = body_within(response, room).await?;
        // Each page counts for something, so that empty ones cannot go on for ever.
        room = room.saturating_sub(body.len().max(MAX_LISTING_BYTES / 1_000));
        entries.extend(
            serde_json::from_slice::<Vec<HubEntry>>(&body).context("its answer is not Hugging Face's")?,
        );
        ensure!(entries.len() <= 2 * MAX_DOWNLOADS, "it holds over {MAX_DOWNLOADS} files");
        let Some(query) = next else { return Ok(Some(entries)) };
        url.set_query(query.as_deref());
    }
}
