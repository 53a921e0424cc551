//! The keys that say what happens while nobody is watching.

use super::node::{Fault, Fields};
use super::values;
use crate::spec::Restart;

const MAX_RETRIES: u16 = 1_000;
const SHORTEST_IDLE_SECONDS: u32 = 5;

pub fn idle(text: &str) -> Result<u32, String> {
    values::seconds(text, SHORTEST_IDLE_SECONDS)
}

/// What the node does after an exit, and how many machines may be booked after a loss.
pub fn restarts(fields: &Fields) -> Result<(Option<Restart>, u32), Fault> {
    let count =
        |text: &str| if text == "0" { Ok(0) } else { values::count(text, MAX_RETRIES).map(u32::from) };
    let retries = fields.parse("retries", count)?.unwrap_or(0);
    let policy = |text: &str| {
        let (policy, most) = text.split_once(':').map_or((text, None), |(policy, most)| (policy, Some(most)));
        match (
            &*policy.to_lowercase().replace(['-', '_', ' '], ""),
            most.map(str::trim).map(count).transpose()?,
        ) {
            ("no" | "never" | "false", None) => Ok(None),
            ("always" | "unlessstopped", None) => Ok(Some(Restart { after_success: true, most: None })),
            ("onfailure", most) => Ok(Some(Restart { after_success: false, most })),
            _ => Err(format!("`{text}` is not no, always, on-failure or on-failure:COUNT")),
        }
    };
    let of_retries = (retries > 0).then_some(Restart { after_success: false, most: Some(retries) });
    Ok((fields.parse("restart", policy)?.unwrap_or(of_retries), retries))
}
