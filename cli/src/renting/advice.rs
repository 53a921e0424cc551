//! What to type after renting has failed.

use ionet_rent::Error;

use super::view;
use crate::output::Output;

pub fn after(error: &Error) -> Option<String> {
    Some(match error {
        Error::AlreadyRunning { cluster } => format!(
            "Follow it with `ionet cluster attach {cluster}`, end it with `ionet cluster stop {cluster}`, \
             or pay for another with --again"
        ),
        Error::AlreadyRan { cluster } => {
            format!(
                "`ionet cluster attach {cluster}` gives its log and outputs. The same command again books a new one"
            )
        }
        Error::LeftRunning { cluster } | Error::NotCalledOff { cluster, .. } => {
            format!("End it with `ionet cluster stop {cluster}`")
        }
        Error::VolumeInUse { cluster, .. } => {
            format!("End that with `ionet cluster stop {cluster}`, or give this job another --name")
        }
        Error::VolumeNotFetched { .. } => {
            "Try again once that host is back, or go on from the save before with --older-volume".into()
        }
        Error::VolumeNotInStore(_) => {
            "Move it with `ionet volume cp NAME ./folder` and `ionet volume cp ./folder NAME --job FILE`, or remove it".into()
        }
        Error::UnknownVolume(_) => "See `ionet volume list`, and pass --job FILE for one in a store".into(),
        Error::AlreadyBooking => "For a second copy of a job, pass --again or another --name".into(),
        Error::NotEnoughOffers(_) | Error::DeviceOccupied { .. } => {
            "`ionet run --wait` waits for a machine".into()
        }
        Error::StoreKeyTooShort { hours } => {
            format!(
                "Extend with `--to {hours}`, or pass --no-store and fetch the outputs within 24 hours of the end"
            )
        }
        Error::NotExtended { .. } => "Run `ionet cluster settle`; if it has changed its terms, \
            `ionet cluster replace` spends its part of the deposit on another"
            .into(),
        Error::ClusterEnded { cluster, .. } => format!("`ionet cluster show {cluster}` has its account"),
        Error::UnknownName { similar: None, .. } => "See `ionet cluster list --all`".into(),
        Error::NoIndexer => "Pass --api-url".into(),
        _ => return None,
    })
}

/// The rental's account, where the failure has cost money.
pub fn findings(error: &Error) -> Option<Output> {
    let Error::HostStoppedServing { account, .. } = error else { return None };
    view::account(account, None).ok()
}
