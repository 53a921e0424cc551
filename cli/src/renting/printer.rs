//! Printing what happens to a job. Stdout gets only the job's own bytes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, ProgressBar, ProgressFinish};
use ionet_client::display::duration;
use ionet_job::Slot;
use ionet_rent::{CancellationToken, Event, Transfer};
use ionet_support::printable;

use super::logs::LogWriter;
use super::view;

/// How often a transfer is reported where there is no terminal. A short one is reported once.
const LINE_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Printer {
    /// It is cancelled once the reader of the job's log has gone.
    pub pipe_closed: CancellationToken,
    state: Arc<Mutex<State>>,
}

struct State {
    /// With `--json`, stdout is not the job's to write.
    may_use_stdout: bool,
    /// One line that stays below the others, on a terminal.
    footer: ProgressBar,
    logs: HashMap<Slot, LogWriter>,
    /// The transfer that is under way, and when it was last reported.
    transfer: Option<(Transfer, Instant)>,
}

impl Printer {
    pub fn new(may_use_stdout: bool) -> Self {
        let state = State { may_use_stdout, footer: footer(), logs: HashMap::new(), transfer: None };
        Self { pipe_closed: CancellationToken::new(), state: Arc::new(state.into()) }
    }

    pub fn print(&self, event: Event) {
        let state = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        match event {
            Event::Log { node, line } => {
                let log = state.logs.entry(node).or_insert_with(|| LogWriter::new(node));
                if !state.footer.suspend(|| log.write(&line, state.may_use_stdout)) {
                    self.pipe_closed.cancel();
                }
            }
            Event::LogBreak { node } => {
                state.footer.suspend(|| state.logs.get_mut(&node).map_or((), LogWriter::end_line))
            }
            Event::Progress { transfer, done_bytes, total_bytes } => {
                state.progress(transfer, done_bytes, total_bytes)
            }
            Event::ProgressEnded => (state.footer, state.transfer) = (footer(), None),
            Event::Billed(account) if state.transfer.is_none() => {
                state.footer.set_message(view::spend(&account))
            }
            // They go to the log, since `ionet watch` is a service.
            Event::Node { cluster, change } => {
                state.footer.suspend(|| tracing::warn!("cluster {cluster}: {change}"))
            }
            other => sentence(other).into_iter().for_each(|sentence| state.say(&sentence)),
        }
    }
}

impl State {
    fn say(&self, sentence: &str) {
        self.footer.suspend(|| eprintln!("{}", printable::line(sentence)));
    }

    fn progress(&mut self, transfer: Transfer, done_bytes: u64, total_bytes: Option<u64>) {
        let what = match transfer {
            Transfer::Image => "Pulling the image",
            Transfer::Inputs => "Sending the input files",
            Transfer::VolumeToNode => "Sending the volume",
            Transfer::VolumeFromNode => "Fetching the volume's changes",
            Transfer::Downloads => "The node is fetching the job's files",
            Transfer::Saving => "Saving the outputs",
            Transfer::Storing => "Copying the outputs to the store",
            Transfer::Outputs => "Fetching the outputs",
            Transfer::Copy => "Copying",
        };
        let total = total_bytes.map(|bytes| format!(" of {}", HumanBytes(bytes))).unwrap_or_default();
        let words = format!("{what}: {}{total}", HumanBytes(done_bytes));
        let reported_at = self.transfer.filter(|(last, _)| *last == transfer).map(|(_, at)| at);
        // These come before the job, whose renter is waiting for a sign. The others are mostly over at once.
        let is_announced = matches!(
            transfer,
            Transfer::Image | Transfer::Inputs | Transfer::VolumeToNode | Transfer::Downloads
        );
        let is_due = reported_at.map_or(is_announced, |at| at.elapsed() >= LINE_INTERVAL);
        if is_due || reported_at.is_none() {
            self.transfer = Some((transfer, Instant::now()));
        }
        match self.footer.is_hidden() {
            true if is_due => self.say(&words),
            true => {}
            false => self.footer.set_message(words),
        }
    }
}

fn footer() -> ProgressBar {
    ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear)
}

fn sentence(event: Event) -> Option<String> {
    Some(match event {
        Event::Forwarding { local, port } => view::forwarding(local, port),
        Event::EndingSoon { cluster, seconds_left } => format!(
            "Warning: the rental ends in {}, and the job then gets SIGTERM. For more time: ionet cluster extend {cluster} --hours 1",
            duration(seconds_left)
        ),
        other => return other.sentence(),
    })
}
