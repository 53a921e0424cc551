//! The HTTP API. Its OpenAPI document is derived from the handlers, and the gate takes each route's scope from that.

mod files;
mod gate;
mod input;
mod jobs;
mod keys;
mod money;
mod payments;
mod people;
mod settings;
mod sweeps;
mod team;
mod volumes;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::{Json, Router};
use ionet_client::Signer;
use ionet_client::api::ErrorReply;
use ionet_http::Server;
use ionet_site::Site;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::Cloud;
use crate::refusal::{Refusal, Reply};
use crate::wire::{Empty, Info};

const MAX_CONNECTIONS: u32 = 4_000;
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(OpenApi)]
#[openapi(
    info(
        title = "IO Cloud",
        description = "Send an API key as `Authorization: Bearer KEY`. A route's `security` names the scope that it needs. \
                       Amounts are decimal strings in dollars, and times are Unix seconds."
    ),
    components(schemas(ErrorReply))
)]
struct Document;

fn documented_routes() -> OpenApiRouter<Cloud> {
    OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(info))
        .routes(routes!(health))
        .routes(routes!(document))
        .merge(people::routes())
        .merge(team::routes())
        .merge(keys::routes())
        .merge(settings::routes())
        .merge(jobs::routes())
        .merge(sweeps::routes())
        .merge(files::routes())
        .merge(volumes::routes())
        .merge(money::routes())
        .merge(payments::routes())
}

/// The API's OpenAPI document.
pub fn openapi() -> &'static Value {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(|| {
        let mut document = json!(documented_routes().into_openapi());
        document["components"]["securitySchemes"] = json!({"key": {"type": "http", "scheme": "bearer"}});
        let refusal = json!({"description": "A refusal", "content": {"application/json": {"schema": {"$ref": "#/components/schemas/ErrorReply"}}}});
        let idempotency = json!({
            "name": "Idempotency-Key", "in": "header", "required": false, "schema": {"type": "string", "maxLength": input::MAX_KEY_BYTES},
            "description": "For a week, the same request with the same key gets the first reply, and does nothing more",
        });
        let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
        for (method, operation) in paths.filter_map(Value::as_object_mut).flatten() {
            operation["responses"]["default"] = refusal.clone();
            operation.as_object_mut().map(|operation| operation.remove("tags"));
            if method != "get" && operation["security"].is_array() {
                let others = operation["parameters"].as_array().cloned().unwrap_or_default();
                operation["parameters"] = others.into_iter().chain([idempotency.clone()]).collect();
            }
        }
        document
    });
    &DOCUMENT
}

/// Answers requests until the cloud stops.
pub async fn serve(cloud: Cloud, site: Site, listener: TcpListener) {
    let (site, gate) = (Arc::new(site), Arc::new(gate::Gate::new(&cloud)));
    let page = async move |method: Method, uri: Uri, asked: HeaderMap| {
        let page = site.reply(uri.path(), &asked, async { String::new() }).await?;
        let page = page.filter(|_| [Method::GET, Method::HEAD].contains(&method));
        page.ok_or_else(|| {
            Refusal::new(
                StatusCode::NOT_FOUND,
                "NotFound",
                "there is no such route; /openapi.json lists them",
            )
        })
    };
    let router = Router::from(documented_routes())
        .route_layer(axum::middleware::from_fn_with_state((cloud.clone(), gate), gate::admit))
        .method_not_allowed_fallback(async || {
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed", "the route takes other methods")
        })
        .fallback(page)
        .with_state(cloud.clone());
    // Behind a proxy, all connections are the proxy's.
    let connections_per_client = MAX_CONNECTIONS / if cloud.options.trusted_proxies == 0 { 4 } else { 1 };
    let server =
        Server { max_connections: MAX_CONNECTIONS, connections_per_client, patience: PATIENCE, tls: None };
    server.serve(listener, router, cloud.stop.clone()).await;
}

/// What this cloud offers.
#[utoipa::path(get, path = "/v1/info", responses((status = OK, body = Info)))]
async fn info(State(cloud): State<Cloud>) -> Json<Info> {
    Json(Info {
        open_signup: cloud.options.open_signup,
        takes_cards: cloud.stripe.is_some(),
        explorer_url: cloud.explorer_url().into(),
        wallet: cloud.wallet.pubkey().to_string(),
        keep_days: cloud.options.keep_days,
    })
}

/// Whether it can reach its database.
#[utoipa::path(get, path = "/healthz", responses((status = OK, body = Empty)))]
async fn health(State(cloud): State<Cloud>) -> Reply<Empty> {
    number!(cloud.database.read().await?, "SELECT COUNT(*) FROM cloud")?;
    Ok(Json(Empty {}))
}

/// This document.
#[utoipa::path(get, path = "/openapi.json", responses((status = OK, body = Object)))]
async fn document() -> Json<&'static Value> {
    Json(openapi())
}
