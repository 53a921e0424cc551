//! Reaching into a cluster's job.

use anyhow::Result;
use clap::Subcommand;
use futures_util::TryStreamExt;
use ionet_client::Client;
use ionet_job::LogLine;
use ionet_rent::{Forward, LocalFiles, NodeChoice, Rental, RunningJob, Verdict};
use ionet_tunnel::Node;
use serde_json::json;

use super::{exec, nodes, verify};
use crate::commands::services::stop_on_signal;
use crate::context::Context;
use crate::failure::invalid;
use crate::output::Output;
use crate::renting::attach::{Attachment, OutputsFolder};
use crate::renting::{Printer, Target, explained, verdict, view};

#[derive(Subcommand)]
pub enum Command {
    /// Show the job's stage, the spend, the time left, its public URLs, and a cluster's nodes
    Status(Target),
    /// Follow a job to its end, as `ionet run` does
    Attach {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        attachment: Attachment,
    },
    /// Print the job's logs, for up to 24 hours after it ends
    Logs {
        #[command(flatten)]
        target: Target,
        /// Go on until the job ends
        #[arg(long, short)]
        follow: bool,
    },
    /// Open a shell in the job's container, or run a command there
    Exec(exec::Exec),
    /// Copy a file or folder into or out of the running container
    Cp {
        #[command(flatten)]
        target: Target,
        /// A path here, or one in the container after a colon, like :/out/model.pt
        from: String,
        /// Likewise, on the other side
        to: String,
    },
    /// Let ports on this machine lead to the job's, until the rental ends
    Forward {
        #[command(flatten)]
        target: Target,
        /// Like 8888, or 9000:8888 for another port here. 0:8888 takes any free one
        #[arg(required = true, value_name = "[LOCAL:]PORT", value_parser = port_pair)]
        ports: Vec<(u16, u16)>,
    },
    /// Fetch the outputs of a job that has ended, for up to 24 hours
    Outputs {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        out: OutputsFolder,
    },
    /// Have a node prove its class under secrets of your own. A busy job lowers the result
    Verify(Target),
}

fn port_pair(text: &str) -> Result<(u16, u16), String> {
    let (local, remote) = text.split_once(':').unwrap_or((text, text));
    let pair = local.parse().ok().zip(remote.parse().ok()).filter(|&(_, remote)| remote != 0);
    pair.ok_or_else(|| format!("`{text}` is not a port like 8888, or a pair like 9000:8888"))
}

impl Command {
    pub fn target(&self) -> &Target {
        match self {
            Self::Status(target)
            | Self::Verify(target)
            | Self::Attach { target, .. }
            | Self::Logs { target, .. }
            | Self::Exec(exec::Exec { target, .. })
            | Self::Cp { target, .. }
            | Self::Forward { target, .. }
            | Self::Outputs { target, .. } => target,
        }
    }

    pub async fn run(self, context: &Context, client: &Client) -> Result<Output> {
        let patience =
            if let Self::Attach { attachment, .. } = &self { Some(attachment.patience) } else { None };
        let printer = Printer::new(!context.globals.json);
        let cluster = context.cluster(client, &self.target().named.cluster).await?;
        let rental = context.renter(client, &printer, patience).await?.rental(cluster);
        let outcome = self.ask_node(context, &rental, &printer).await;
        printer.print(ionet_rent::Event::ProgressEnded);
        explained(&rental, outcome).await
    }

    async fn ask_node(self, context: &Context, rental: &Rental, printer: &Printer) -> Result<Output> {
        if matches!(self, Self::Forward { .. } | Self::Verify(_)) {
            rental.account().await?.require_live()?;
        }
        if matches!(self, Self::Attach { .. } | Self::Status(_)) {
            crate::commands::volume::start_keeper(context, rental).await?;
        }
        let choice = self.target().choice();
        let mut job = rental.job(choice).await?;
        if choice != NodeChoice::Head && matches!(self, Self::Forward { .. } | Self::Outputs { .. }) {
            job.nodes = None;
        }
        match self {
            Self::Status(_) => status(job).await,
            Self::Attach { attachment, .. } => attachment.follow(job, &stop_on_signal()?).await,
            Self::Logs { follow, .. } => logs(context, &job, printer, follow).await,
            Self::Exec(exec) => exec.run(&job.node).await,
            Self::Cp { from, to, .. } => copy(context, &rental.renter.files(), &job.node, from, &to).await,
            Self::Forward { ports, .. } => forward(context, job, ports).await,
            Self::Verify(_) => verify::run(context, job).await,
            Self::Outputs { out, .. } => {
                let (folder, status) = job.collect_when_saved(&out.out).await?;
                let text = format!("{}\nThe outputs are in {}.", view::job(&status), folder.display());
                // One node of a cluster need not have every output.
                let verdict = if choice == NodeChoice::Head {
                    Verdict::of_outputs(&status)
                } else {
                    Verdict::Succeeded
                };
                verdict::conclude(
                    verdict,
                    Output::new(text, json!({"outputs_folder": folder, "job": status})),
                )
            }
        }
    }
}

