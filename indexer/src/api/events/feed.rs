//! One poller reads each new event once, for all subscribers. It never waits for any of them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::response::sse;
use tokio::sync::watch;
use tokio::time::sleep;

use super::find::{Filter, describe, newest_id};
use crate::api::App;
use crate::replies::DecodedEvent;
use crate::view::View;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// A subscriber who is further behind reads the database by itself.
const EVENTS_KEPT: usize = 4_096;
pub const EVENTS_PER_READ: u16 = 256;

pub type Feed = watch::Sender<Option<Recent>>;

/// Every event after the id `from`, with no gap.
pub struct Recent {
    from: i64,
    events: VecDeque<Arc<Message>>,
}

pub struct Message {
    name: String,
    concerns: Vec<String>,
    pub sent_as: sse::Event,
}

impl Message {
    pub fn new(event: DecodedEvent) -> Result<Self> {
        let sent_as = sse::Event::default().id(event.id.to_string()).json_data(&event)?;
        Ok(Self { name: event.name, concerns: event.concerns, sent_as })
    }
}

impl Recent {
    fn newest_id(&self) -> i64 {
        self.from + self.events.len() as i64
    }

    /// The next events that pass the filter, and the id that was reached. `None` if some are no longer kept.
    pub fn after(&self, id: i64, filter: &Filter) -> Option<(Vec<Arc<Message>>, i64)> {
        let unseen =
            self.events.iter().skip(usize::try_from(id - self.from).ok()?).take(EVENTS_PER_READ.into());
        let (reached, address) =
            (id + unseen.len() as i64, filter.address.map(|address| address.to_string()));
        let passes = |event: &&Arc<Message>| {
            filter.names.allow(&event.name) && address.as_ref().is_none_or(|at| event.concerns.contains(at))
        };
        Some((unseen.filter(passes).cloned().collect(), reached))
    }

    fn extend(&mut self, events: Vec<Arc<Message>>) {
        self.events.extend(events);
        self.from += self.events.drain(..self.events.len().saturating_sub(EVENTS_KEPT)).len() as i64;
    }
}

/// Runs until it is dropped, and leaves the database alone while nobody listens.
pub(in crate::api) async fn poll(app: App) {
    let mut was_failing = false;
    loop {
        if app.feed.receiver_count() == 0 {
            app.feed.send_replace(None);
        } else {
            let outcome = read(&app).await;
            if let Some(error) = outcome.as_ref().err().filter(|_| !was_failing) {
                tracing::warn!("api: the event stream cannot read the database: {error:#}");
            }
            was_failing = outcome.is_err();
            if outcome.is_ok_and(|has_more| has_more) {
                continue;
            }
        }
        sleep(POLL_INTERVAL).await;
    }
}

/// Returns whether there is more to read at once.
async fn read(app: &App) -> Result<bool> {
    app.last_known.refresh(&app.database).await;
    let newest = newest_id(&mut *app.database.read().await?).await?;
    let reached = app.feed.borrow().as_ref().map(Recent::newest_id);
    let Some(reached) = reached.filter(|reached| newest - reached <= EVENTS_KEPT as i64) else {
        app.feed.send_replace(Some(Recent { from: newest, events: VecDeque::new() }));
        return Ok(false);
    };
    let ids: Vec<i64> = (reached + 1..=newest).take(EVENTS_PER_READ.into()).collect();
    let Some(&last) = ids.last() else { return Ok(false) };
    let Some(View { mut db, chain }) = View::open(&app.database).await? else { return Ok(false) };
    let events = describe(&mut db, &chain, &ids).await?.into_iter();
    let messages = events.map(|event| Message::new(event).map(Arc::new)).collect::<Result<_>>()?;
    app.feed.send_modify(|recent| recent.as_mut().expect("only this task empties it").extend(messages));
    Ok(last < newest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_no_longer_kept_is_never_skipped() {
        let message = |id: i64| {
            Arc::new(Message { name: id.to_string(), concerns: Vec::new(), sent_as: sse::Event::default() })
        };
        let mut recent = Recent { from: 10, events: VecDeque::new() };
        recent.extend((11..=5_000).map(message).collect());
        let all = Filter { names: [].into(), address: None };
        let first =
            |id| recent.after(id, &all).map(|(found, to)| (found.first().map(|one| one.name.clone()), to));
        assert_eq!(first(903), None);
        assert_eq!(first(904), Some((Some("905".into()), 904 + 256)));
        assert_eq!(first(4_999), Some((Some("5000".into()), 5_000)));
        assert_eq!([first(5_000), first(i64::MAX)], [Some((None, 5_000)), Some((None, i64::MAX))]);
    }
}
