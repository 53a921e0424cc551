//! Errors as the user sees them: a stable name, the cause, and what to do.

use ionet_client::ClientError;
use serde_json::json;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    name: &'static str,
    message: String,
}

pub const INTERRUPTED: &str = "Interrupted";

pub fn failure(name: &'static str, message: impl Into<String>) -> anyhow::Error {
    Failure { name, message: message.into() }.into()
}

pub fn invalid(message: impl ToString) -> anyhow::Error {
    failure("InvalidInput", message.to_string())
}

pub fn name_of(error: &anyhow::Error) -> &str {
    let client = || error.downcast_ref::<ClientError>().map(ClientError::name);
    let overflow = || error.downcast_ref::<ionet_client::economics::Overflow>().map(|_| "Overflow");
    error
        .downcast_ref::<Failure>()
        .map(|failure| failure.name)
        .or_else(client)
        .or_else(overflow)
        .or_else(|| error.downcast_ref().map(ionet_oracle::audit::Unauditable::name))
        .unwrap_or("Failed")
}

/// Prints the error, and returns the exit status.
pub fn report(error: &anyhow::Error, as_json: bool) -> i32 {
    let name = name_of(error);
    eprintln!("error: {name}: {error:#}");
    if as_json {
        println!("{}", json!({"error": {"name": name, "message": format!("{error:#}")}}));
    }
    if name == INTERRUPTED { 130 } else { 1 }
}
