//! A rental and its job, in words and in JSON.

use std::net::SocketAddr;

use anyhow::Result;
use bytesize::ByteSize;
use ionet_client::display::{TokenAmounts, dollars, duration, time};
use ionet_client::market::state::PaymentToken;
use ionet_client::{Client, Pubkey};
use ionet_job::{Stage, Status, VolumeStatus};
use ionet_rent::account::LeaseAccount;
use ionet_rent::history::Summary;
use ionet_rent::{Account, InputSummary, ProgressStore, PublicPort, RentalRecord};
use ionet_support::printable;
use serde_json::{Value, json};

use crate::context::Context;
use crate::output::{Output, plain, table};

pub async fn show(context: &Context, client: &Client, cluster: Pubkey) -> Result<Output> {
    account(&Account::read(client, cluster).await?, name_of(context, &cluster).await?)
}

pub async fn name_of(context: &Context, cluster: &Pubkey) -> Result<Option<String>> {
    Ok(context.progress_store().rental(cluster).await?.and_then(|record| record.name))
}

pub fn summary(rental: &Summary) -> Value {
    let token = &rental.token;
    json!({
        "cluster": rental.cluster.to_string(),
        "name": rental.name,
        "state": rental.state(),
        "end_reason": rental.end_reason,
        "hours": rental.hours,
        "started_at": rental.started_at.map(time),
        "ended_at": rental.ended_at.map(time),
        "seconds_left": rental.seconds_left,
        "token": token.terms.symbol(),
        "deposit": token.whole(rental.deposit),
        "paid": token.whole(rental.paid),
        "fees": token.whole(rental.fees),
        "refund": token.whole(rental.refund),
        "in_escrow": token.whole(rental.in_escrow),
    })
}

pub fn account(account: &Account, name: Option<String>) -> Result<Output> {
    account_at(account, name, None)
}

/// As [`account`], where the job's stage is known.
pub fn account_at(account: &Account, name: Option<String>, stage: Option<Stage>) -> Result<Output> {
    let rental = Summary::of(account, name)?;
    let mut json = summary(&rental);
    // The chain calls the rental running for as long as its outputs are saved.
    if stage == Some(Stage::Saving) && rental.started_at.is_some() && rental.ended_at.is_none() {
        json["state"] = "saving".into();
    }
    let name = rental.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let state = match rental.end_reason.as_ref().zip(rental.ended_at) {
        Some((reason, at)) => format!("has ended: {reason}, at {}", time(at)),
        None => format!("is {}", plain(&json["state"])),
    };
    let [deposit, token, paid, fees, refund, in_escrow] =
        ["deposit", "token", "paid", "fees", "refund", "in_escrow"].map(|field| plain(&json[field]));
    let mut text = format!(
        "Cluster {}{name} {state}.\nDeposit {deposit} {token} = {paid} paid + {fees} fees + {refund} refunded + {in_escrow} in escrow.",
        account.cluster,
    );
    text.extend(account.seconds_left.map(|_| format!("\n{}", spend(account))));
    let leases = leases(account);
    if !leases.is_empty() {
        text += &format!(
            "\n{}",
            table(&leases, &["device", "state", "dollars_an_hour", "served_seconds", "cost"])
        );
    }
    json["leases"] = leases.into();
    Ok(Output::new(text, json))
}

pub fn leases(account: &Account) -> Vec<Value> {
    let item = |lease: &LeaseAccount, token: &PaymentToken| {
        json!({
            "lease": lease.lease.to_string(),
            "device": lease.device.to_string(),
            "state": lease.state,
            "dollars_an_hour": dollars(lease.hourly),
            "served_seconds": lease.served_seconds,
            "cost": token.whole(lease.cost),
            "runs_until": lease.runs_until.map(time),
        })
    };
    account.leases.iter().map(|lease| item(lease, &account.token)).collect()
}

/// One line, for a renter who is watching.
pub fn spend(account: &Account) -> String {
    let (since, left) = (dollars(account.unreported), duration(account.seconds_left.unwrap_or(0)));
    format!(
        "Billed: {}, and up to ${since} since the last checkpoint. Time left: {left}.",
        account.spent_in_words()
    )
}

/// The words are partly the node's, so what is unprintable is escaped.
pub fn job(status: &Status) -> String {
    let mut text = match (status.stage, status.exit_code) {
        (Stage::Waiting, _) => "The node has no job yet".into(),
        (Stage::Pulling, _) => "The node is pulling the image".into(),
        (Stage::Receiving, _) => "The node is waiting for the input files".into(),
        (Stage::Joining, _) => "The node is joining the mesh".into(),
        (Stage::Ready, _) => "The node is ready".into(),
        (Stage::Running, _) => match status.grace_until {
            Some(until) => format!("The rental has ended, and the job has until {} to exit", time(until)),
            None => "The job is running".into(),
        },
        (_, Some(code)) => format!("The job exited with {code}"),
        (_, None) => "The job has ended".to_owned(),
    };
    text.extend(status.reason.as_deref().map(|reason| format!(": {}", printable::line(reason))));
    text += ".";
    text.extend(status.saving.map(|saving| match &status.outputs {
        Some(outputs) => format!(
            " The node is saving its outputs: {} of {} are in the store.",
            size(saving.stored_bytes),
            size(outputs.bytes)
        ),
        None => format!(" The node is saving its outputs: {} so far.", size(saving.collected_bytes)),
    }));
    text.extend((status.restarts > 0).then(|| format!(" Restarts: {}.", status.restarts)));
    text.extend(
        status
            .volume
            .iter()
            .filter(|_| status.stage >= Stage::Running)
            .map(|one| format!("\n{}", volume(one))),
    );
    if let Some(outputs) = &status.outputs {
        text.extend(
            outputs.warnings.iter().map(|warning| format!("\nWarning: {}.", printable::line(warning))),
        );
        text.extend(
            outputs
                .stored_at
                .as_deref()
                .map(|address| format!("\nThe outputs are stored at {}", printable::line(address))),
        );
        text.extend(
            status.kept_until.map(|until| format!("\nThe node keeps the outputs until {}.", time(until))),
        );
    }
    text
}

pub fn volume(status: &VolumeStatus) -> String {
    let saved = status.saved.as_ref().map(crate::commands::volume::in_words);
    let fault = status
        .fault
        .as_deref()
        .map(|fault| format!(" Warning: its latest changes are not saved: {}.", printable::line(fault)));
    saved.map_or("The volume has not been saved yet.".into(), |saved| format!("The volume has {saved}."))
        + &fault.unwrap_or_default()
}

/// How to reach the job's public ports and its Ray. Each line starts with a line break.
pub fn access(record: &RentalRecord) -> String {
    let line = |one: &PublicPort| {
        format!("\nPort {}: {}\n  Authorization: Bearer {}", one.port, one.url, one.api_key)
    };
    let ray = record.ray_token.iter().map(|token| {
        format!("\nFor Ray's own tools, with its ports forwarded:\n  export RAY_AUTH_MODE=token RAY_AUTH_TOKEN={token}")
    });
    record.endpoints.iter().map(line).chain(ray).collect()
}

pub fn inputs(inputs: &InputSummary) -> Output {
    let mut text = format!("Files for the host: {}, of {} in all.", inputs.files, size(inputs.bytes));
    for reason in inputs.reasons() {
        text.extend(
            inputs.names_of(reason).map(|names| format!("\n  Left out ({}): {names}", reason.heading())),
        );
    }
    Output::new(text, json!(inputs))
}

pub fn forwarding(local: SocketAddr, port: u16) -> String {
    format!("{local} leads to the job's port {port}.")
}

fn size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}
