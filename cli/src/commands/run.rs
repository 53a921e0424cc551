//! From a job file to a running container.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use ionet_client::Pubkey;
use ionet_job::Job;
use ionet_rent::{CancellationToken, Options, Proposal, Started};
use serde_json::json;

use super::services::stop_on_signal;
use super::{ssh, volume};
use crate::context::{Context, agrees};
use crate::failure::{failure, invalid};
use crate::output::Output;
use crate::renting::attach::Attachment;
use crate::renting::plan::{self, OUTPUTS_EXPIRE};
use crate::renting::{Printer, view};
use crate::values;

#[derive(Args)]
pub struct Run {
    /// The job file, as docs/reference/job-file.md describes it
    pub file: PathBuf,
    /// Show the priced plan, and book nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Return once the job is running
    #[arg(long, short)]
    pub detach: bool,
    /// With --detach: accept that outputs are lost unless they are fetched within 24 hours
    #[arg(long, requires = "detach")]
    no_store: bool,
    /// If no machine can be had, wait for one
    #[arg(long, conflicts_with = "dry_run")]
    pub wait: bool,
    /// The job's name, in place of the file's. It stands for its address in every command
    #[arg(long, value_parser = ionet_job::parse_name)]
    pub name: Option<String>,
    /// Set a variable in the container, in place of the file's
    #[arg(long, short, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// If the last job's last save of the volume cannot be had, go on from the save before it
    #[arg(long)]
    pub older_volume: bool,
    /// Book another rental although this job is already running
    #[arg(long)]
    pub again: bool,
    /// Rent this device, instead of the cheapest that matches the job's `machine`. For a cluster, list them all, the head first
    #[arg(long, value_delimiter = ',', value_parser = values::address)]
    pub device: Vec<Pubkey>,
    /// A key that may reach, heal and stop the job, and never withdraw: for `ionet watch`
    #[arg(long, value_parser = values::address)]
    pub delegate: Option<Pubkey>,
    /// How far the token's price may move against you before the booking is refused
    #[arg(long, default_value = "1", value_name = "PERCENT", value_parser = values::percent)]
    slippage: u16,
    #[command(flatten)]
    pub attachment: Attachment,
}

impl Run {
    pub async fn run(self, context: &Context) -> Result<Output> {
        if let Some(cloud) = context.cloud()? {
            return cloud.run(context, self).await;
        }
        let mut job = Job::read(&self.file).map_err(|error| failure("InvalidJob", error.to_string()))?;
        job.name = self.name.clone().or(job.name);
        job.set_variables(&self.variables()?).map_err(invalid)?;
        let client = &context.client().await?;
        let printer = Printer::new(!context.globals.json);
        let renter = context.renter(client, &printer, Some(self.attachment.patience)).await?;
        let may_move = self.device.is_empty();
        if self.dry_run {
            let (plan, inputs) = renter.plan(&job, &self.options(context)?).await?;
            return plan::of_job(&job, &plan, &inputs, may_move);
        }

        let mut options = self.options(context)?;
        let mut launch = renter.prepare(&job, options.clone()).await?;
        let proposal = match &launch.proposal {
            Proposal::Book(plan) => Some(plan::of_job(&job, plan, &launch.inputs, may_move)?.text),
            Proposal::Queue => Some(plan::of_queued_job(&job, &launch.inputs)),
            Proposal::Resume => None,
        };
        if let Some(proposal) = proposal {
            self.require_outputs_safe(context, &job)?;
            context.show_and_confirm(&proposal)?;
        }
        let stop = stop_on_signal()?;
        loop {
            let started = launch.start(&stop).await?;
            let (devices, most_hourly) = (started.devices.clone(), started.most_hourly);
            let error = match self.see_through(context, started, &stop).await {
                Ok(output) => return Ok(output),
                Err(error) => error,
            };
            let next = error
                .downcast_ref()
                .and_then(|error| renter.retry((&job, &options), error, &devices, most_hourly));
            (job, options) = next.ok_or(error)?;
            let prepared = stop.run_until_cancelled(renter.prepare(&job, options.clone())).await;
            launch = prepared.ok_or(ionet_rent::Error::Interrupted { was_booked: false })??;
        }
    }

    async fn see_through(
        &self,
        context: &Context,
        started: Started,
        stop: &CancellationToken,
    ) -> Result<Output> {
        let Started { job: running, devices, record, signatures, .. } = started;
        // The job is billed by now, so neither may keep it from being followed.
        for chore in
            [volume::start_keeper(context, &running.rental).await, ssh::refresh_config(context).await]
        {
            chore.unwrap_or_else(|error| tracing::warn!("{error:#}"));
        }
        let mut output = if self.detach {
            let cluster = running.rental.cluster;
            let healing = running
                .nodes
                .map_or("", |_| " Lost nodes are replaced only while that or `ionet watch` runs.");
            let Output { text, json } = view::show(context, &running.rental.renter.client, cluster).await?;
            let access = view::access(&record);
            Output::new(
                format!("{text}{access}\nFollow it with `ionet cluster attach {cluster}`.{healing}"),
                json,
            )
        } else {
            eprintln!("The job is running. Ctrl-C leaves it running.{}", view::access(&record));
            self.attachment.follow(running, stop).await?
        };
        output.json["device"] = devices[0].to_string().into();
        output.json["devices"] = devices.iter().map(ToString::to_string).collect();
        output.json["ray_token"] = json!(record.ray_token);
        output.json["endpoints"] = json!(record.endpoints);
        output.json["signatures"] = signatures.iter().map(ToString::to_string).collect();
        Ok(output)
    }

    pub fn variables(&self) -> Result<BTreeMap<String, String>> {
        let pairs =
            self.env.iter().map(|pair| pair.split_once('=').map(|(name, value)| (name.into(), value.into())));
        let pairs: Option<_> = pairs.collect();
        pairs.ok_or_else(|| {
            invalid("--env takes NAME=VALUE; a variable of your own goes under the job's `secrets`")
        })
    }

    pub fn options(&self, context: &Context) -> Result<Options> {
        let folder = std::path::absolute(&self.file)?.parent().unwrap_or(Path::new("/")).canonicalize()?;
        Ok(Options {
            devices: self.device.clone(),
            delegate: self.delegate,
            slippage_bps: self.slippage,
            again: self.again,
            waits: self.wait,
            accepts_older_volume: self.older_volume,
            // Earlier runs may have been started here or beside the job file, with or without --out.
            output_folders: vec![self.attachment.out.out.clone(), "outputs".into(), folder.join("outputs")],
            private_paths: context.private_paths(),
            folder,
            ..Options::default()
        })
    }

    /// `--yes` agrees to a price, and not to a loss.
    fn require_outputs_safe(&self, context: &Context, job: &Job) -> Result<()> {
        let is_at_risk = self.detach && !job.spec.outputs.is_empty() && job.spec.store.is_none();
        let question = format!("{OUTPUTS_EXPIRE}\nAccept that?");
        if !is_at_risk || self.no_store || (!context.globals.yes && agrees(&question)?) {
            return Ok(());
        }
        let message = "a detached job's outputs are lost unless they are fetched within 24 hours of its end. \
                       Give the job a `store`, or accept that with --no-store. Nothing was booked";
        Err(failure("OutputsNeedStore", message))
    }

    pub fn attaches(&self) -> bool {
        !self.detach && !self.dry_run
    }
}
