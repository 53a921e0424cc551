//! `ionet volume`, for the volumes that the cloud keeps.

use std::path::Path;

use anyhow::Result;
use ionet_cloud::wire::{Empty, List, NewVolume, Volume};
use ionet_job::{Input, Saved};
use ionet_rent::{IgnoreFiles, Options};
use reqwest::Method;
use serde_json::json;

use super::{Cloud, needs_wallet};
use crate::commands::volume::{self, Command, is_folder};
use crate::context::Context;
use crate::failure::{failure, invalid};
use crate::output::Output;
use crate::renting::{Printer, view};

fn saved(volume: &Volume) -> Option<Saved> {
    Some(Saved { hash: [0; 32], files: volume.files, bytes: volume.bytes, at: volume.saved_at? })
}

impl Cloud {
    pub async fn volume(&self, context: &Context, command: Command, accepts_older: bool) -> Result<Output> {
        match command {
            Command::List => {
                let volumes = self.volumes().await?;
                Ok(volume::list(volumes.iter().map(|one| (&*one.name, saved(one), one.held_by.as_deref()))))
            }
            Command::Cp { from, to } => {
                let note = self.copy_volume(context, &from, &to, accepts_older).await?;
                Ok(Output::new(
                    format!("Copied {from} to {to}. {note}").trim_end(),
                    json!({"from": from, "to": to}),
                ))
            }
            Command::Save(named) => {
                self.write::<Empty>(Method::POST, &["jobs", named.cluster.trim(), "save"], &Empty {}).await?;
                Ok(Output::new("The volume is saved in the cloud.", json!({"name": named.cluster})))
            }
            Command::Rm { name } => {
                volume::confirm_removal(context, &name, saved(&self.find_volume(&name).await?))?;
                self.json::<Empty>(
                    self.request(Method::DELETE, &["volumes", &name])
                        .query(&[("older_volume", accepts_older)]),
                )
                .await?;
                Ok(Output::new(format!("Removed the volume `{name}`."), json!({"name": name})))
            }
            Command::Keep { .. } => Err(needs_wallet("this")),
        }
    }

    async fn volumes(&self) -> Result<Vec<Volume>> {
        Ok(self.get::<List<Volume>>(&["volumes"], &[]).await?.items)
    }

    async fn find_volume(&self, name: &str) -> Result<Volume> {
        let found = self.volumes().await?.into_iter().find(|volume| volume.name == name);
        found.ok_or_else(|| failure("UnknownVolume", format!("the cloud has no volume `{name}`")))
    }

    /// Gives what was left out, if the source is a folder.
    async fn copy_volume(
        &self,
        context: &Context,
        from: &str,
        to: &str,
        accepts_older: bool,
    ) -> Result<String> {
        let files = context.local_files(&Printer::new(false));
        let make = async |new: NewVolume| self.write::<Volume>(Method::PUT, &["volumes", to], &new).await;
        if is_folder(from) {
            if is_folder(to) {
                return Err(invalid(volume::ONE_IS_A_NAME));
            }
            let input = Input {
                from: Path::new(from).canonicalize().map_err(|cause| invalid(format!("{from}: {cause}")))?,
                to: String::new(),
            };
            let options = Options {
                ignore_files: IgnoreFiles::None,
                output_folders: Vec::new(),
                private_paths: context.private_paths(),
                ..Options::default()
            };
            let (tar, bytes, sent) = files.pack_to_send(&[input], &options).await?;
            make(NewVolume { copy_of: None, upload: Some(self.upload(tar, bytes).await?) }).await?;
            return Ok(view::inputs(&sent).text);
        }
        if self.find_volume(from).await?.held_by.is_some() && !accepts_older {
            self.write::<Empty>(Method::POST, &["jobs", from, "save"], &Empty {}).await.map_err(|cause| {
                failure(
                    "VolumeNotFetched",
                    format!(
                        "its job's latest files cannot be had: {cause}. Pass --older-volume for the last save"
                    ),
                )
            })?;
        }
        if !is_folder(to) {
            make(NewVolume { copy_of: Some(from.into()), upload: None }).await?;
        } else if std::fs::read_dir(to).map_or(Path::new(to).exists(), |mut entries| entries.next().is_some())
        {
            return Err(invalid(format!("{to} is not an empty folder; name a new one")));
        } else {
            files.unpack(self.download(&["volumes", from, "archive"], &[]).await?, to.as_ref()).await?;
        }
        Ok(String::new())
    }
}
