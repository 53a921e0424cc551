//! Watching a cloud's job. The cloud sees it through whether or not anyone does.

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ionet_cloud::wire::{self, Job, JobState, LogPage, LogStream, Outputs};
use ionet_job::{LogLine, Stream};
use ionet_rent::{Event, Forward};
use ionet_support::printable;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Cloud, UNREACHABLE, view};
use crate::commands::services::stop_on_signal;
use crate::context::Context;
use crate::failure::{INTERRUPTED, failure, name_of};
use crate::output::Output;
use crate::renting::Printer;

const WAIT: (&str, &str) = ("wait", "20");

impl Cloud {
    /// It waits out a cloud that is down.
    async fn get_patiently<T: DeserializeOwned>(&self, route: &[&str], query: &[(&str, &str)]) -> Result<T> {
        loop {
            match self.get(route, query).await {
                Err(error) if name_of(&error) == UNREACHABLE => tracing::warn!("{error}"),
                outcome => return outcome,
            }
            tokio::time::sleep(super::RETRY).await;
        }
    }

    /// Returns at that state, or at the job's end.
    pub async fn until(&self, id: &str, state: JobState) -> Result<Job> {
        loop {
            let job: Job = self.get_patiently(&["jobs", id], &[WAIT, ("until", state.name())]).await?;
            if job.state >= state || job.state.has_ended() {
                return Ok(job);
            }
        }
    }

    /// Gives each line so far, or with `follows` until the job ends.
    pub async fn read_log(&self, id: &str, follows: bool, mut each: impl FnMut(wire::LogLine)) -> Result<()> {
        let (mut cursor, route) = (0, ["jobs", id, "logs"]);
        loop {
            let page: LogPage = match follows {
                true => self.get_patiently(&route, &[("cursor", &cursor.to_string()), WAIT]).await?,
                false => self.get(&route, &[("cursor", &cursor.to_string())]).await?,
            };
            page.lines.into_iter().for_each(&mut each);
            if page.is_complete || (!follows && page.cursor == cursor) {
                return Ok(());
            }
            cursor = page.cursor;
        }
    }

    /// None if it left none.
    pub async fn fetch_outputs(
        &self,
        context: &Context,
        printer: &Printer,
        id: &str,
        under: &Path,
    ) -> Result<Option<PathBuf>> {
        let (outputs, folder): (Outputs, _) =
            (self.get(&["jobs", id, "outputs"], &[]).await?, under.join(id));
        for archive in &outputs.archives {
            let tar =
                self.download(&["jobs", id, "outputs", "archive"], &[("folder", &archive.folder)]).await?;
            context
                .local_files(printer)
                .unpack(tar, &folder.join(Path::new(&archive.folder).file_name().unwrap_or_default()))
                .await?;
        }
        Ok((!outputs.archives.is_empty()).then_some(folder))
    }

    /// Shows the log, forwards the ports, and fetches the outputs.
    pub async fn attach(&self, context: &Context, id: &str, under: &Path) -> Result<Output> {
        let (stop, printer) = (stop_on_signal()?, Printer::new(!context.globals.json));
        let watch = async {
            tokio::select! {
                read = self.read_log(id, true, |line| show(&printer, line, true)) => read?,
                Err(error) = self.serve_ports(id, &printer) => return Err(error),
            }
            printer.print(Event::LogBreak { node: 0 });
            let job = self.job(id).await?;
            anyhow::Ok((job, self.fetch_outputs(context, &printer, id, under).await?))
        };
        let left = || {
            failure(
                INTERRUPTED,
                format!(
                    "the cloud sees the job through; return with `ionet cluster attach {id}`, or end it with `ionet cluster stop {id}`"
                ),
            )
        };
        let (job, folder) = stop.run_until_cancelled(watch).await.ok_or_else(left)??;
        let mut output = view::job(&job);
        if let Some(folder) = folder {
            output.text += &format!("\nThe outputs are in {}.", folder.display());
            output.json["outputs_folder"] = json!(folder);
        }
        view::conclude(&job, output)
    }

    async fn serve_ports(&self, id: &str, printer: &Printer) -> Result<Infallible> {
        self.until(id, JobState::Running).await?;
        // It may have ended already, or the key may only read.
        let Ok(ports) = self.ports(id).await else { return std::future::pending().await };
        let mut forwards = Vec::new();
        for &port in &ports.forwards {
            let forward = forwards.push_mut(Forward::bind_near(port).await?);
            printer.print(Event::Forwarding { local: forward.local, port });
        }
        eprintln!(
            "{}",
            view::with_ports(Output::new("The job is running. Ctrl-C leaves it running.", json!({})), ports)
                .render(false)
        );
        if !forwards.is_empty() {
            let Err(error) = self.forward(id, None, forwards).await;
            tracing::warn!("the ports are not forwarded: {error:#}");
        }
        std::future::pending().await
    }
}

pub fn show(printer: &Printer, line: wire::LogLine, shows_course: bool) {
    match job_line(line) {
        Ok((node, line)) => printer.print(Event::Log { node, line }),
        Err(sentence) if shows_course => eprintln!("{}", printable::line(sentence.trim_end())),
        Err(_) => {}
    }
}

/// The cloud's own sentences come as errors.
pub fn job_line(
    wire::LogLine { at, stream, node, text, raw }: wire::LogLine,
) -> Result<(u8, LogLine), String> {
    let stream = match stream {
        LogStream::Stdout => Stream::Stdout,
        LogStream::Stderr => Stream::Stderr,
        LogStream::Cloud => return Err(text),
    };
    let raw = raw.and_then(|raw| hex::decode(raw).ok()).unwrap_or_default();
    Ok((node.try_into().unwrap_or(u8::MAX), LogLine { at, stream, text, raw, resumes_at: None }))
}
