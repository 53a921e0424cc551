//! Starting a pass as soon as a node reports a transaction. The reports can be lost or forged, so
//! nothing is taken from them.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use ionet_client::{Client, Commitment, Pace};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};
use tokio_tungstenite::tungstenite::{Error, Message};

/// About a slot, so that a busy network does not use up the rate limit on listings.
const LEAST_SPACING: Duration = Duration::from_millis(400);
const REDIAL: Duration = Duration::from_secs(2);
const DIAL_TIMEOUT: Duration = Duration::from_secs(10);
/// A dead connection looks like a quiet one.
const LONGEST_SILENCE: Duration = Duration::from_secs(120);

/// Listens to one URL at a time, for ever.
pub async fn wake_on_logs(urls: &[String], client: &Client, pace: &Pace) {
    for (at, url) in urls.iter().enumerate().cycle() {
        // The error can quote the URL, and with it an API key.
        if listen(url, client, pace).await.is_err() {
            tracing::debug!("WebSocket endpoint {} is down", at + 1);
        }
        sleep(REDIAL).await;
    }
}

async fn listen(url: &str, client: &Client, pace: &Pace) -> Result<(), Error> {
    let dialled = timeout(DIAL_TIMEOUT, tokio_tungstenite::connect_async(url)).await;
    let (mut socket, _) = dialled.map_err(|_| Error::ConnectionClosed)??;
    let commitment = match client.commitment() {
        Commitment::Confirmed => "confirmed",
        Commitment::Finalized => "finalized",
    };
    for (id, program) in crate::apply::programs(&client.programs).iter().enumerate() {
        let params = json!([{"mentions": [program.to_string()]}, {"commitment": commitment}]);
        let request = json!({"jsonrpc": "2.0", "id": id, "method": "logsSubscribe", "params": params});
        socket.send(Message::text(request.to_string())).await?;
    }
    let (mut has_news, mut earliest) = (false, Instant::now());
    loop {
        tokio::select! {
            biased;
            () = tokio::time::sleep_until(earliest), if has_news => {
                pace.hurry();
                (has_news, earliest) = (false, Instant::now() + LEAST_SPACING);
            }
            message = timeout(LONGEST_SILENCE, socket.next()) => match message {
                Ok(Some(message)) => has_news |= message?.is_text(),
                _ => return Ok(()),
            },
        }
    }
}
