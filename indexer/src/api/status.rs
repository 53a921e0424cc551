use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;

use super::App;
use super::error::{Refusal, Reply};
use crate::ingest::missing_files;
use crate::replies::Health;
use crate::view::View;

/// Whether events are being indexed. If not, it answers 503 and says why.
#[utoipa::path(get, path = "/healthz", responses((status = OK, description = "Healthy", body = Health)))]
pub async fn health(State(app): State<App>) -> Reply<Health> {
    let fault = app.fault.borrow().clone();
    if let Some(fault) = fault {
        return Err(Refusal::Unavailable(fault));
    }
    let View { mut db, chain } = app.view().await?;
    Ok(Json(Health { slot: chain.slot, time: chain.now, missing_epoch_files: missing_files(&mut db).await? }))
}

/// Metrics for Prometheus.
#[utoipa::path(get, path = "/metrics",
    responses((status = OK, description = "OpenMetrics text", body = String, content_type = "text/plain")))]
pub async fn metrics(State(app): State<App>) -> impl IntoResponse {
    (
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        app.metrics.encode(),
    )
}

/// This document.
#[utoipa::path(get, path = "/openapi.json",
    responses((status = OK, description = "An OpenAPI document", content_type = "application/json")))]
pub async fn openapi() -> impl IntoResponse {
    Json(super::openapi())
}
