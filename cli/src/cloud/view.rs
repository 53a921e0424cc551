//! A cloud's job, for people and for scripts.

use anyhow::Result;
use ionet_cloud::wire::{Job, JobState, Ports};
use ionet_rent::{PublicPort, RentalRecord};
use serde_json::json;

use crate::failure::failed_job;
use crate::output::Output;
use crate::renting::{verdict, view};

pub fn job(job: &Job) -> Output {
    let (name, cost) = (job.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default(), job.cost);
    let state = match job.state {
        JobState::Succeeded | JobState::Failed => format!("has {}", job.state.name()),
        JobState::Stopped => "was stopped".into(),
        live => format!("is {}", live.name()),
    };
    let cause = job
        .error
        .as_ref()
        .filter(|_| job.state == JobState::Failed)
        .map(|error| &error.message)
        .or(job.note.as_ref());
    let mut text = format!(
        "Job {}{name} {state}{}.",
        job.id,
        cause.map(|cause| format!(": {cause}")).unwrap_or_default()
    );
    text += &match job.hourly.filter(|_| job.state == JobState::Running) {
        Some(hourly) => {
            format!("\nIt costs ${hourly} an hour before fees, and ${cost} has been charged so far.")
        }
        None => format!("\nIt has cost ${cost}."),
    };
    text.extend(
        job.warning.as_ref().map(|warning| format!("\nWarning: its next hour cannot be funded: {warning}.")),
    );
    text.extend(job.receipt_url.as_ref().map(|url| format!("\nIts receipt: {url}")));
    Output::new(text, json!(job))
}

pub fn with_ports(Output { text, mut json }: Output, Ports { endpoints, ray_token, .. }: Ports) -> Output {
    let endpoints = endpoints
        .into_iter()
        .map(|one| PublicPort { port: one.port, url: one.url, api_key: one.api_key })
        .collect();
    let record = RentalRecord { endpoints, ray_token, ..RentalRecord::default() };
    (json["endpoints"], json["ray_token"]) = (json!(record.endpoints), json!(record.ray_token));
    Output::new(text + &view::access(&record), json)
}

/// The command fails as the job did.
pub fn conclude(job: &Job, output: Output) -> Result<Output> {
    match &job.error {
        None => Ok(output),
        Some(error) => Err(failed_job(
            &error.name,
            &*error.message,
            verdict::exit_status(&error.name, job.exit_code),
            output,
        )),
    }
}
