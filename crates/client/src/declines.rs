//! The reasons for declining a lease that a renter can bring about, as a worker writes them on chain.
//! Past leases are judged by these words too, so none of them may change.

pub const NO_JOB_SENT: &str = "the renter did not send the job";
pub const CALLED_OFF: &str = "the job was called off";
pub const STORE_UNWRITABLE: &str = "the store for the outputs cannot be written";
pub const STORE_UNREADABLE: &str = "the store for the state cannot be read";
pub const BAD_IMAGE: &str = "the image cannot be pulled";
pub const SLOW_IMAGE: &str = "the image could not be pulled in time";
pub const SLOW_INPUTS: &str = "the input files did not arrive in time";
pub const BAD_INPUT: &str = "an input cannot be fetched";
pub const BAD_VOLUME: &str = "the volume cannot be restored";
pub const SLOW_PEERS: &str = "the cluster's other nodes could not be reached in time";
pub const DOES_NOT_FIT: &str = "the job does not fit this host";
pub const BAD_CONTAINER: &str = "the container cannot be created";
/// No listing promises a mesh, and a renter can book a cluster on a host that has said that it has none.
pub const NO_MESH: &str = "this host cannot join a cluster";
/// The deadline is the renter's choice, and may come before a proof or the last tenant's job has ended.
pub const STILL_BUSY: &str = "the host was still busy at the deadline";

const EXCUSED: &[&str] = &[
    NO_JOB_SENT,
    CALLED_OFF,
    STORE_UNWRITABLE,
    STORE_UNREADABLE,
    BAD_IMAGE,
    SLOW_IMAGE,
    SLOW_INPUTS,
    BAD_INPUT,
    BAD_VOLUME,
    SLOW_PEERS,
    DOES_NOT_FIT,
    BAD_CONTAINER,
    NO_MESH,
    STILL_BUSY,
];

/// Whether a decline for this reason counts against the device.
pub fn is_hosts_failure(reason: &str) -> bool {
    !EXCUSED.contains(&reason)
}
