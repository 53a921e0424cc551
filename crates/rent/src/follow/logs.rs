//! A node's log, taken up again where it broke off.

use futures_util::TryStreamExt;
use ionet_job::{LogLine, Slot, Stage};
use ionet_tunnel::{Node, NodeError};
use tokio::time::sleep;

use crate::event::Listener;
use crate::{Event, RETRY};

pub struct LogReader {
    node: Node,
    slot: Slot,
    listener: Listener,
    /// The time of the latest line reported.
    after: Option<String>,
    /// How far into the job's log that is.
    seen_bytes: u64,
}

impl LogReader {
    pub fn new(node: Node, slot: Slot, listener: Listener) -> Self {
        Self { node, slot, listener, after: None, seen_bytes: 0 }
    }

    /// Reports the lines that it has not reported yet.
    pub async fn read(&mut self, follows: bool) -> Result<(), NodeError> {
        let mut lines = self.node.logs(self.after.as_deref(), follows).await?;
        while let Some(line) = lines.try_next().await? {
            let Some(line) = count_in(&mut self.seen_bytes, line) else { continue };
            if line.resumes_at.is_some() {
                self.report_break();
            }
            self.after = self.after.take().max(Some(line.at.clone()));
            self.listener.emit(Event::Log { node: self.slot, line });
            self.listener.until_room().await;
        }
        Ok(())
    }

    pub fn report_break(&self) {
        self.listener.emit(Event::LogBreak { node: self.slot });
    }

    /// Reports every line until the job ends, waiting out a node that cannot be reached.
    pub async fn follow(&mut self) -> Result<(), NodeError> {
        loop {
            let round = async {
                let has_ended = self.node.status().await?.stage >= Stage::Saving;
                self.read(!has_ended).await.map(|()| has_ended)
            };
            match round.await {
                Ok(true) => return Ok(()),
                Ok(false) => sleep(RETRY / 5).await,
                Err(error) if error.may_pass() => sleep(RETRY).await,
                Err(error) => return Err(error),
            }
        }
    }
}

/// Gives the line to report. The node does not know how much of what it dropped was seen before, so its mark is
/// made again, or left out.
fn count_in(seen_bytes: &mut u64, line: LogLine) -> Option<LogLine> {
    match line.resumes_at {
        Some(resumes_at) if resumes_at <= *seen_bytes => None,
        Some(resumes_at) => {
            Some(LogLine::gap(line.at, std::mem::replace(seen_bytes, resumes_at), resumes_at))
        }
        None => {
            *seen_bytes = seen_bytes.saturating_add(line.bytes().len() as u64);
            Some(line)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_gives_only_the_bytes_that_this_reader_has_missed() {
        let mark = |resumes_at| LogLine::gap(String::new(), 0, resumes_at);
        let line = LogLine { text: "12345\n".into(), resumes_at: None, ..mark(0) };
        let mut seen_bytes = 0;
        let sent = [line.clone(), mark(6), mark(100), line, mark(110)];
        let shown = sent.into_iter().filter_map(|line| count_in(&mut seen_bytes, line));
        let shown =
            Vec::from_iter(shown.map(|line| line.text.split(" are missing").next().unwrap().to_owned()));
        assert_eq!(shown, ["12345\n", "[ionet: 94 bytes", "12345\n", "[ionet: 4 bytes"]);
    }
}
