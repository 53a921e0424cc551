//! `ionet cluster` and `ionet spend`, through the cloud.

use std::time::Duration;

use anyhow::Result;
use ionet_client::display::time;
use ionet_cloud::wire::{Dollars, Empty, Extension, Job, JobState, LedgerEntry, List, Usage};
use ionet_job::Slot;
use ionet_rent::NodeChoice;
use reqwest::Method;
use serde_json::{Value, json};

use super::follow::{job_line, show};
use super::{Cloud, needs_wallet, view};
use crate::commands::cluster::{Command, job};
use crate::commands::services::stop_on_signal;
use crate::context::Context;
use crate::failure::{failure, invalid};
use crate::output::{Output, csv};
use crate::renting::Printer;

impl Cloud {
    pub async fn cluster(&self, context: &Context, command: Command) -> Result<Output> {
        match command {
            Command::Job(command) => self.reach(context, command).await,
            Command::List(list) if list.renter.is_none() => self.list(list.all).await,
            Command::Show(named) => Ok(view::job(&self.job(&named.cluster).await?)),
            Command::Receipt(named) => self.receipt(&self.job(&named.cluster).await?).await,
            Command::Stop(stop) => {
                let job: Job =
                    self.write(Method::POST, &["jobs", stop.named.cluster.trim(), "stop"], &Empty {}).await?;
                tokio::time::timeout(
                    Duration::from_secs(stop.wait.into()),
                    self.until(&job.id, JobState::Stopped),
                )
                .await
                .ok();
                let (job, still) = (
                    self.job(&job.id).await?,
                    "\nIt is being saved and stopped, which the cloud sees through.",
                );
                let Output { text, json } = view::job(&job);
                Ok(Output::new(text + if job.state.has_ended() { "" } else { still }, json))
            }
            Command::Extend(extend) if extend.payer.is_none() => {
                let job = self.job(&extend.named.cluster).await?;
                let hours = extend.to.unwrap_or(job.hours.saturating_add(extend.hours.unwrap_or(0)));
                context.confirm(&format!(
                    "The job may then run for {hours} hours in all, at ${} an hour before fees.",
                    job.hourly.unwrap_or_default()
                ))?;
                let job: Job =
                    self.write(Method::POST, &["jobs", &job.id, "extend"], &Extension { hours }).await?;
                let Output { text, json } = view::job(&job);
                Ok(Output::new(format!("Extended to {} hours.\n{text}", job.hours), json))
            }
            _ => Err(needs_wallet("this")),
        }
    }

    async fn list(&self, all: bool) -> Result<Output> {
        let jobs: Vec<Job> = self.every(&["jobs"], &[("live", &(!all).to_string())]).await?;
        let row = |job: &Job| {
            let mut row = json!(job);
            row["submitted"] = time(job.created_at).into();
            row
        };
        let columns = ["name", "id", "state", "submitted", "exit_code", "cost", "member"];
        Ok(Output::list(
            jobs.iter().map(row).collect(),
            &columns,
            if all { "No jobs." } else { "No live jobs. --all lists those that have ended." },
        ))
    }

    async fn receipt(&self, job: &Job) -> Result<Output> {
        let entries: Vec<LedgerEntry> = self.every(&["ledger"], &[("job", &job.id)]).await?;
        let item = |one: &LedgerEntry| json!({"time": time(one.created_at), "what": one.kind, "amount": one.amount, "cluster": one.reference, "receipt": one.receipt_url});
        let items = Vec::from_iter(entries.iter().rev().map(item));
        Ok(Output::new(csv(&items, &["time", "what", "amount", "cluster", "receipt"]), items.into()))
    }

    async fn reach(&self, context: &Context, command: job::Command) -> Result<Output> {
        let slot = match command.target().choice() {
            NodeChoice::Head => None,
            NodeChoice::Slot(slot) => Some(slot),
            NodeChoice::Device(_) => return Err(invalid("through IO Cloud, name a node with --node")),
        };
        let (job, printer) =
            (self.job(&command.target().named.cluster).await?, Printer::new(!context.globals.json));
        match command {
            job::Command::Status(_) => {
                Ok(self.ports(&job.id).await.into_iter().fold(view::job(&job), view::with_ports))
            }
            job::Command::Attach { attachment, .. } => {
                self.attach(context, &job.id, &attachment.out.out).await
            }
            job::Command::Logs { follow, .. } => self.logs(context, &job, slot, follow).await,
            job::Command::Exec(exec) => exec.run(&self.node(&job.id, slot).await?).await,
            job::Command::Cp { from, to, .. } => {
                job::copy(
                    context,
                    &context.local_files(&printer),
                    &self.node(&job.id, slot).await?,
                    from,
                    &to,
                )
                .await
            }
            job::Command::Forward { ports, .. } => {
                let stop = stop_on_signal()?;
                self.ports(&job.id).await?;
                tokio::select! {
                    Err(error) = self.forward(&job.id, slot, job::bind_all(context, ports).await?) => return Err(error),
                    ended = self.until(&job.id, JobState::Stopped) => eprintln!("The ports are closed, since the job has ended: {}.", ended?.state.name()),
                    () = stop.cancelled() => {}
                }
                Ok(Output::silent())
            }
            job::Command::Outputs { out, .. } => {
                let folder = self.fetch_outputs(context, &printer, &job.id, &out.out).await?;
                let folder = folder.ok_or_else(|| failure("NoOutputs", "the job kept no outputs"))?;
                Ok(Output::new(
                    format!("The outputs are in {}.", folder.display()),
                    json!({"outputs_folder": folder, "job": job}),
                ))
            }
            job::Command::Verify(_) => Err(needs_wallet("this")),
        }
    }

    async fn logs(&self, context: &Context, job: &Job, slot: Option<Slot>, follows: bool) -> Result<Output> {
        let (printer, mut lines, as_json) = (Printer::new(true), Vec::new(), context.globals.json);
        if as_json && follows {
            return Err(invalid("--json prints one value, so it cannot go with --follow"));
        }
        let read = self.read_log(&job.id, follows, |line| match slot {
            Some(slot) if line.node != u32::from(slot) => {}
            _ if as_json => lines.extend(job_line(line).map(|(_, line)| line)),
            _ => show(&printer, line, false),
        });
        printer.pipe_closed.run_until_cancelled(read).await.transpose()?;
        Ok(if as_json { Output::new("", json!(lines)) } else { Output::silent() })
    }

    /// The cloud adds up by whole days, so all of the day of `since` counts.
    pub async fn spend(&self, since: i64, by: &str) -> Result<Output> {
        let usage: List<Usage> =
            self.get(&["usage"], &[("by", by), ("from", &time(since)[.."YYYY-MM-DD".len()])]).await?;
        let rows: Vec<Value> =
            usage.items.iter().map(|one| json!({by: json!(one)[by], "total": one.amount})).collect();
        let mut output = Output::list(rows, &[by, "total"], "Nothing was spent.");
        output.text += &format!("\nIn all: ${}", Dollars(usage.items.iter().map(|one| one.amount.0).sum()));
        Ok(output)
    }
}
