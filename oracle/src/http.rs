//! Epoch files over HTTP, for indexers and auditors.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use hex::FromHex;
use ionet_client::api::{ErrorDetail, ErrorReply};

use crate::store::Store;

pub(crate) fn router(store: Store) -> Router {
    Router::new()
        .route("/v1/epoch-files/{hash}", get(epoch_file))
        .route("/healthz", get("ok"))
        .with_state(store)
}

async fn epoch_file(
    State(store): State<Store>,
    Path(hash): Path<String>,
) -> Result<Vec<u8>, (StatusCode, Json<ErrorReply>)> {
    let bytes = match FromHex::from_hex(hash) {
        Ok(hash) => tokio::fs::read(store.epoch_path(&hash)).await.ok(),
        Err(_) => None,
    };
    bytes.ok_or_else(|| {
        let error = ErrorDetail { name: "NotFound".into(), message: "no epoch file has that hash".into() };
        (StatusCode::NOT_FOUND, Json(ErrorReply { error }))
    })
}
