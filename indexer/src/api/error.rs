use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use ionet_client::api::{ErrorDetail, ErrorReply};

pub type Reply<T> = Result<Json<T>, Refusal>;

/// Every reply that is not a success.
#[derive(Debug)]
pub enum Refusal {
    BadRequest(String),
    NotFound(String),
    MethodNotAllowed,
    /// The answer exists or may, but the index does not have it yet.
    NotIndexed(String),
    Unavailable(String),
    Internal(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self::Internal(error.into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, name, message) = match self {
            Self::BadRequest(message) => (StatusCode::BAD_REQUEST, "BadRequest", message),
            Self::NotFound(message) => (StatusCode::NOT_FOUND, "NotFound", message),
            Self::MethodNotAllowed => {
                (StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed", "the API is read-only; use GET".into())
            }
            Self::NotIndexed(message) => (StatusCode::SERVICE_UNAVAILABLE, "NotIndexed", message),
            Self::Unavailable(message) => (StatusCode::SERVICE_UNAVAILABLE, "Unavailable", message),
            Self::Internal(error) => {
                tracing::error!("api: {error:#}");
                (StatusCode::INTERNAL_SERVER_ERROR, "Internal", "the indexer failed; its log says why".into())
            }
        };
        let mut response =
            (status, Json(ErrorReply { error: ErrorDetail { name: name.into(), message } })).into_response();
        if status == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from(1));
        }
        response
    }
}
