//! Collecting openings: each device gets a turn to upload, at the schedule's pace and as room allows.

use std::collections::{HashMap, HashSet, VecDeque};
use std::mem;
use std::sync::Arc;

use ionet_proof::{
    Address, Announcement, Assignment, Hash, Opening, Participation, Schedule, Secret, Signed,
};
use rand::seq::SliceRandom;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep_until};

use crate::hub::{EdgeId, Event, Events, Hub};
use crate::wire::{MAX_PULLS, Order, ProofRequest, Reveal, ToWorker, Upload};

/// How many processors' openings one window may have asked for and not yet handed to its reader.
pub const MAX_OPENINGS_IN_FLIGHT: usize = 4096;

pub(super) struct Collected {
    pub position: u32,
    pub openings: Vec<Signed<Opening>>,
    pub excused: bool,
    _room: Option<OwnedSemaphorePermit>,
}

/// A device that made both commits, and whose transcript is not yet out.
struct Debtor {
    assignment: Assignment,
    /// The edge that took its commits, and the last that it is known to have been on.
    edges: [EdgeId; 2],
    /// When its time to upload ends, once its turn has begun.
    deadline: Option<Instant>,
    /// Its turn has begun, and it was not connected and has not come back.
    is_away: bool,
    /// Held from the first pull.
    room: Option<OwnedSemaphorePermit>,
    pulls: u8,
    openings: Vec<Signed<Opening>>,
}

pub(super) struct Collector {
    hub: Hub,
    window: Hash,
    schedule: Schedule,
    reveal: Reveal,
    workers_wait_until: Instant,
    /// The edges that had the sampling secret while their workers still waited for it.
    told_in_time: HashSet<EdgeId>,
    positions: HashMap<Address, u32>,
    debtors: HashMap<u32, Debtor>,
    /// Who is to be asked and from when, earliest first.
    turns: VecDeque<(Instant, u32)>,
    last_turn: Instant,
    /// When to stop waiting for word of each turn that has begun, earliest first.
    time_limits: VecDeque<(Instant, u32)>,
    room: Arc<Semaphore>,
    output: UnboundedSender<Collected>,
}

impl Collector {
    pub fn new(
        hub: Hub,
        announcement: Announcement,
        reveal: Reveal,
        workers_wait_until: Instant,
        output: UnboundedSender<Collected>,
    ) -> Self {
        Self {
            hub,
            window: announcement.id(),
            schedule: announcement.schedule,
            reveal,
            workers_wait_until,
            told_in_time: HashSet::new(),
            positions: HashMap::new(),
            debtors: HashMap::new(),
            turns: VecDeque::new(),
            last_turn: Instant::now(),
            time_limits: VecDeque::new(),
            room: Arc::new(Semaphore::new(MAX_OPENINGS_IN_FLIGHT)),
            output,
        }
    }

    /// Hands over those who owe nothing, and gives the rest their turns.
    pub fn enrol(
        &mut self,
        positions: HashMap<Address, u32>,
        sealed: &[(Assignment, Participation)],
        edges: &[Option<EdgeId>],
    ) {
        let start = Instant::now();
        self.positions = positions;
        for (position, ((assignment, participation), edge)) in (0..).zip(sealed.iter().zip(edges)) {
            if let (Participation::Committed { compute: Some(_), .. }, Some(edge)) = (participation, edge) {
                let (deadline, is_away, room, pulls, openings) = Default::default();
                let (assignment, edges) = (*assignment, [*edge; 2]);
                self.debtors
                    .insert(position, Debtor { assignment, edges, deadline, is_away, room, pulls, openings });
            } else {
                let _ = self.output.send(Collected {
                    position,
                    openings: Vec::new(),
                    excused: false,
                    _room: None,
                });
            }
        }
        // Shuffled, so that one site's devices neither upload together nor fill the room together.
        let mut order: Vec<_> =
            self.debtors.iter().map(|(at, debtor)| (*at, debtor.assignment.processors)).collect();
        order.shuffle(&mut rand::rng());
        let total: u64 = order.iter().map(|(_, processors)| u64::from(*processors)).sum();
        let (span, mut earlier) = (self.schedule.opening_span(total), 0);
        for (position, processors) in order {
            self.turns.push_back((start + span.mul_f64(earlier as f64 / total as f64), position));
            earlier += u64::from(processors);
        }
        self.last_turn = start + self.schedule.last_turn(total);
    }

    pub async fn run(mut self, rejoined: HashSet<Address>, mut events: Events) {
        rejoined.into_iter().for_each(|device| self.welcome_back(device));
        let mut are_turns_over = false;
        while !self.debtors.is_empty() {
            let (turn, time_limit) = (self.next_turn(), self.time_limits.front().copied());
            tokio::select! {
                biased;
                () = self.output.closed() => return,
                event = events.next() => match event {
                    Some(event) => self.handle(event),
                    None => return self.excuse_all(|_| true),
                },
                Some(position) = async { sleep_until(time_limit?.0).await; Some(time_limit?.1) } => {
                    self.time_limits.pop_front();
                    self.expire(position);
                }
                () = sleep_until(self.last_turn), if !are_turns_over => {
                    are_turns_over = true;
                    self.excuse_all(|debtor| debtor.deadline.is_none());
                }
                Some(room) = wait_for_turn(turn, &self.hub, &self.room) => self.begin_turn(room),
            }
        }
    }

