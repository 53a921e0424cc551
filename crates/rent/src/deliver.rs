//! Getting a job onto one node, while nothing is billed for it.

use std::time::Duration;

use ionet_client::declines;
use ionet_job::{Roster, Stage, Status};
use ionet_tunnel::{Denial, Node, NodeError};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::archive::Archive;
use crate::downloads::Downloads;
use crate::event::Listener;
use crate::guard::FEWEST_MISSES;
use crate::search::hosts::FIRST_PATIENCE;
use crate::{Error, Event, RETRY, Transfer, Volume};

const POLL: Duration = Duration::from_millis(100);

/// It is harmless to repeat, from any stage.
#[derive(Clone, Copy)]
pub struct Delivery<'a> {
    pub spec_json: &'a str,
    pub inputs: &'a Archive,
    pub downloads: &'a Downloads,
    pub volume: Option<&'a Volume>,
    /// Set for a cluster's job.
    pub roster: Option<&'a Roster>,
    /// How long the node may be out of reach, while the relay is not.
    pub patience: Duration,
    /// It is set while the last question has failed.
    pub is_silent: &'a watch::Sender<bool>,
}

impl Delivery<'_> {
    /// Returns the first status at which the job runs or has ended.
    pub async fn to(self, node: &Node, listener: &Listener) -> Result<Status, NodeError> {
        let node = node.clone().with_patience(FIRST_PATIENCE);
        let mut last = Status::default();
        let (mut heard_at, mut misses) = (Instant::now(), 0);
        loop {
            let outcome = match (last.stage, self.roster.filter(|_| last.member.is_none())) {
                (Stage::Waiting, _) => node.submit(self.spec_json).await,
                (_, Some(roster)) => node.send_roster(roster).await,
                (Stage::Receiving, _) => {
                    // It is asked again either way, since they may have arrived although the reply did not.
                    last.stage = Stage::Pulling;
                    let inputs =
                        listener.counted(self.inputs.reader(), Transfer::Inputs, Some(self.inputs.bytes));
                    match node.send_inputs(inputs).await {
                        Err(error) if !error.is(Denial::NotReceiving) => Err(error),
                        _ => node.status().await,
                    }
                }
                (Stage::Pulling, _) => self.supply(&node, std::mem::take(&mut last), listener).await,
                _ => node.status().await,
            };
            self.is_silent.send_replace(outcome.is_err());
            match outcome {
                Ok(status) if has_begun(&status) => return Ok(status),
                Ok(status) => {
                    let fetch = status.fetch.map(|fetch| (Transfer::Downloads, fetch));
                    if let Some((transfer, progress)) =
                        fetch.or(status.pull.map(|pull| (Transfer::Image, pull)))
                        && status.stage == Stage::Pulling
                        && progress.total_bytes > 0
                    {
                        let (done_bytes, total_bytes) = (progress.done_bytes, Some(progress.total_bytes));
                        listener.emit(Event::Progress { transfer, done_bytes, total_bytes });
                    }
                    (last, heard_at, misses) = (status, Instant::now(), 0);
                    sleep(POLL).await;
                }
                Err(error) => {
                    misses += 1;
                    if !node.can_be_heard() {
                        (heard_at, misses) = (Instant::now(), 0);
                    }
                    let has_time = misses < FEWEST_MISSES || heard_at.elapsed() < self.patience;
                    if !(may_pass(&error) && has_time) {
                        return Err(error);
                    }
                    sleep(RETRY).await;
                }
            }
        }
    }

    /// Sends what the node said that it waits for, which it takes while it pulls the image.
    async fn supply(self, node: &Node, said: Status, listener: &Listener) -> Result<Status, NodeError> {
        if said.awaits_downloads {
            node.send_downloads(&self.downloads.signed()).await?;
        }
        let is_awaited = said.volume.is_some_and(|volume| volume.is_awaited);
        let Some(volume) = self.volume.filter(|_| is_awaited) else { return node.status().await };
        match volume.send_to(node, listener).await {
            Err(Error::Node(error)) if error.is(Denial::NotReceiving) => node.status().await,
            Err(Error::Node(error)) => Err(error),
            sent => sent.map_err(|error| {
                Denial::NotReceiving.saying(format!("{}: {error}", declines::BAD_VOLUME)).into()
            }),
        }
    }
}

/// A worker whose RPC node does not have the booking yet takes its renter for a stranger.
fn may_pass(error: &NodeError) -> bool {
    error.may_pass() || error.is(Denial::NotRenterOrDelegate)
}

fn has_begun(status: &Status) -> bool {
    let is_waiting = status.member.as_ref().is_some_and(|member| member.is_waiting);
    status.stage > Stage::Running || (status.stage == Stage::Running && !is_waiting)
}

#[cfg(test)]
mod tests {
    use ionet_client::{Keypair, Signer};
    use ionet_tunnel::Tunnel;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_node_is_not_given_up_while_the_relay_is_out_of_reach() {
        let (key, scratch) = (Keypair::new(), tempfile::tempdir().unwrap());
        let relay = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let tunnel = Tunnel::open(&key, &format!("http://{}", relay.local_addr().unwrap())).await.unwrap();
        let node = Node::new(tunnel, Keypair::new().pubkey().to_bytes(), &[1; 32], &key);
        let inputs = Archive::receive(tokio::io::empty(), scratch.path()).await.unwrap();
        let is_silent = watch::Sender::new(false);
        let delivery = Delivery {
            spec_json: "{}",
            inputs: &inputs,
            downloads: &Downloads::default(),
            volume: None,
            roster: None,
            patience: Duration::ZERO,
            is_silent: &is_silent,
        };
        let outcome = tokio::time::timeout(12 * FIRST_PATIENCE, delivery.to(&node, &Listener::none())).await;
        assert!(outcome.is_err() && *is_silent.borrow(), "{outcome:?}");
    }
}
