//! The web app, which `build.rs` builds if it can.

use axum::http::{Method, Uri, header};
use axum::response::{IntoResponse, Response};
use rust_embed::RustEmbed;

use super::error::Refusal;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
                      font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'self'; \
                      frame-ancestors 'none'";
const WITHOUT_APP: &str = "This ionet was built without its web app. To get it, install Node.js with npm, \
                           run `touch app/package.json`, and build again.\n\
                           The API is running: /openapi.json describes it.\n";

#[derive(RustEmbed)]
#[folder = "$OUT_DIR/site"]
struct Site;

pub async fn serve(method: Method, uri: Uri) -> Result<Response, Refusal> {
    let path = uri.path().trim_start_matches('/');
    // A mistyped API route or a missing file must not be answered with the app's page.
    let is_page = path.split('/').next() != Some("v1") && !path.contains('.');
    let Some(file) = Site::get(if is_page { "index.html" } else { path }) else {
        return match path {
            "" => Ok(WITHOUT_APP.into_response()),
            _ => Err(Refusal::NotFound("there is no such route; /openapi.json lists them".into())),
        };
    };
    if ![Method::GET, Method::HEAD].contains(&method) {
        return Err(Refusal::MethodNotAllowed);
    }
    // The bundler names these files by their content.
    let is_hashed = !is_page && path.starts_with("assets/");
    let headers = [
        (header::CONTENT_TYPE, file.metadata.mimetype()),
        (header::CACHE_CONTROL, if is_hashed { "public, max-age=31536000, immutable" } else { "no-cache" }),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    Ok((headers, file.data).into_response())
}
