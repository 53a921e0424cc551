//! The folders that jobs keep from run to run.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use anyhow::Result;
use bytesize::ByteSize;
use clap::Subcommand;
use ionet_client::Pubkey;
use ionet_client::display::time;
use ionet_job::{Job, Saved, Store};
use ionet_rent::{Error, ProgressStore, Rental, Volume, VolumeHead};
use serde_json::json;

use crate::context::Context;
use crate::failure::{failure, invalid};
use crate::output::Output;
use crate::renting::{Named, Printer, explained};
use crate::values;

pub const ONE_IS_A_NAME: &str = "one of the two must be a volume's name, which has no slash";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Work on the volumes in this job file's `store` [default: those on this machine, or in IO Cloud]
    #[arg(long, value_name = "FILE", global = true)]
    job: Option<PathBuf>,
    /// If the last job's last save cannot be had, go on with the save before it
    #[arg(long, global = true)]
    older_volume: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show each volume's size and last save
    #[command(alias = "ls")]
    List,
    /// Copy a volume to a new one or to a new folder, or a folder to a new volume
    #[command(alias = "copy")]
    Cp {
        /// A volume's name, or a folder with a slash in its path, like ./data
        from: String,
        /// Likewise
        to: String,
    },
    /// Save a running job's volume now, and wait until that save is safe
    Save(Named),
    /// Delete a volume for good
    #[command(alias = "remove")]
    Rm { name: String },
    /// Fetch a job's saves until its last is here
    #[command(hide = true)]
    Keep {
        #[arg(value_parser = values::address)]
        cluster: Pubkey,
    },
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let (store, progress) = (self.store()?, Arc::new(context.progress_store()));
        // A keeper fetches a wallet's volume, whoever has logged in since.
        if store.is_none()
            && !matches!(self.command, Command::Keep { .. })
            && let Some(cloud) = context.cloud()?
        {
            return cloud.volume(context, self.command, self.older_volume).await;
        }
        let volume = |name: &str| {
            anyhow::Ok(Volume::new(
                &ionet_job::parse_name(name).map_err(invalid)?,
                progress.clone(),
                store.clone(),
            ))
        };
        match &self.command {
            Command::List => {
                let heads = Volume::all(&*progress, store.as_ref()).await?;
                // A restart of this machine has ended any keeper.
                for run in heads.iter().filter(|_| store.is_none()).filter_map(|head| head.run.as_ref()) {
                    spawn_keeper(context, &run.cluster.parse()?).await?;
                }
                Ok(list(
                    heads
                        .iter()
                        .map(|head| (&*head.name, head.saved, head.run.as_ref().map(|run| &*run.cluster))),
                ))
            }
            Command::Cp { from, to } => {
                let saved = match (is_folder(from), is_folder(to)) {
                    (true, true) => return Err(invalid(ONE_IS_A_NAME)),
                    (true, false) => volume(to)?.import(from.as_ref()).await?,
                    (false, is_to_a_folder) => {
                        let source = volume(from)?;
                        self.bring_up_to_date(context, &source, true).await?;
                        match is_to_a_folder {
                            true => source.export(to.as_ref()).await?,
                            false => volume(to)?.copy_from(&source).await?,
                        }
                    }
                };
                Ok(Output::new(
                    format!("Copied {from} to {to}: {}.", in_words(&saved)),
                    json!({"from": from, "to": to, "saved": saved}),
                ))
            }
            Command::Save(named) => {
                let rental = rental(context, &named.cluster).await?;
                let status = explained(&rental, rental.save_volume().await.map_err(Into::into)).await?;
                Ok(Output::new(crate::renting::view::volume(&status), json!(status)))
            }
            Command::Rm { name } => {
                let volume = volume(name)?;
                let head = self.bring_up_to_date(context, &volume, false).await?;
                confirm_removal(context, name, head.saved)?;
                volume.remove().await?;
                Ok(Output::new(format!("Removed the volume `{name}`."), json!({"name": name})))
            }
            Command::Keep { cluster } => {
                if let Some(_only_keeper) = progress.claim(&keeper_key(cluster)).await? {
                    rental(context, &cluster.to_string()).await?.keep_volume().await?;
                }
                Ok(Output::silent())
            }
        }
    }

    fn store(&self) -> Result<Option<Store>> {
        let job = self.job.as_deref().map(Job::read).transpose();
        Ok(job.map_err(|error| failure("InvalidJob", error.to_string()))?.and_then(|job| job.own_store()))
    }

    /// It asks the network only if a job has had the volume, and has not been seen to let go of it.
    async fn bring_up_to_date(
        &self,
        context: &Context,
        volume: &Volume,
        may_be_in_use: bool,
    ) -> Result<VolumeHead> {
        let head = volume.head().await?.ok_or_else(|| Error::UnknownVolume(volume.name.clone()))?;
        if head.run.is_none() {
            return Ok(head);
        }
        let renter = context.renter(&context.client().await?, &Printer::new(false), None).await?;
        match volume.reclaim(&renter, self.older_volume).await {
            Err(Error::VolumeInUse { cluster, .. }) if may_be_in_use => {
                if !self.older_volume {
                    renter.rental(cluster).save_volume().await?;
                }
                Ok(head)
            }
            head => Ok(head?),
        }
    }
}

