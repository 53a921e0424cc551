//! One device's place in a window: what it has sent, and the line to its worker while it is still in.

use ionet_proof::{Absence, Announcement, Assignment, Challenge, Hash, Inclusion, Opening, Participation};
use ionet_proof::{Phase, Signed, TimedCommit, Transcript};
use tokio::time::{Instant, timeout_at};

use crate::hub::{Arrival, Hub, Link};
use crate::wire::{ProofReply, ProofRequest, ToHub, ToWorker};

pub(super) struct Seat {
    challenge: Challenge,
    line: Option<Line>,
    participation: Participation,
    openings: Vec<Signed<Opening>>,
}

/// Tells the worker when it is dropped, so that no way out of a window leaves a dataset held.
struct Line {
    link: Link,
    window: Hash,
}

impl Line {
    fn send(&self, request: ProofRequest) {
        // A worker that cannot be written to will not answer either, and is judged on that.
        let _ = self.link.outbox.try_send(ToWorker::Proof(request));
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.send(ProofRequest::End);
    }
}

impl Seat {
    pub fn new(hub: &Hub, announcement: Announcement, assignment: Assignment) -> Self {
        let link = match assignment.validate() {
            Ok(()) => hub.link(&assignment.device, &assignment.worker_key).ok_or(Absence::NotConnected),
            Err(_) => Err(Absence::InvalidAssignment),
        };
        Self {
            challenge: Challenge { announcement, assignment },
            participation: Participation::Absent(link.as_ref().err().copied().unwrap_or(Absence::Silent)),
            line: link.ok().map(|link| Line { link, window: announcement.id() }),
            openings: Vec::new(),
        }
    }

    pub fn send(&self, request: ProofRequest) {
        if let Some(line) = &self.line {
            line.send(request);
        }
    }

    pub fn ask_to_fill(&self, secret: Hash) {
        self.send(ProofRequest::Fill { challenge: Box::new(self.challenge), secret });
    }

    /// A device that is not ready stays in: it only has less of the memory phase to work in.
    pub async fn await_filled(&mut self, deadline: Instant) {
        while self.next_reply(deadline).await.is_some_and(|(_, reply)| reply != ProofReply::Filled) {}
    }

    /// The first commit stands, whatever it holds: there is no retry.
    pub async fn await_commit(&mut self, awaited: Phase, start: Instant, deadline: Instant) {
        while let Some((arrived, reply)) = self.next_reply(deadline).await {
            if let ProofReply::Commit { phase, commit } = reply
                && phase == awaited
            {
                let elapsed_microseconds = arrived.saturating_duration_since(start).as_micros() as u64;
                return self.record(TimedCommit { commit, elapsed_microseconds });
            }
        }
        self.line = None;
    }

    pub async fn await_openings(&mut self, deadline: Instant) {
        while self.openings.len() < usize::from(self.challenge.assignment.processors)
            && let Some((_, reply)) = self.next_reply(deadline).await
        {
            if let ProofReply::Opening(opening) = reply {
                self.openings.push(opening);
            }
        }
        self.line = None;
    }

    pub fn sealed_part(&self) -> (&Assignment, &Participation) {
        (&self.challenge.assignment, &self.participation)
    }

    pub fn into_transcript(self, record_hash: Hash, inclusion: Inclusion) -> Transcript {
        let Self { challenge: Challenge { assignment, .. }, participation, openings, .. } = self;
        Transcript { record_hash, assignment, participation, inclusion, openings, excused: false }
    }

    fn record(&mut self, commit: TimedCommit) {
        match &mut self.participation {
            Participation::Absent(_) => {
                self.participation = Participation::Committed { memory: commit, compute: None };
            }
            Participation::Committed { compute, .. } => *compute = Some(commit),
        }
    }

    /// `None` at the deadline, and once the worker has left the window.
    async fn next_reply(&mut self, deadline: Instant) -> Option<(Instant, ProofReply)> {
        let line = self.line.as_mut()?;
        let absence = loop {
            let Some(Arrival { at, message }) = timeout_at(deadline, line.link.inbox.recv()).await.ok()?
            else {
                break Absence::NotConnected;
            };
            // A timeout prefers a waiting message, so a flood could otherwise hold the phase open.
            if at > deadline {
                return None;
            }
            let ToHub::Proof { window, reply } = message;
            match reply {
                _ if window != line.window => {}
                ProofReply::Busy => break Absence::Busy,
                ProofReply::ProverFault => break Absence::ProverFault,
                reply => return Some((at, reply)),
            }
        };
        self.line = None;
        // After a commit there is no way back to being absent.
        if let Participation::Absent(reason) = &mut self.participation {
            *reason = absence;
        }
        None
    }
}
