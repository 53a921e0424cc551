//! Noticing that a host has lost a processor, so that it is not sold as what it was.

use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;
use tokio::task::spawn_blocking;

use crate::inventory::Inventory;
use crate::selftest::{Class, shortfall};

const INTERVAL: Duration = Duration::from_secs(60);

/// What the host lacks, if anything, in at most 128 bytes.
pub type Fault = watch::Receiver<Option<String>>;

/// For a device that is no real host.
pub fn unwatched() -> Fault {
    watch::channel(None).1
}

/// Looks now, and then each minute for as long as anyone holds the result.
pub async fn watch(class: Class, processors: u8, uuids: Vec<String>) -> Result<Fault> {
    let look = move || {
        let (class, uuids) = (class.clone(), uuids.clone());
        spawn_blocking(move || shortfall(Inventory::read().with_only(&uuids), class, processors))
    };
    let (sender, fault) = watch::channel(None);
    announce(&sender, look().await?);
    tokio::spawn(async move {
        while tokio::time::timeout(INTERVAL, sender.closed()).await.is_err() {
            if let Ok(found) = look().await {
                announce(&sender, found);
            }
        }
    });
    Ok(fault)
}

fn announce(sender: &watch::Sender<Option<String>>, found: Option<String>) {
    if sender.send_replace(found.clone()) != found {
        match found {
            Some(fault) => tracing::error!("{fault}; it declines every lease until that is mended"),
            None => tracing::info!("the host has all its processors again"),
        }
    }
}
