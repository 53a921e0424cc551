use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use ionet_client::api::{ErrorDetail, ErrorReply};
use ionet_sql::is_outage;

pub type Reply<T> = Result<Json<T>, Refusal>;

/// Every reply that is not a success.
#[derive(Debug)]
pub enum Refusal {
    BadRequest(String),
    NotFound(String),
    MethodNotAllowed,
    /// These two are only for the routes that take a POST, which the OpenAPI document leaves out.
    PostOnly,
    Forbidden(String),
    /// Not a 404, which for a Merkle path means "not in the tree".
    NoRoot(String),
    BodyTooLarge(String),
    UriTooLong(String),
    HeadersTooLarge(String),
    /// An upload has reached a process that does not write.
    Replica,
    /// This client has asked for too much, and may ask again after so many seconds.
    RateLimited(String, u64),
    /// The answer exists or may, but the index does not have it yet.
    NotIndexed(String),
    Unavailable(String),
    /// All clients together have asked for too much.
    Busy(String),
    Timeout(String),
    Internal(anyhow::Error),
}

/// Each status of a refusal, with the names that it goes by and what it means.
pub const REFUSALS: [(u16, &[&str], &str); 12] = [
    (400, &["BadRequest"], "A parameter is unknown, repeated or malformed"),
    (404, &["NotFound"], "There is no such thing"),
    (405, &["MethodNotAllowed"], "The route only reads"),
    (409, &["NoRoot"], "No root stands for that hour, as far as the index has read"),
    (413, &["BodyTooLarge"], "The body is too large"),
    (414, &["UriTooLong"], "The URL is too long"),
    (421, &["Replica"], "Only the writer takes uploads"),
    (429, &["RateLimited"], "This client is over its limit"),
    (431, &["HeadersTooLarge"], "The headers are too large"),
    (500, &["Internal"], "The indexer failed"),
    (503, &["NotIndexed", "Unavailable", "Busy"], "It cannot be answered yet"),
    (504, &["Timeout"], "It took too long"),
];

impl<E: Into<anyhow::Error>> From<E> for Refusal {
    fn from(error: E) -> Self {
        let error = error.into();
        if error.is::<crate::epochs::Dropped>() {
            return Self::NotIndexed(error.to_string());
        }
        if error.chain().filter_map(|cause| cause.downcast_ref()).any(is_outage) {
            // The cause can name the database's host, so only the log has it.
            tracing::warn!("api: {error:#}");
            return Self::Unavailable("the indexer cannot reach its database; try again".into());
        }
        Self::Internal(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let retry_after = match self {
            Self::RateLimited(_, seconds) => Some(seconds),
            Self::NotIndexed(_) | Self::Unavailable(_) | Self::Busy(_) => Some(1),
            _ => None,
        };
        let allowed = match self {
            Self::MethodNotAllowed => Some(super::http::METHODS),
            Self::PostOnly => Some("POST, OPTIONS"),
            _ => None,
        };
        let (status, name, message) = match self {
            Self::BadRequest(message) => (StatusCode::BAD_REQUEST, "BadRequest", message),
            Self::NotFound(message) => (StatusCode::NOT_FOUND, "NotFound", message),
            Self::MethodNotAllowed => {
                (StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed", "this route only reads; use GET".into())
            }
            Self::PostOnly => (StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed", "use POST".into()),
            Self::Forbidden(message) => (StatusCode::FORBIDDEN, "Forbidden", message),
            Self::NoRoot(message) => (StatusCode::CONFLICT, "NoRoot", message),
            Self::BodyTooLarge(message) => (StatusCode::PAYLOAD_TOO_LARGE, "BodyTooLarge", message),
            Self::UriTooLong(message) => (StatusCode::URI_TOO_LONG, "UriTooLong", message),
            Self::HeadersTooLarge(message) => {
                (StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "HeadersTooLarge", message)
            }
            Self::Replica => (
                StatusCode::MISDIRECTED_REQUEST,
                "Replica",
                "this is a replica; send uploads to the writer".into(),
            ),
            Self::RateLimited(message, _) => (StatusCode::TOO_MANY_REQUESTS, "RateLimited", message),
            Self::NotIndexed(message) => (StatusCode::SERVICE_UNAVAILABLE, "NotIndexed", message),
            Self::Unavailable(message) => (StatusCode::SERVICE_UNAVAILABLE, "Unavailable", message),
            Self::Busy(message) => (StatusCode::SERVICE_UNAVAILABLE, "Busy", message),
            Self::Timeout(message) => (StatusCode::GATEWAY_TIMEOUT, "Timeout", message),
            Self::Internal(error) => {
                tracing::error!("api: {error:#}");
                (StatusCode::INTERNAL_SERVER_ERROR, "Internal", "the indexer failed; its log says why".into())
            }
        };
        let mut response =
            (status, Json(ErrorReply { error: ErrorDetail { name: name.into(), message } })).into_response();
        let headers = response.headers_mut();
        headers.extend(retry_after.map(|seconds| (header::RETRY_AFTER, HeaderValue::from(seconds))));
        headers.extend(allowed.map(|methods| (header::ALLOW, HeaderValue::from_static(methods))));
        response
    }
}
