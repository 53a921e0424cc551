//! What a renter asks a node to run, the file that says so, and what the node answers.

pub mod file;
pub mod log;
pub mod roster;
pub mod spec;
pub mod status;
pub mod topology;
pub mod volume;

pub use file::{Input, Job, JobFileError, Origin, RemoteInput, SentJob, Size, parse_name};
pub use log::{LogLine, Stream};
pub use roster::Roster;
pub use spec::{Download, Endpoint, Login, Restart, Spec, SpecError, Store, StoreKeys};
pub use status::{Outputs, Progress, Stage, Status};
pub use topology::{Slot, Topology};
pub use volume::{Saved, Volume, VolumeStatus};
