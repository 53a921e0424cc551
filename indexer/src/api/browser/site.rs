//! The explorer's pages, which may also connect to the network's gateway.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use axum::extract::State;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use ionet_client::events::NetworkChanged;
use sqlx::query_scalar;
use tokio::time::timeout;
use url::Url;

use crate::api::App;
use crate::api::error::Refusal;
use crate::database::{Database, Packed};

/// With the database down, the page is still served.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Site {
    files: ionet_site::Site,
    /// The gateway's sources for the policy, as they were last read.
    gateway: Mutex<String>,
}

impl Site {
    pub fn new(folder: Option<PathBuf>) -> Result<Self> {
        Ok(Self { files: ionet_site::Site::new("index.html", folder)?, gateway: Mutex::default() })
    }

    async fn gateway_sources(&self, database: &Database) -> String {
        let read = async {
            let select = query_scalar::<_, Packed<NetworkChanged>>("SELECT state FROM network");
            select.fetch_one(&mut *database.read().await?).await
        };
        let network = timeout(PATIENCE, read).await;
        let mut known = self.gateway.lock().unwrap_or_else(PoisonError::into_inner);
        if let Ok(Ok(Packed(network))) = network {
            *known = sources(&network.services.gateway_url).unwrap_or_default();
        }
        known.clone()
    }
}

/// A URL's origin, for requests and for WebSockets.
fn sources(url: &str) -> Option<String> {
    let origin = Url::parse(url).ok()?.origin().ascii_serialization();
    let rest = origin.strip_prefix("http")?;
    // A host may hold `;` or `*`, which would widen the policy.
    let is_plain = rest.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-:/".contains(&byte));
    is_plain.then(|| format!(" http{rest} ws{rest}"))
}

pub async fn serve(
    State(app): State<App>,
    method: Method,
    uri: Uri,
    asked: HeaderMap,
) -> Result<Response, Refusal> {
    match app.site.files.reply(uri.path(), &asked, app.site.gateway_sources(&app.database)).await? {
        None => Err(Refusal::NotFound("there is no such route; /openapi.json lists them".into())),
        Some(_) if ![Method::GET, Method::HEAD].contains(&method) => Err(Refusal::MethodNotAllowed),
        Some(reply) => Ok(reply),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gateways_url_adds_its_origin_to_the_policy_and_nothing_else() {
        let secure = sources("https://Gate.example:443/path?q=';");
        assert_eq!(secure.as_deref(), Some(" https://gate.example wss://gate.example"));
        for url in
            ["", "https://*", "https://a;script-src", "https://a,b", "https://'unsafe-inline'", "data:,"]
        {
            assert_eq!(sources(url), None, "{url}");
        }
    }
}
