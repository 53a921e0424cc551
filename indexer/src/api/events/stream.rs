//! Server-sent events. A subscriber is only a cursor, which moves as fast as its connection takes events.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::sse::{self, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use utoipa::IntoParams;

use super::feed::{EVENTS_PER_READ, Message, Recent};
use super::find::{Filter, Names, Span, describe, newest_id};
use crate::api::App;
use crate::api::error::Refusal;
use crate::api::http::{Caller, Seat};
use crate::api::input::{Address, Query};
use crate::replies::{EventName, Order};
use crate::view::View;

const HEARTBEAT: Duration = Duration::from_secs(10);
const RECONNECT_AFTER: Duration = Duration::from_secs(1);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct StreamQuery {
    /// Only events with one of these names.
    #[param(value_type = Option<Vec<EventName>>, style = Form, explode = false, min_items = 1)]
    name: Option<Names>,
    /// Only events that concern this account or wallet.
    #[param(value_type = Option<String>)]
    address: Option<Address>,
    /// Start after this id, where 0 gives every event. The default is the newest.
    #[param(value_type = Option<i64>, minimum = 0)]
    after: Option<String>,
}

/// Events as they are indexed, with no gap or repeat. Each message is a `DecodedEvent`, except
/// for those named `heartbeat`, which come first and then every 10 seconds.
#[utoipa::path(get, path = "/v1/events/stream",
    params(StreamQuery, ("Last-Event-ID" = Option<i64>, Header, minimum = 0, nullable = false,
        description = "Overrides `after`. A browser sends it when it reconnects.")),
    responses((status = OK, description = "An endless stream", content_type = "text/event-stream")))]
pub async fn event_stream(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    Query(query): Query<StreamQuery>,
) -> Result<Response, Refusal> {
    let id = |name: &str, text: &[u8]| {
        let id = str::from_utf8(text).ok().and_then(|text| text.parse::<i64>().ok()).filter(|&id| id >= 0);
        id.ok_or_else(|| Refusal::BadRequest(format!("`{name}` must be an event's id, or 0")))
    };
    let after = query.after.map(|text| id("after", text.as_bytes())).transpose()?;
    let resumed =
        headers.get("last-event-id").map(|text| id("Last-Event-ID", text.as_bytes())).transpose()?;
    let (seat, stopped) = (app.gate.seat(caller)?, app.stop.clone().cancelled_owned());
    let newest = newest_id(&mut app.view().await?.db).await?;
    let subscriber = Subscriber {
        // An id beyond the newest is waited for: it may come from a replica that is further on.
        reached: resumed.or(after).unwrap_or(newest),
        filter: Filter { names: query.name.unwrap_or_default(), address: query.address.map(|at| at.0) },
        recent: app.feed.subscribe(),
        heartbeat_at: None,
        app,
        caller,
        _seat: seat,
    };
    let batches = stream::unfold(subscriber, async |mut subscriber| {
        subscriber.next().await.map(|batch| (stream::iter(batch), subscriber))
    });
    let messages = batches.flatten().map(anyhow::Ok).take_until(stopped);
    // The header keeps nginx from holding messages back.
    Ok(([("x-accel-buffering", "no")], Sse::new(messages)).into_response())
}

struct Subscriber {
    app: App,
    caller: Caller,
    filter: Filter,
    /// Every event up to this id has been handed over or has failed the filter.
    reached: i64,
    recent: watch::Receiver<Option<Recent>>,
    heartbeat_at: Option<Instant>,
    _seat: Seat,
}

impl Subscriber {
    /// `None` ends the stream, and the client resumes it.
    async fn next(&mut self) -> Option<Vec<sse::Event>> {
        loop {
            let Some(heartbeat_at) = self.heartbeat_at.filter(|&at| at > Instant::now()) else {
                self.heartbeat_at = Some(Instant::now() + HEARTBEAT);
                let heartbeat = sse::Event::default().event("heartbeat").id(self.reached.to_string());
                return Some(vec![
                    heartbeat.retry(RECONNECT_AFTER).json_data(self.app.last_known.get()).ok()?,
                ]);
            };
            let kept = self
                .recent
                .borrow_and_update()
                .as_ref()
                .map(|recent| recent.after(self.reached, &self.filter));
            let (messages, reached) = match kept {
                Some(Some(kept)) => kept,
                Some(None) => {
                    self.app.gate.pace(self.caller).await;
                    self.app.gate.work(self.catch_up()).await.ok()?.ok()?
                }
                None => (Vec::new(), self.reached),
            };
            if reached > self.reached {
                self.reached = reached;
                return Some(messages.iter().map(|message| message.sent_as.clone()).collect());
            }
            timeout_at(heartbeat_at, self.recent.changed()).await.ok();
        }
    }

    async fn catch_up(&self) -> Result<(Vec<Arc<Message>>, i64), Refusal> {
        let View { mut db, chain } = self.app.view().await?;
        let span = Span { order: Order::Oldest, after: Some(self.reached) };
        let (ids, next) = self.filter.find(&mut db, span, EVENTS_PER_READ.into()).await?;
        // From the same snapshot, so that nothing lies between the search's end and this id.
        let reached = next.unwrap_or(newest_id(&mut db).await?);
        let events = describe(&mut db, &chain, &ids).await?.into_iter();
        Ok((events.map(|event| Message::new(event).map(Arc::new)).collect::<anyhow::Result<_>>()?, reached))
    }
}
