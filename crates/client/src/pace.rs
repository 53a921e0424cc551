//! The loop that every service runs.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

/// Paces a service's passes over the chain, and lets others wait until it has caught up.
/// That is how the local network skips hours without leaving a service behind.
#[derive(Clone)]
pub struct Pace {
    interval: Duration,
    wake: Arc<Notify>,
    /// The chain's time at the start of the last pass that succeeded.
    caught_up_to: watch::Sender<i64>,
    /// The last pass's error, so that a lasting fault is logged once.
    fault: watch::Sender<Option<String>>,
    stop: CancellationToken,
}

impl Pace {
    pub fn new(interval: Duration, stop: CancellationToken) -> Self {
        let (caught_up_to, fault) = (watch::Sender::new(i64::MIN), watch::Sender::new(None));
        Self { interval, wake: Arc::default(), caught_up_to, fault, stop }
    }

    pub fn stop_token(&self) -> CancellationToken {
        self.stop.clone()
    }

    /// Runs one pass, which returns the chain's time that it acted on, and then rests.
    /// It returns false once the service should stop; a pass under way is then dropped.
    pub async fn step<E: Display>(&self, service: &str, pass: impl Future<Output = Result<i64, E>>) -> bool {
        let pass_and_rest = async {
            let outcome = pass.await.map_err(|error| format!("{error:#}"));
            let fault = outcome.map(|time| self.caught_up_to.send_replace(time)).err();
            if self.fault.send_replace(fault.clone()) != fault {
                match fault {
                    Some(fault) => tracing::warn!("{service}: {fault}"),
                    None => tracing::info!("{service}: recovered"),
                }
            }
            tokio::time::timeout(self.interval, self.wake.notified()).await.ok();
        };
        self.stop.run_until_cancelled(pass_and_rest).await.is_some()
    }

    /// Starts the next pass without its rest.
    pub fn hurry(&self) {
        self.wake.notify_one();
    }

    /// Why the last pass failed, if it did.
    pub fn fault(&self) -> Option<String> {
        self.fault.borrow().clone()
    }

    /// Hurries the service, and waits until it has finished a pass that began after this call,
    /// and at or after `time` by the chain's clock.
    pub async fn catch_up(&self, time: i64) {
        let mut progress = self.caught_up_to.subscribe();
        // The first pass to end may have been under way already.
        let mut passes = 0;
        while passes < 2 || *progress.borrow() < time {
            self.hurry();
            progress.changed().await.ok();
            passes += 1;
        }
    }
}
