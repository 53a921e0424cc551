//! What must hold once the faults are over.

use std::collections::BTreeSet;

use ionet_testkit::eventually;
use serde_json::Value;

use super::Done;
use super::rig::Rig;
use crate::cloud::{dollars, items};
use crate::harness::{text, units};

pub fn check(rig: &Rig, done: &Done, wallet_before: u64) {
    let get = |path: &str| rig.apis[0].get(path).unwrap();
    let books = eventually("every rental is settled, and every payment credited", || {
        let books = rig.operator.run(&format!("cloud books {}", rig.database));
        let paid = [&books["from_cards"], &books["from_transfers"]].map(dollars);
        (books["open_rentals"] == 0 && paid == [done.by_card, done.by_transfer]).then_some(books)
    });
    let (spent, jobs) = (dollars(&books["spent"]), items(get("/v1/jobs?limit=1000")));
    assert_eq!(
        (dollars(&books["held"]), dollars(&books["credit"])),
        (0, done.by_card + done.by_transfer - spent)
    );
    assert_eq!(jobs.iter().map(|job| dollars(&job["cost"])).sum::<i64>(), spent);

    // The chain's own figures, in hundred-millionths.
    let rentals = rig.operator.run("cluster list --all");
    let rentals = rentals.as_array().unwrap();
    assert_eq!(
        rentals.iter().map(|one| units(&one["paid"]) + units(&one["fees"])).sum::<u64>(),
        100 * spent as u64
    );
    let wallet_after = wallet_before + 100 * done.by_transfer as u64 - 100 * spent as u64;
    eventually("the funding wallet holds the rest", || rig.operator.balance("USDC") == wallet_after);

    assert_eq!(jobs.len(), done.jobs);
    let results = eventually("each result is sent", || {
        Some(rig.listener.events("job.ended", &rig.webhook_secret)).filter(|all| all.len() >= jobs.len())
    });
    let pairs = |jobs: &[Value]| {
        BTreeSet::from_iter(jobs.iter().map(|job| format!("{} {}", job["id"], job["state"])))
    };
    assert_eq!((results.len(), pairs(&results)), (jobs.len(), pairs(&jobs)));

    let retries: usize = jobs.iter().map(|job| check_job(rig, job)).sum();
    let started = rentals.iter().filter(|one| !one["started_at"].is_null()).count();
    assert!(
        started <= jobs.len() + retries,
        "{started} rentals ran {} jobs with {retries} retries",
        jobs.len()
    );
    let succeeded = jobs.iter().filter(|job| job["state"] == "succeeded").count();
    eprintln!(
        "{} jobs, {succeeded} succeeded, {retries} retries, {} rentals, {spent} millionths spent",
        jobs.len(),
        rentals.len()
    );
    assert!(succeeded > 0);
}

/// Gives how often it was retried.
fn check_job(rig: &Rig, job: &Value) -> usize {
    let (api, id) = (&rig.apis[0], text(&job["id"]));
    let log = api.get(&format!("/v1/jobs/{id}/logs")).unwrap();
    let of = |stream: &'static str| {
        log["lines"]
            .as_array()
            .unwrap()
            .iter()
            .filter(move |line| line["stream"] == stream)
            .map(|line| text(&line["text"]).trim())
    };
    let (lines, retries) =
        (Vec::from_iter(of("stdout")), of("cloud").filter(|line| line.contains("Retries left")).count());
    assert!(log["is_complete"] == true && BTreeSet::from_iter(&lines).len() == lines.len(), "{log}");
    if job["state"] != "succeeded" {
        // Its host died between the job's end and the fetching of what it left.
        assert!(
            ["VolumeNotSaved", "ResultNotFetched"].contains(&text(&job["error"]["name"])),
            "{job}\n{log}"
        );
        return retries;
    }
    let run = String::from_utf8(
        api.send(&format!("GET /v1/jobs/{id}/outputs/file?path=out"), None, b"").unwrap().body,
    )
    .unwrap();
    assert_eq!(
        lines[lines.len() - 6..],
        Vec::from_iter((1..=6).map(|line| format!("{} {line}", run.trim()))),
        "{job}"
    );
    let volume =
        api.send(&format!("GET /v1/volumes/{}/archive", text(&job["name"])), None, b"").unwrap().body;
    assert!(String::from_utf8_lossy(&volume).contains(&run), "{job}");
    retries
}
