//! The web app.

use axum::http::Uri;

use super::error::Refusal;

const WITHOUT_APP: &str = "This ionet was built without its web app. To get it, install Node.js with npm and build \
                           again.\nThe API is running: /openapi.json describes it.\n";

pub async fn serve(uri: Uri) -> Result<&'static str, Refusal> {
    match uri.path() {
        "/" => Ok(WITHOUT_APP),
        _ => Err(Refusal::NotFound("there is no such route; /openapi.json lists them".into())),
    }
}