async fn status(job: RunningJob) -> Result<Output> {
    let record = job.rental.record().await?;
    let Output { text, mut json } = match job.nodes {
        Some(mut nodes) => nodes::show(&mut nodes, record.name.clone()).await?,
        None => {
            let (account, status) = (job.rental.account().await?, job.node.status().await);
            let stage = status.as_ref().ok().map(|status| status.stage);
            let Output { text, mut json } = view::account_at(&account, record.name.clone(), stage)?;
            let words = match &status {
                Ok(status) => view::job(status),
                Err(_) if account.status.end.is_some() => "The node has no word of the job any more.".into(),
                Err(error) => format!("No word of the job: {error}."),
            };
            json["job"] = json!(status.ok());
            Output::new(format!("{words}\n{text}"), json)
        }
    };
    json["endpoints"] = json!(record.endpoints);
    json["ray_token"] = json!(record.ray_token);
    Ok(Output::new(text + &view::access(&record), json))
}

async fn logs(context: &Context, job: &RunningJob, printer: &Printer, follow: bool) -> Result<Output> {
    if !context.globals.json {
        printer.pipe_closed.run_until_cancelled(job.logs(follow)).await.transpose()?;
        return Ok(Output::silent());
    }
    if follow {
        return Err(invalid("--json prints one value, so it cannot go with --follow"));
    }
    let lines: Vec<LogLine> = job.node.logs(None, false).await?.try_collect().await?;
    Ok(Output::new("", json!(lines)))
}

pub async fn copy(
    context: &Context,
    files: &LocalFiles,
    node: &Node,
    from: String,
    to: &str,
) -> Result<Output> {
    let (written, Output { text, mut json }) = match (from.strip_prefix(':'), to.strip_prefix(':')) {
        (None, Some(to)) => {
            let (to, sent) = files.copy_in(node, from.as_ref(), to, &context.private_paths()).await?;
            (format!(":{to}"), view::inputs(&sent))
        }
        (Some(from), None) => {
            (files.copy_out(node, from, to.as_ref()).await?.display().to_string(), Output::new("", json!({})))
        }
        _ => return Err(invalid("exactly one of the two paths must be in the container, like :/out")),
    };
    let text = format!("Copied {from} to {written}. {text}");
    json["from"] = from.into();
    json["to"] = written.into();
    Ok(Output::new(text.trim_end(), json))
}

async fn forward(context: &Context, mut job: RunningJob, ports: Vec<(u16, u16)>) -> Result<Output> {
    let stop = stop_on_signal()?;
    job.node.status().await?;
    let account = stop.run_until_cancelled(job.forward(bind_all(context, ports).await?)).await.transpose()?;
    if let Some(ended) = account.and_then(|account| account.require_live().err()) {
        eprintln!("The ports are closed, since {ended}.");
    }
    Ok(Output::silent())
}

/// It also prints where each one listens.
pub async fn bind_all(context: &Context, ports: Vec<(u16, u16)>) -> Result<Vec<Forward>> {
    let mut forwards = Vec::new();
    for (local, remote) in ports {
        forwards.push(Forward::bind(local, remote).await?);
    }
    let item = |one: &Forward| {
        Output::new(view::forwarding(one.local, one.remote), json!({"local": one.local, "port": one.remote}))
    };
    println!("{}", Output::joined(forwards.iter().map(item).collect(), "").render(context.globals.json));
    Ok(forwards)
}
