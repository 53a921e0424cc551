//! The HTTP API. Its OpenAPI document is derived from the handlers.

mod clusters;
mod desk;
mod devices;
mod epochs;
mod error;
mod input;
mod network;
mod offers;
mod proofs;
mod site;
mod status;
mod wallets;

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use error::Refusal;
use ionet_client::Client;
use ionet_client::api::ErrorReply;
use sqlx::query_scalar;
use tokio::sync::Mutex;
use utoipa::OpenApi;
use utoipa::openapi::{self, Content, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::database::Database;
use crate::metrics::Metrics;
use crate::view::View;

const INDEXED_SLOT: &str = "x-indexed-slot";

#[derive(Clone)]
struct App {
    client: Client,
    database: Database,
    metrics: Arc<Metrics>,
    trees: Arc<proofs::RecentTrees>,
    /// A reconciliation reads every vault from the RPC node, so they take turns.
    reconciling: Arc<Mutex<status::Recent>>,
}

impl App {
    async fn view(&self) -> Result<View, Refusal> {
        let view = View::open(&self.database).await?;
        view.ok_or_else(|| {
            Refusal::NotIndexed("the indexer has not caught up with the chain yet; try again".into())
        })
    }
}

#[derive(OpenApi)]
#[openapi(
    info(
        title = "ionet API",
        description = "Amounts are decimal strings in whole tokens, prices are in dollars, and times are Unix \
                       seconds. The header `X-Indexed-Slot` says how far the index had read."
    ),
    components(schemas(ErrorReply))
)]
struct Document;

fn documented_routes() -> OpenApiRouter<App> {
    OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(network::network))
        .routes(routes!(network::supply))
        .routes(routes!(status::reconciliation))
        .routes(routes!(offers::offers))
        .routes(routes!(devices::devices))
        .routes(routes!(devices::device))
        .routes(routes!(epochs::epochs))
        .routes(routes!(epochs::epoch))
        .routes(routes!(epochs::epoch_file))
        .routes(routes!(proofs::reward_proof))
        .routes(routes!(proofs::attestation))
        .routes(routes!(clusters::clusters))
        .routes(routes!(clusters::cluster))
        .routes(routes!(clusters::inferences))
        .routes(routes!(wallets::wallet))
        .routes(routes!(desk::desk))
        .routes(routes!(status::status))
        .routes(routes!(status::health))
        .routes(routes!(status::metrics))
        .routes(routes!(status::openapi))
}

/// The API's OpenAPI document.
pub fn openapi() -> openapi::OpenApi {
    let mut document = documented_routes().into_openapi();
    let content = Content::new(Some(Ref::from_schema_name("ErrorReply")));
    let error = ResponseBuilder::new().description("An error").content("application/json", content).build();
    for operation in document.paths.paths.values_mut().filter_map(|path| path.get.as_mut()) {
        operation.responses.responses.insert("default".into(), error.clone().into());
    }
    document
}

pub fn router(client: Client, database: Database, metrics: Arc<Metrics>) -> Router {
    let app = App { client, database, metrics, trees: Arc::default(), reconciling: Arc::default() };
    Router::from(documented_routes())
        .method_not_allowed_fallback(async || Refusal::MethodNotAllowed)
        .fallback(site::serve)
        .layer(middleware::from_fn_with_state(app.clone(), wrap))
        .with_state(app)
}

async fn indexed_slot(database: &Database) -> sqlx::Result<i64> {
    query_scalar("SELECT slot FROM progress").fetch_one(&mut *database.read().await?).await
}

/// Adds the headers that every reply has, and counts it.
async fn wrap(State(app): State<App>, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    // Read first, so that the reply is never older than the slot that it names.
    let slot = indexed_slot(&app.database).await;
    let mut response = match *request.method() {
        Method::OPTIONS => {
            let allowed =
                [(header::ACCESS_CONTROL_ALLOW_METHODS, "GET"), (header::ACCESS_CONTROL_ALLOW_HEADERS, "*")];
            (StatusCode::NO_CONTENT, allowed).into_response()
        }
        _ => next.run(request).await,
    };
    response.headers_mut().extend([
        (HeaderName::from_static(INDEXED_SLOT), HeaderValue::from(slot.unwrap_or(0))),
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*")),
        (header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static(INDEXED_SLOT)),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
    ]);
    let labels = vec![("route", route), ("status", response.status().as_str().into())];
    app.metrics.requests.get_or_create(&labels).inc();
    app.metrics.request_seconds.observe(started.elapsed().as_secs_f64());
    response
}
