//! Errors as the user sees them: a stable name, the cause, and what to do.

use std::io::{Write, stdout};

use ionet_client::ClientError;
use serde_json::json;

use crate::output::Output;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    name: &'static str,
    message: String,
    findings: Option<Output>,
}

pub const INTERRUPTED: &str = "Interrupted";

pub fn failure(name: &'static str, message: impl Into<String>) -> anyhow::Error {
    Failure { name, message: message.into(), findings: None }.into()
}

/// The failure of a check, which still has its findings to show. Their JSON is an object.
pub fn failed_check(name: &'static str, message: impl Into<String>, findings: Output) -> anyhow::Error {
    Failure { name, message: message.into(), findings: Some(findings) }.into()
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
    let findings = error.downcast_ref::<Failure>().and_then(|failure| failure.findings.as_ref());
    // A closed pipe is the reader's choice.
    if as_json {
        let mut json = findings.map_or_else(|| json!({}), |findings| findings.json.clone());
        json["error"] = json!({"name": name, "message": format!("{error:#}")});
        writeln!(stdout(), "{json}").ok();
    } else if let Some(findings) = findings {
        writeln!(stdout(), "{}", findings.text).ok();
    }
    eprintln!("error: {name}: {error:#}");
    if name == INTERRUPTED { 130 } else { 1 }
}
