//! The inputs that are named by a URL.

use url::Url;

use super::renter::Renter;
use super::store;
use crate::Store;

const HUB: &str = "https://huggingface.co";

#[derive(Clone, PartialEq, Eq)]
pub struct RemoteInput {
    /// For people. It has no query and no login, which may be secrets.
    pub shown: String,
    pub origin: Origin,
    /// The absolute path that the file or folder has in the container.
    pub to: String,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Origin {
    Web(Url),
    /// The `prefix` is an object's key, or a folder's. The keys are the renter's own, or empty for a public bucket.
    Bucket(Store),
    Hub(HubPath),
}

/// A file or folder of a repository on Hugging Face.
#[derive(Clone, PartialEq, Eq)]
pub struct HubPath {
    pub endpoint: Url,
    /// `models`, `datasets` or `spaces`.
    pub kind: String,
    pub repository: [String; 2],
    pub revision: String,
    pub path: Vec<String>,
}

/// The origin, how it is shown, and the last part of its name.
pub fn read(typed: &str, own: Option<&Store>, renter: &Renter) -> Result<(Origin, String, String), String> {
    let (scheme, rest) = typed.split_once("://").unwrap_or_default();
    let last = rest.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    match &*scheme.to_lowercase() {
        "s3" => Ok((Origin::Bucket(store::for_reading(typed, own, renter)?), typed.into(), last.into())),
        "hf" => {
            let hub = hub(rest, renter)?;
            let name = hub.path.last().unwrap_or(&hub.repository[1]).clone();
            Ok((Origin::Hub(hub), typed.into(), name))
        }
        "https" | "http" => {
            let url = Url::parse(typed).map_err(|error| format!("it is not a URL: {error}"))?;
            if url.authority().contains('@') {
                return Err("a job file holds no secrets, so take the login out of the URL".into());
            }
            let name = url.path_segments().and_then(Iterator::last).unwrap_or_default();
            let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy().replace('/', "_");
            let shown = url[..url::Position::AfterPath].into();
            Ok((Origin::Web(url), shown, name))
        }
        _ => Err(format!("`{scheme}://` cannot be fetched; `s3://`, `hf://` and `https://` can")),
    }
}

fn hub(text: &str, renter: &Renter) -> Result<HubPath, String> {
    let mut parts = text.split('/').filter(|part| !part.is_empty()).map(String::from).peekable();
    let kind = parts.next_if(|first| ["models", "datasets", "spaces"].contains(&first.as_str()));
    let (owner, name) =
        parts.next().zip(parts.next()).ok_or("write it as hf://OWNER/NAME or hf://datasets/OWNER/NAME")?;
    let (name, revision) = name.split_once('@').unwrap_or((&name, "main"));
    let endpoint = renter.variable("HF_ENDPOINT").unwrap_or_else(|| HUB.into());
    let endpoint = Url::parse(&endpoint).ok().filter(Url::has_host).ok_or("HF_ENDPOINT is not a URL")?;
    Ok(HubPath {
        endpoint,
        kind: kind.unwrap_or_else(|| "models".into()),
        revision: percent_encoding::percent_decode_str(revision).decode_utf8_lossy().into(),
        repository: [owner, name.into()],
        path: parts.collect(),
    })
}