async fn rental(context: &Context, name: &str) -> Result<Rental> {
    let client = &context.client().await?;
    let cluster = context.cluster(client, name).await?;
    Ok(context.renter(client, &Printer::new(false), None).await?.rental(cluster))
}

fn keeper_key(cluster: &Pubkey) -> String {
    format!("keeper-{cluster}")
}

/// Leaves a process behind that fetches the job's saves, if this machine keeps its volume and none does so yet.
pub async fn start_keeper(context: &Context, rental: &Rental) -> Result<()> {
    if rental.owed_volume().await?.is_some() { spawn_keeper(context, &rental.cluster).await } else { Ok(()) }
}

async fn spawn_keeper(context: &Context, cluster: &Pubkey) -> Result<()> {
    if context.progress_store().claim(&keeper_key(cluster)).await?.is_none() {
        return Ok(());
    }
    let mut keeper = std::process::Command::new(std::env::current_exe()?);
    keeper.args(["volume", "keep", &cluster.to_string()]).envs(context.as_variables()?).current_dir("/");
    // Its own group, so that it outlasts a Ctrl-C and a closed terminal.
    keeper.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    Ok(keeper.spawn().map(drop)?)
}

pub fn in_words(saved: &Saved) -> String {
    format!(
        "{} files of {} in all, as of {}",
        saved.files,
        ByteSize(saved.bytes).display().si(),
        time(saved.at)
    )
}

pub fn is_folder(word: &str) -> bool {
    word.contains('/') || [".", ".."].contains(&word)
}

pub fn confirm_removal(context: &Context, name: &str, saved: Option<Saved>) -> Result<()> {
    let size = saved.map_or("no files".into(), |saved| in_words(&saved));
    context.confirm(&format!("The volume `{name}` has {size}. It will be deleted for good."))
}

/// It takes each volume's name, its last save, and the cluster that has it.
pub fn list<'a>(volumes: impl Iterator<Item = (&'a str, Option<Saved>, Option<&'a str>)>) -> Output {
    let row = |(name, saved, held_by): (_, Option<Saved>, _)| {
        let (files, bytes) = saved.map_or((0, 0), |saved| (saved.files, saved.bytes));
        let (size, saved_at) =
            (ByteSize(bytes).display().si().to_string(), saved.map(|saved| time(saved.at)));
        json!({"name": name, "files": files, "bytes": bytes, "size": size, "saved_at": saved_at, "held_by": held_by})
    };
    Output::list(
        volumes.map(row).collect(),
        &["name", "files", "size", "saved_at", "held_by"],
        "There are no volumes.",
    )
}
