//! What happens while a job is launched and followed, in the order in which it happens.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

use ionet_client::Pubkey;
use ionet_client::display::{dollars, time};
use ionet_job::topology::node_name;
use ionet_job::{LogLine, Slot};
use tokio::io::AsyncRead;
use tokio::sync::watch;
use tokio_util::io::InspectReader;

use crate::Account;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A device is not used, for a reason that follows its name in a sentence.
    PassedOver {
        device: Pubkey,
        reason: String,
    },
    /// No machine can be had now, and the job waits for one.
    Queued {
        reason: String,
    },
    /// Another machine than the plan's is about to be booked, at so many millionths of a dollar an hour.
    Replanned {
        devices: Vec<Pubkey>,
        hourly: u64,
    },
    Booked {
        cluster: Pubkey,
    },
    /// A booking that had not started was stopped and refunded.
    CalledOff {
        cluster: Pubkey,
        reason: String,
    },
    Progress {
        transfer: Transfer,
        done_bytes: u64,
        total_bytes: Option<u64>,
    },
    /// No transfer is under way any more.
    ProgressEnded,
    /// A job on one machine has only node 0.
    Log {
        node: Slot,
        line: LogLine,
    },
    /// What follows in that node's log, if anything, does not continue its last line.
    LogBreak {
        node: Slot,
    },
    /// A volume goes on from an earlier save than its last job's last, which cannot be had.
    VolumeBehind {
        cause: String,
        /// In seconds since 1970. None if it was never saved.
        saved_at: Option<i64>,
    },
    /// A job's machine was lost, and another is looked for.
    Retrying {
        retries_left: u32,
    },
    Forwarding {
        local: SocketAddr,
        port: u16,
    },
    Billed(Box<Account>),
    /// The funded time is nearly over.
    EndingSoon {
        cluster: Pubkey,
        seconds_left: u32,
    },
    Node {
        cluster: Pubkey,
        change: NodeChange,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    Image,
    Inputs,
    /// The volume goes from the renter to the node.
    VolumeToNode,
    /// Its changes come back.
    VolumeFromNode,
    /// The node fetches the inputs that have a URL, or the volume from the store.
    Downloads,
    /// The node takes the outputs out of the container.
    Saving,
    /// The node copies them to the job's store.
    Storing,
    /// The outputs come from the node to the renter.
    Outputs,
    /// A file or folder goes into or out of the running container.
    Copy,
}

/// What the healer did to a cluster.
#[derive(Clone, Debug)]
pub enum NodeChange {
    /// A dead node's meter was stopped.
    Stopped {
        reason: String,
    },
    Replaced {
        node: Slot,
        device: Pubkey,
    },
    /// The cluster goes on without a node.
    Shrunk {
        reason: String,
    },
}

impl fmt::Display for NodeChange {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Stopped { reason } => write!(formatter, "{reason}, so its meter is stopped"),
            Self::Replaced { node, device } => {
                write!(formatter, "device {device} is booked as {}", node_name(*node))
            }
            Self::Shrunk { reason } => write!(formatter, "{reason}, so it goes on without"),
        }
    }
}

impl Event {
    /// The words for a step of the job's course. They may quote a node.
    pub fn sentence(self) -> Option<String> {
        Some(match self {
            Self::PassedOver { device, reason } => format!("Device {device} {reason}, and is passed over."),
            Self::Queued { reason } => format!("Waiting for a machine: {reason}."),
            Self::Replanned { devices, hourly } => {
                let devices = Vec::from_iter(devices.iter().map(ToString::to_string)).join(", ");
                format!("Booking {devices} at ${} an hour.", dollars(hourly))
            }
            Self::Booked { cluster } => {
                format!("Booked cluster {cluster}. Nothing is billed until the job starts.")
            }
            Self::CalledOff { cluster, reason } => {
                format!("Cluster {cluster} was called off and refunded: {reason}.")
            }
            Self::VolumeBehind { cause, saved_at } => format!(
                "The volume lacks its last save: {cause}. It goes on from {}.",
                saved_at.map_or("nothing".into(), time)
            ),
            Self::Retrying { retries_left } => {
                format!("The machine was lost, so the job is run on another. Retries left: {retries_left}.")
            }
            Self::Node { cluster, change } => format!("In cluster {cluster}, {change}."),
            _ => return None,
        })
    }
}

/// It is called on the task that made the event, so a slow listener slows the job's log and buffers nothing.
#[derive(Clone)]
pub(crate) struct Listener {
    each: Arc<dyn Fn(Event) + Send + Sync>,
    /// While this holds, no more of a log is read. It is for a listener that must not block.
    pub is_full: Option<watch::Receiver<bool>>,
}

impl Listener {
    pub fn new(each: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { each: Arc::new(each), is_full: None }
    }

    pub fn none() -> Self {
        Self::new(drop)
    }

    pub async fn until_room(&mut self) {
        if let Some(is_full) = &mut self.is_full {
            is_full.wait_for(|is_full| !is_full).await.ok();
        }
    }

    pub fn emit(&self, event: Event) {
        (self.each)(event);
    }

    /// Reports progress as `reader` is read.
    pub fn counted<R: AsyncRead + Send + Unpin>(
        &self,
        reader: R,
        transfer: Transfer,
        total_bytes: Option<u64>,
    ) -> impl AsyncRead + Send + Unpin + use<R> {
        let (listener, mut done_bytes) = (self.clone(), 0);
        InspectReader::new(reader, move |bytes| {
            done_bytes += bytes.len() as u64;
            listener.emit(Event::Progress { transfer, done_bytes, total_bytes });
        })
    }
}
