//! Errors as the user sees them: a stable name, the cause, and what to do.

use std::io::Write;

use ionet_client::ClientError;
use ionet_support::printable;
use serde_json::json;

use crate::output::Output;
use crate::renting::advice;
use crate::secrets;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    name: String,
    message: String,
    findings: Option<Output>,
    status: i32,
}

/// The exit status of a command that ran in a container, which has said all there is to say.
#[derive(Debug, thiserror::Error)]
#[error("the command exited with {0}")]
pub struct Exit(pub i32);

pub const INTERRUPTED: &str = "Interrupted";

pub fn failure(name: &str, message: impl Into<String>) -> anyhow::Error {
    Failure { name: name.into(), message: message.into(), findings: None, status: 1 }.into()
}

/// The failure of a check, which still has its findings to show. Their JSON is an object.
pub fn failed_check(name: &str, message: impl Into<String>, findings: Output) -> anyhow::Error {
    Failure { name: name.into(), message: message.into(), findings: Some(findings), status: 1 }.into()
}

/// The same for a job, where the exit status tells a script what went wrong.
pub fn failed_job(name: &str, message: impl Into<String>, status: i32, findings: Output) -> anyhow::Error {
    Failure { name: name.into(), message: message.into(), findings: Some(findings), status: failing(status) }
        .into()
}

/// The system keeps only a status's last byte, which must not read as success.
fn failing(code: i32) -> i32 {
    if (1..=255).contains(&code) { code } else { 1 }
}

pub fn invalid(message: impl ToString) -> anyhow::Error {
    failure("InvalidInput", message.to_string())
}

pub fn name_of(error: &anyhow::Error) -> &str {
    let client = || error.downcast_ref::<ClientError>().map(ClientError::name);
    let overflow = || error.downcast_ref::<ionet_client::economics::Overflow>().map(|_| "Overflow");
    error
        .downcast_ref::<Failure>()
        .map(|failure| &*failure.name)
        .or_else(client)
        .or_else(|| error.downcast_ref().map(ionet_rent::Error::name))
        .or_else(overflow)
        .or_else(|| error.downcast_ref().map(ionet_tunnel::NodeError::name))
        .or_else(|| error.downcast_ref().map(ionet_oracle::audit::Unauditable::name))
        .or_else(|| error.downcast_ref().map(ionet_client::evidence::EvidenceError::name))
        .or_else(|| error.downcast_ref().map(ionet_client::files::FileError::name))
        .or_else(|| error.downcast_ref().map(ionet_client::fleet::FleetError::name))
        .or_else(|| error.downcast_ref().map(ionet_client::programs::DeployError::name))
        .or_else(|| localnet_name(error))
        .unwrap_or("Failed")
}

#[cfg(feature = "localnet")]
fn localnet_name(error: &anyhow::Error) -> Option<&str> {
    error.downcast_ref().map(ionet_localnet::LocalnetError::name)
}

#[cfg(not(feature = "localnet"))]
fn localnet_name(_: &anyhow::Error) -> Option<&str> {
    None
}

/// Prints the error, and returns the exit status.
pub fn report(error: &anyhow::Error, as_json: bool, results: &mut impl Write) -> i32 {
    if let Some(Exit(code)) = error.downcast_ref() {
        return failing(*code);
    }
    let (name, failure) = (name_of(error), error.downcast_ref::<Failure>());
    let of_renting = error.downcast_ref::<ionet_rent::Error>();
    let account = of_renting.and_then(advice::findings);
    let findings = failure.and_then(|failure| failure.findings.as_ref()).or(account.as_ref());
    let cure = of_renting.and_then(advice::after).map(|cure| format!(". {cure}")).unwrap_or_default();
    let message = secrets::censor(&format!("{error:#}{cure}"));
    // A closed pipe is the reader's choice.
    if as_json {
        let mut json = findings.map_or_else(|| json!({}), |findings| findings.json.clone());
        json["error"] = json!({"name": name, "message": message});
        writeln!(results, "{}", printable::line(&json.to_string())).ok();
    } else if let Some(findings) = findings {
        writeln!(results, "{}", findings.render(false)).ok();
    }
    eprintln!("error: {}: {message}", printable::line(name));
    if name == INTERRUPTED { 130 } else { failure.map_or(1, |failure| failure.status) }
}
