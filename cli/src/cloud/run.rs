//! `ionet run`, through the cloud.

use anyhow::Result;
use ionet_cloud::wire::{self, JobState, List, NewJob, Plan, Secret, Upload};
use ionet_job::{Job, SentJob};
use ionet_rent::InputSummary;
use reqwest::{Body, Method};
use serde_json::json;
use tokio::io::AsyncRead;
use tokio_util::io::ReaderStream;

use super::{Cloud, needs_wallet, view};
use crate::commands::run::Run;
use crate::context::Context;
use crate::failure::{failure, name_of};
use crate::output::Output;
use crate::renting::{Printer, plan};

const SHORTAGES: [&str; 5] =
    ["NotEnoughOffers", "DeviceOccupied", "NodeUnreachable", "AboveCeiling", "OverBudget"];

impl Cloud {
    pub async fn run(&self, context: &Context, args: Run) -> Result<Output> {
        if args.delegate.is_some() {
            return Err(needs_wallet("--delegate"));
        }
        let kept = Vec::from_iter(
            self.get::<List<Secret>>(&["secrets"], &[]).await?.items.into_iter().map(|secret| secret.name),
        );
        let (sent, job) =
            SentJob::gather(&args.file, &kept).map_err(|error| failure("InvalidJob", error.to_string()))?;
        let from_here = Vec::from_iter(
            sent.variables.keys().map(|name| format!("${name}")).chain(sent.files.keys().cloned()),
        );
        let mut new = NewJob {
            job: sent.text.into(),
            name: args.name.clone(),
            env: args.variables()?,
            variables: sent.variables,
            files: sent.files,
            upload: None,
            skip_ignore_files: true,
            devices: args.device.iter().map(ToString::to_string).collect(),
            most_hourly: None,
            older_volume: args.older_volume,
            only_once: !args.again,
        };
        let (files, options) = (context.local_files(&Printer::new(false)), args.options(context)?);
        let (tar, bytes, inputs) = files.pack_to_send(&job.inputs, &options).await?;
        let plan = self.write::<Plan>(Method::POST, &["plans"], &new).await;
        new.most_hourly = plan.as_ref().ok().and_then(|plan| plan.most_hourly);
        let mut proposal = match plan {
            Err(shortage) if !args.dry_run && SHORTAGES.contains(&name_of(&shortage)) => {
                Output::new(format!("{} ({shortage})", plan::queued_price(&job)), json!({}))
            }
            plan => priced(&job, plan?, &inputs),
        };
        proposal.text += &plan::terms(&job, &inputs, true);
        proposal
            .text
            .extend((!from_here.is_empty()).then(|| format!("\nThe cloud gets {}.", from_here.join(", "))));
        if args.dry_run {
            return Ok(proposal);
        }
        context.show_and_confirm(&proposal.text)?;
        if !job.inputs.is_empty() {
            new.upload = Some(self.upload(tar, bytes).await?);
        }
        let submitted = self.write::<wire::Job>(Method::POST, &["jobs"], &new).await.map_err(|error| {
            match name_of(&error) {
                "AlreadyRunning" => failure(
                    "AlreadyRunning",
                    format!("{error}; follow it with `ionet cluster attach`, or pass --again"),
                ),
                _ => error,
            }
        })?;
        crate::commands::ssh::refresh_config(context)
            .await
            .unwrap_or_else(|error| tracing::warn!("{error:#}"));
        eprintln!("Submitted as {}. The cloud sees it through, with or without this computer.", submitted.id);
        match args.detach {
            true => self.detach(submitted, !proposal.json["class"].is_null() || args.wait).await,
            false => self.attach(context, &submitted.id, &args.attachment.out.out).await,
        }
    }

    /// A job that has a machine is seen to start, so that the next command can reach it.
    async fn detach(&self, mut job: wire::Job, awaits_start: bool) -> Result<Output> {
        if awaits_start {
            job = self.until(&job.id, JobState::Running).await?;
        }
        let mut output = view::job(&job);
        if let Ok(ports) = self.ports(&job.id).await {
            output = view::with_ports(output, ports);
        }
        output.text += &format!("\nFollow it with `ionet cluster attach {}`.", job.id);
        if job.started_at.is_none() { view::conclude(&job, output) } else { Ok(output) }
    }

    /// Gives the upload's id.
    pub async fn upload(&self, tar: impl AsyncRead + Send + 'static, bytes: u64) -> Result<String> {
        let request = self.request(Method::POST, &["uploads"]).header("content-length", bytes);
        Ok(self
            .json::<Upload>(request.body(Body::wrap_stream(ReaderStream::with_capacity(tar, 256 << 10))))
            .await?
            .id)
    }
}

fn priced(job: &Job, plan: Plan, inputs: &InputSummary) -> Output {
    let Plan { class, devices, hourly, first_deposit, hours, most_hourly } = &plan;
    let machines = if let [device] = &devices[..] {
        format!("device {device}")
    } else {
        format!("{} machines", devices.len())
    };
    let mut text = format!(
        "Run {} on {class}: {machines}.\nIt costs ${hourly} an hour before fees, by the second, for up to {hours} h. \
         ${first_deposit} of your credit is held at first, and more as it runs.",
        job.spec.image
    );
    text.extend(
        most_hourly
            .filter(|most| most > hourly)
            .map(|most| format!("\nOn another machine, or after a rise, an hour may cost up to ${most}.")),
    );
    let mut json = json!(plan);
    json["inputs"] = json!(job.spec.has_inputs.then_some(inputs));
    Output::new(text, json)
}