    /// When the next turn is due, and the room that it needs.
    fn next_turn(&mut self) -> Option<(Instant, u8)> {
        loop {
            let (due, position) = self.turns.front()?;
            match self.debtors.get(position) {
                Some(debtor) => return Some((*due, debtor.assignment.processors)),
                None => self.turns.pop_front(),
            };
        }
    }

    fn begin_turn(&mut self, room: OwnedSemaphorePermit) {
        let Some((_, position)) = self.turns.pop_front() else { return };
        let Some(debtor) = self.debtors.get_mut(&position) else { return };
        if debtor.deadline.is_none() {
            let deadline = *debtor.deadline.insert(Instant::now() + self.schedule.opening());
            self.time_limits.push_back((deadline + self.schedule.gateway_patience(), position));
        }
        let edge = self.hub.directory().locate(&debtor.assignment);
        // A device that is away takes no room, so an outage does not hold up the others.
        debtor.is_away = edge.is_none();
        if let Some(edge) = edge {
            debtor.room = Some(room);
            self.pull(position, edge);
        }
    }

    fn pull(&mut self, position: u32, edge: EdgeId) {
        let Some(debtor) = self.debtors.get_mut(&position).filter(|debtor| debtor.pulls < MAX_PULLS) else {
            return;
        };
        (debtor.pulls, debtor.edges[1]) = (debtor.pulls + 1, edge);
        let Assignment { device, processors, .. } = debtor.assignment;
        let time_left = debtor.deadline.map(|deadline| deadline - Instant::now()).unwrap_or_default();
        let (first_processor, patience_ms) = (debtor.openings.len() as u8, time_left.as_millis() as u32);
        let order = Order::Pull { window: self.window, device, first_processor, processors, patience_ms };
        self.hub.directory().order(edge, order);
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Joined { device } => self.welcome_back(device),
            Event::Heard { edge, secret: Secret::Sampling, at } if at <= self.workers_wait_until => {
                self.told_in_time.insert(edge);
            }
            Event::Upload { edge, device, upload } => self.receive(edge, device, upload),
            _ => {}
        }
    }

    /// A worker that was between connections may have missed the window's last word, or its pull.
    fn welcome_back(&mut self, device: Address) {
        let Some(&position) = self.positions.get(&device) else { return };
        let mut directory = self.hub.directory();
        let Some(debtor) = self.debtors.get_mut(&position) else {
            return directory
                .tell(device, ToWorker::Proof { window: self.window, request: ProofRequest::End });
        };
        let Some(edge) = directory.locate(&debtor.assignment) else { return };
        directory
            .tell(device, ToWorker::Proof { window: self.window, request: ProofRequest::Open(self.reveal) });
        drop(directory);
        if debtor.room.is_some() {
            return self.pull(position, edge);
        }
        debtor.edges[1] = edge;
        if mem::take(&mut debtor.is_away) {
            self.turns.push_front((Instant::now(), position));
        }
    }

    fn receive(&mut self, edge: EdgeId, device: Address, upload: Upload) {
        let Some(&position) = self.positions.get(&device) else { return };
        let Some(debtor) = self.debtors.get_mut(&position).filter(|debtor| debtor.room.is_some()) else {
            return;
        };
        match upload {
            Upload::Opening { processor, opening } if usize::from(processor) == debtor.openings.len() => {
                debtor.openings.push(opening);
                if debtor.openings.len() == usize::from(debtor.assignment.processors) {
                    self.finish(position, false);
                }
            }
            Upload::Withheld if edge == debtor.edges[1] => self.finish(position, self.was_let_down(position)),
            Upload::Opening { .. } | Upload::Withheld => {}
        }
    }

    /// A device that is connected was either never asked, or asked through an edge that has gone quiet.
    fn expire(&mut self, position: u32) {
        if let Some(debtor) = self.debtors.get(&position) {
            self.finish(position, !debtor.is_away || self.was_let_down(position));
        }
    }

    fn was_let_down(&self, position: u32) -> bool {
        let (edges, directory) = (self.debtors[&position].edges, self.hub.directory());
        !self.told_in_time.contains(&edges[0]) || !edges.into_iter().all(|edge| directory.is_live(edge))
    }

    fn excuse_all(&mut self, is_excused: impl Fn(&Debtor) -> bool) {
        let excused =
            self.debtors.iter().filter(|(_, debtor)| is_excused(debtor)).map(|(position, _)| *position);
        excused.collect::<Vec<_>>().into_iter().for_each(|position| self.finish(position, true));
    }

    fn finish(&mut self, position: u32, excused: bool) {
        if let Some(Debtor { openings, room, .. }) = self.debtors.remove(&position) {
            let _ = self.output.send(Collected { position, openings, excused, _room: room });
        }
    }
}

/// No upload starts during another window's timed phases, where it could hold up a commit.
async fn wait_for_turn(
    turn: Option<(Instant, u8)>,
    hub: &Hub,
    room: &Arc<Semaphore>,
) -> Option<OwnedSemaphorePermit> {
    let (due, processors) = turn?;
    if due > Instant::now() {
        sleep_until(due).await;
    }
    let room = room.clone().acquire_many_owned(processors.into()).await.ok()?;
    hub.outside_timed_phases().await;
    Some(room)
}
