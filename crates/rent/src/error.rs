//! Why renting failed. A message gives the cause, and a front adds the command that cures it.

use ionet_client::display::{dollars, time};
use ionet_client::economics::Overflow;
use ionet_client::market::state::EndReason;
use ionet_client::{ClientError, Pubkey};
use ionet_tunnel::{NodeError, Refusal};

use crate::Account;
use crate::account::end_in_words;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{0}")]
    InvalidJob(String),
    #[error("{0}")]
    InvalidInput(String),
    #[error("{0}")]
    LinkLeadsOut(String),
    #[error("{0}")]
    StoreKeyNotLimited(String),
    #[error(
        "the host's key to the store covers {hours} hours in all, and after those nothing more is stored"
    )]
    StoreKeyTooShort { hours: u32 },
    #[error("{0}")]
    UnreadableProgress(String),
    #[error("the network names no gateway, so its nodes cannot be reached")]
    NoGateway,
    #[error("the network names no indexer")]
    NoIndexer,
    #[error("{0}")]
    NotEnoughOffers(String),
    #[error("someone has just rented device {device}")]
    DeviceOccupied { device: Pubkey },
    #[error("device {device} does not answer{}", if *.needs_mesh { ", or cannot join a mesh" } else { "" })]
    HostUnreachable { device: Pubkey, needs_mesh: bool },
    #[error("{0} has no machine")]
    VacantNode(String),
    #[error("the machine costs ${} a processor-hour, and max_price is ${}", dollars(*.price), dollars(*.ceiling))]
    AboveCeiling { price: u64, ceiling: u64 },
    #[error("the job would cost ${} for {hours} h, and the budget is ${}. Nothing was booked", dollars(*.total), dollars(*.budget))]
    OverBudget { hours: u32, total: u64, budget: u64 },
    #[error("this takes {needed} and {payer} holds {held}; fund it. Nothing was changed")]
    InsufficientFunds { payer: Pubkey, needed: String, held: String },
    /// Whoever keeps the progress will not pay for it.
    #[error("{message}")]
    NotFunded { name: &'static str, message: String },
    #[error("another command is making this same booking. Nothing was booked")]
    AlreadyBooking,
    #[error("this job is already running as cluster {cluster}. Nothing was booked")]
    AlreadyRunning { cluster: Pubkey },
    #[error(
        "an interrupted command booked this as cluster {cluster}, which ran and has ended. Nothing was booked"
    )]
    AlreadyRan { cluster: Pubkey },
    #[error("the job had started, so it goes on as cluster {cluster}, and is billed")]
    LeftRunning { cluster: Pubkey },
    #[error("cluster {cluster} could not be called off, and may still start: {cause}")]
    NotCalledOff { cluster: Pubkey, cause: Box<Error> },
    #[error("the cluster now has {total_hours} hours, but device {device} has not gained them")]
    NotExtended { device: Pubkey, total_hours: u32 },
    #[error("{cause}. The deposit was refunded in full")]
    Declined { cause: String },
    #[error("{}", if *.was_booked { "the booking was called off, and the deposit refunded" } else { "nothing is booked" })]
    Interrupted { was_booked: bool },
    #[error("{cause}")]
    HostStoppedServing {
        cause: String,
        account: Box<Account>,
        /// Whether that is what ended the rental, and not its renter's word or its hours.
        was_lost: bool,
    },
    #[error("{0}. Nothing was booked")]
    InputNotFound(String),
    #[error("there is no volume `{0}`")]
    UnknownVolume(String),
    #[error("the volume `{0}` is on this machine, and not in the job's store")]
    VolumeNotInStore(String),
    #[error("the files of `{name}` are in use by cluster {cluster}. Nothing was changed")]
    VolumeInUse { name: String, cluster: Pubkey },
    #[error(
        "the last save of `{name}` is still on the node of cluster {cluster}: {cause}. Nothing was changed"
    )]
    VolumeNotFetched { name: String, cluster: Pubkey, cause: String },
    #[error("the rental ended at {}: {}", time(*.at), end_in_words(*.reason))]
    ClusterEnded { cluster: Pubkey, reason: EndReason, at: i64 },
    #[error(
        "the rental ended at {}: {}. Its node deleted the logs and outputs 24 hours later; \
         only a job with a `store` keeps its outputs longer", time(*.at), end_in_words(*.reason)
    )]
    OutputsExpired { reason: EndReason, at: i64 },
    #[error(
        "`{name}` is neither an address nor the name of a job that was started from here{}",
        .similar.as_ref().map(|similar| format!("; did you mean `{similar}`?")).unwrap_or_default()
    )]
    UnknownName { name: String, similar: Option<String> },
    #[error(
        "{} running jobs are named `{name}`; give one's address: {}",
        .clusters.len(), Vec::from_iter(.clusters.iter().map(Pubkey::to_string)).join(", ")
    )]
    AmbiguousName { name: String, clusters: Vec<Pubkey> },
    #[error(transparent)]
    Chain(#[from] ClientError),
    #[error(transparent)]
    Node(#[from] NodeError),
    #[error(transparent)]
    Other(anyhow::Error),
}

impl Error {
    /// A stable name for scripts.
    pub fn name(&self) -> &str {
        match self {
            Self::InvalidJob(_) => "InvalidJob",
            Self::InvalidInput(_) => "InvalidInput",
            Self::LinkLeadsOut(_) => "LinkLeadsOut",
            Self::StoreKeyNotLimited(_) => "StoreKeyNotLimited",
            Self::StoreKeyTooShort { .. } => "OutputsNeedStore",
            Self::UnreadableProgress(_) => "UnreadableFile",
            Self::NoGateway => "NoGateway",
            Self::NoIndexer => "ApiUnreachable",
            Self::NotEnoughOffers(_) => "NotEnoughOffers",
            Self::DeviceOccupied { .. } => "DeviceOccupied",
            Self::HostUnreachable { .. } | Self::VacantNode(_) => "NodeUnreachable",
            Self::AboveCeiling { .. } => "AboveCeiling",
            Self::OverBudget { .. } => "OverBudget",
            Self::InsufficientFunds { .. } => "InsufficientFunds",
            Self::NotFunded { name, .. } => name,
            Self::AlreadyBooking => "AlreadyBooking",
            Self::AlreadyRunning { .. } => "AlreadyRunning",
            Self::Declined { .. } => "Declined",
            Self::NotExtended { .. } => "NotExtended",
            Self::AlreadyRan { .. } => "AlreadyRan",
            Self::NotCalledOff { cause, .. } => cause.name(),
            Self::Interrupted { .. } | Self::LeftRunning { .. } => "Interrupted",
            Self::HostStoppedServing { .. } => "HostStoppedServing",
            Self::InputNotFound(_) => "InputNotFound",
            Self::UnknownVolume(_) => "UnknownVolume",
            Self::VolumeNotInStore(_) => "VolumeNotInStore",
            Self::VolumeInUse { .. } => "VolumeInUse",
            Self::VolumeNotFetched { .. } => "VolumeNotFetched",
            Self::ClusterEnded { .. } => "ClusterEnded",
            Self::OutputsExpired { .. } => "OutputsExpired",
            Self::UnknownName { .. } => "UnknownName",
            Self::AmbiguousName { .. } => "AmbiguousName",
            Self::Chain(error) => error.name(),
            Self::Node(error) => error.name(),
            Self::Other(_) => "Failed",
        }
    }

    /// Whether a machine may be there to rent later.
    pub fn is_shortage(&self) -> bool {
        use Error::{AboveCeiling, DeviceOccupied, HostUnreachable, NotEnoughOffers, OverBudget};
        matches!(
            self,
            NotEnoughOffers(_)
                | DeviceOccupied { .. }
                | HostUnreachable { .. }
                | AboveCeiling { .. }
                | OverBudget { .. }
        )
    }

    /// Adds to a node's error how the rental ended.
    pub(crate) fn after_ending(mut self, ended: &Self) -> Self {
        if let Self::Node(NodeError::Unreachable(message) | NodeError::Refused(Refusal { message, .. })) =
            &mut self
        {
            *message += &format!("; {ended}");
        }
        self
    }

    /// Whether a server could not answer, so that the same request may work later.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Chain(error) if error.is_outage())
    }
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Other)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Other(error.into())
    }
}

impl From<Overflow> for Error {
    fn from(error: Overflow) -> Self {
        Self::Chain(error.into())
    }
}
