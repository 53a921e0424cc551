//! Every reply that is not a fresh success.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use ionet_client::api::{ErrorDetail, ErrorReply};

pub type Result<T> = std::result::Result<T, Refusal>;
pub type Reply<T> = Result<Json<T>>;

pub enum Refusal {
    Named {
        status: StatusCode,
        name: String,
        message: String,
        retry_after: Option<u64>,
    },
    /// The request has been carried out before, and this was the reply.
    Replay(Vec<u8>),
    Internal(anyhow::Error),
}

impl Refusal {
    pub fn new(status: StatusCode, name: &str, message: impl ToString) -> Self {
        Self::Named { status, name: name.into(), message: message.to_string(), retry_after: None }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "InvalidInput", message)
    }

    pub fn invalid_job(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "InvalidJob", message)
    }

    /// What is another account's is missing too.
    pub fn missing(what: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, "NotFound", format!("this account has no {what}"))
    }

    pub fn forbidden(message: impl ToString) -> Self {
        Self::new(StatusCode::FORBIDDEN, "Forbidden", message)
    }

    pub fn conflict(name: &str, message: impl ToString) -> Self {
        Self::new(StatusCode::CONFLICT, name, message)
    }

    pub fn too_large(what: &str, limit: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "BodyTooLarge", format!("{what} may have {limit}"))
    }

    pub fn later(status: StatusCode, name: &str, message: impl ToString, seconds: u64) -> Self {
        Self::Named { status, name: name.into(), message: message.to_string(), retry_after: Some(seconds) }
    }

    pub fn unavailable(message: impl ToString) -> Self {
        Self::later(StatusCode::SERVICE_UNAVAILABLE, "Unavailable", message, 1)
    }

    /// For a caller that is not a client, such as the operator's commands.
    pub fn into_error(self) -> anyhow::Error {
        match self {
            Self::Named { message, .. } => anyhow::anyhow!(message),
            Self::Replay(_) => anyhow::anyhow!("it has been done before"),
            Self::Internal(error) => error,
        }
    }
}

/// Fails if an account would have more than `most` of something.
pub fn require_room(count: i64, most: i64, what: &str) -> Result<()> {
    if count > most {
        Err(Refusal::conflict("LimitReached", format!("an account may have {most} {what}")))
    } else {
        Ok(())
    }
}

impl<E: Into<anyhow::Error>> From<E> for Refusal {
    fn from(error: E) -> Self {
        use ionet_rent::Error;
        let error = error.into();
        let is_database_down =
            error.chain().filter_map(|cause| cause.downcast_ref()).any(ionet_sql::is_outage);
        let is_chain_down = error.downcast_ref().is_some_and(ionet_client::ClientError::is_outage)
            || error.downcast_ref().is_some_and(Error::is_outage);
        if is_database_down || is_chain_down || error.is::<object_store::Error>() {
            // The cause can name the operator's servers, so only the log has it.
            tracing::warn!("api: {error:#}");
            return Self::unavailable("the cloud cannot reach a server that it needs; try again");
        }
        match error.downcast_ref() {
            None | Some(Error::Other(_) | Error::UnreadableProgress(_)) => Self::Internal(error),
            Some(Error::InvalidJob(message)) => Self::invalid_job(message),
            Some(Error::UnknownVolume(name)) => Self::missing(format!("volume `{name}`")),
            Some(refused) => Self::conflict(refused.name(), refused),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        match self {
            Self::Named { status, name, message, retry_after } => {
                let mut response =
                    (status, Json(ErrorReply { error: ErrorDetail { name, message } })).into_response();
                response
                    .headers_mut()
                    .extend(retry_after.map(|seconds| (header::RETRY_AFTER, HeaderValue::from(seconds))));
                response
            }
            Self::Replay(json) => {
                ([("content-type", "application/json"), ("idempotent-replayed", "true")], json)
                    .into_response()
            }
            Self::Internal(error) => {
                tracing::error!("api: {error:#}");
                Self::new(StatusCode::INTERNAL_SERVER_ERROR, "Internal", "the cloud failed; its log says why")
                    .into_response()
            }
        }
    }
}
