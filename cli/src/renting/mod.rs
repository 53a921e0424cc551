//! The arguments and the printing that the renter's commands share. The rules are in `ionet_rent`.

pub mod advice;
pub mod attach;
mod logs;
pub mod plan;
mod printer;
mod terminal;
pub mod verdict;
pub mod view;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use ionet_client::{Client, NetworkFile, Pubkey};
use ionet_job::Slot;
use ionet_rent::{FolderStore, NodeChoice, Rental, Renter, Settings};
use ionet_tunnel::NodeError;
pub use printer::Printer;

use crate::context::Context;
use crate::values;

impl Context {
    pub fn progress_store(&self) -> FolderStore {
        FolderStore::new(self.home())
    }

    pub async fn renter(
        &self,
        client: &Client,
        printer: &Printer,
        patience: Option<Patience>,
    ) -> Result<Renter> {
        let printer = printer.clone();
        let mut settings = Settings::new(self.progress_store()).on_event(move |event| printer.print(event));
        settings.api_url = self.api_url()?;
        settings.patience =
            patience.map_or(settings.patience, |patience| Duration::from_secs(patience.seconds.into()));
        Ok(Renter::new(client.clone(), self.key()?, settings).await?)
    }

    /// The home's own files, for a job that is kept in the home itself.
    pub fn private_paths(&self) -> Vec<PathBuf> {
        ["jobs", "cloud", NetworkFile::NAME, ionet_cloud::Login::FILE]
            .map(|name| self.home().join(name))
            .into()
    }

    pub async fn cluster(&self, client: &Client, name_or_address: &str) -> Result<Pubkey> {
        Ok(ionet_rent::resolve(client, &self.progress_store(), name_or_address).await?)
    }
}

/// A node's failure in the light of its rental, which may be over.
pub async fn explained<T>(rental: &Rental, outcome: Result<T>) -> Result<T> {
    match outcome
        .map_err(|error| error.downcast::<NodeError>().map(Into::into).or_else(anyhow::Error::downcast))
    {
        Ok(value) => Ok(value),
        Err(Ok(error)) => Err(rental.explain(error).await.into()),
        Err(Err(other)) => Err(other),
    }
}

#[derive(Args, Clone, Copy)]
pub struct Patience {
    /// How long a node may fail to serve before its meter is stopped
    #[arg(long = "patience", default_value = "5m", value_name = "DURATION", value_parser = patience)]
    seconds: u32,
}

fn patience(text: &str) -> Result<u32, String> {
    Some(values::duration(text)?)
        .filter(|&seconds| seconds > 0)
        .ok_or_else(|| "it must be at least 1s".into())
}

#[derive(Args, Clone)]
pub struct Named {
    /// The job's name, or its cluster's address
    pub cluster: String,
}

/// One node of a cluster, as a command names it.
#[derive(Args, Clone)]
pub struct Target {
    #[command(flatten)]
    pub named: Named,
    /// Which node of a cluster, like 1 or node-1 [default: the head]
    #[arg(long, value_name = "NODE", value_parser = slot, conflicts_with = "device")]
    node: Option<Slot>,
    /// Which node, by its device
    #[arg(long, value_parser = values::address)]
    device: Option<Pubkey>,
}

pub fn slot(text: &str) -> Result<Slot, String> {
    text.strip_prefix("node-")
        .unwrap_or(text)
        .parse()
        .map_err(|_| format!("`{text}` is not a node like 1 or node-1"))
}

impl Target {
    pub fn choice(&self) -> NodeChoice {
        self.device.map(NodeChoice::Device).or(self.node.map(NodeChoice::Slot)).unwrap_or_default()
    }
}
