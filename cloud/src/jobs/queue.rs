//! Starting queued jobs as machines come on offer, and taking over those of a process that has died.
//!
//! Only the oldest job of each lane looks for a machine, so a job that waits costs a row and nothing more.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use ionet_client::{Pace, Pubkey};
use ionet_rent::{Error, Plan};
use ionet_sql::Connection;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::faults::{is_final, public_words};
use super::{JobRow, Outcome, run};
use crate::ledger::{Purse, Shortfall};
use crate::retention::DAY;
use crate::{Cloud, lock, now};

const PASS_REST: Duration = Duration::from_secs(1);
const FIRST_REST: Duration = Duration::from_millis(200);
const LONGEST_REST: Duration = Duration::from_secs(10);
const LANES_AT_ONCE: usize = 8;
const LANES_OF_AN_ACCOUNT: usize = 2;
/// Of one account's jobs that have left the queue and have no booking yet.
const MAX_UNBOOKED: usize = 16;
const MAX_QUEUED_DAYS: i64 = 7;

pub struct Queue {
    pace: Pace,
    tasks: TaskTracker,
    /// The jobs that this process works on, each with the token that stops it.
    owned: Mutex<HashMap<String, CancellationToken>>,
    /// For each job with no booking yet, its account and the devices that it is about to book.
    unbooked: Mutex<HashMap<String, (String, Vec<Pubkey>)>>,
    lanes: Mutex<HashMap<String, Lane>>,
    searches: Semaphore,
    /// So that one account's many lanes cannot take every search.
    searches_by_account: Mutex<HashMap<String, Arc<Semaphore>>>,
}

struct Lane {
    rest: Duration,
    until: Instant,
    is_busy: bool,
}

enum Step {
    Next,
    /// It holds the reason, if that is worth showing.
    Wait(Option<String>),
}

impl Queue {
    pub fn new(stop: CancellationToken) -> Self {
        Self {
            pace: Pace::new(PASS_REST, stop),
            tasks: TaskTracker::new(),
            owned: Mutex::default(),
            unbooked: Mutex::default(),
            lanes: Mutex::default(),
            searches: Semaphore::new(LANES_AT_ONCE),
            searches_by_account: Mutex::default(),
        }
    }

    pub fn hurry(&self) {
        self.pace.hurry();
    }

    /// A machine or some credit may have come free.
    pub fn wake_lanes(&self) {
        lock(&self.lanes)
            .values_mut()
            .for_each(|lane| (lane.rest, lane.until) = (FIRST_REST, Instant::now()));
        self.hurry();
    }

    pub(super) fn rest_lane(&self, id: &str) {
        let lane = Lane { rest: LONGEST_REST, until: Instant::now(), is_busy: false };
        lock(&self.lanes).entry(id.into()).or_insert(lane).until = Instant::now() + LONGEST_REST;
    }

    pub(super) fn note_choice(&self, job: &str, devices: Vec<Pubkey>) {
        lock(&self.unbooked).entry(job.into()).and_modify(|(_, chosen)| *chosen = devices);
    }

    pub(super) fn note_booked(&self, job: &str) {
        lock(&self.unbooked).remove(job);
    }

    pub(super) fn chosen_by_others(&self, job: &str) -> Vec<Pubkey> {
        lock(&self.unbooked)
            .iter()
            .filter(|(other, _)| *other != job)
            .flat_map(|(_, (_, devices))| devices.clone())
            .collect()
    }
}

/// A stop leaves every job as a kill would, for the next process to take up.
pub async fn run(cloud: &Cloud) {
    let pass =
        || async { pass(cloud).await.inspect_err(|_| cloud.metrics.count_failure("queue")).map(|()| 0) };
    while cloud.queue.pace.step("queue", pass()).await {}
    cloud.queue.tasks.close();
    cloud.queue.tasks.wait().await;
}

async fn pass(cloud: &Cloud) -> Result<()> {
    let mut db = cloud.database.read().await?;
    let active: Vec<(String, String, Option<String>)> =
        rows!(db, "SELECT id, owner, stop FROM jobs WHERE state IN ('starting', 'running')")?;
    let lanes: Vec<(String, String)> =
        rows!(db, "SELECT DISTINCT lane, account FROM jobs WHERE state = 'queued'")?;
    drop(db);
    let mut others = Vec::new();
    for (job, owner, stop) in active {
        if owner == cloud.process {
            let token = work_on(cloud, &job);
            stop.inspect(|_| token.cancel());
        } else if !others.contains(&owner) {
            others.push(owner);
        }
    }
    for other in others {
        if let Some(_is_dead) = cloud.claims.try_claim(&other).await? {
            let mut db = cloud.database.write().await?;
            execute!(
                db,
                "UPDATE jobs SET owner = $2 WHERE owner = $1 AND state IN ('starting', 'running')",
                &other,
                &cloud.process
            )?;
            db.commit().await?;
            cloud.queue.hurry();
        }
    }
    let mut known = lock(&cloud.queue.lanes);
    known.retain(|_, lane| lane.is_busy || lane.until.elapsed() < LONGEST_REST);
    for (id, account) in lanes {
        let lane = known.entry(id.clone()).or_insert(Lane {
            rest: FIRST_REST,
            until: Instant::now(),
            is_busy: false,
        });
        if !lane.is_busy && lane.until <= Instant::now() {
            lane.is_busy = true;
            spawn(cloud, advance(cloud.clone(), id, account));
        }
    }
    Ok(())
}

fn spawn(cloud: &Cloud, task: impl Future<Output = ()> + Send + 'static) {
    cloud.queue.tasks.spawn(cloud.stop.clone().run_until_cancelled_owned(Box::pin(task)));
}

/// Gives the job a task, unless it has one.
fn work_on(cloud: &Cloud, job: &str) -> CancellationToken {
    /// It also goes if the task panics, so the next pass starts another.
    struct Owned(Cloud, String);
    impl Drop for Owned {
        fn drop(&mut self) {
            self.0.queue.note_booked(&self.1);
            lock(&self.0.queue.owned).remove(&self.1);
        }
    }
    let stop = CancellationToken::new();
    match lock(&cloud.queue.owned).entry(job.into()) {
        std::collections::hash_map::Entry::Occupied(known) => return known.get().clone(),
        vacant => drop(vacant.or_insert(stop.clone())),
    }
    let (owned, token) = (Owned(cloud.clone(), job.into()), stop.clone());
    spawn(cloud, async move {
        let owned = owned;
        run::to_its_end(&owned.0, &owned.1, token).await;
    });
    stop
}

async fn advance(cloud: Cloud, id: String, account: String) {
    let own = lock(&cloud.queue.searches_by_account)
        .entry(account.clone())
        .or_insert_with(|| Semaphore::new(LANES_OF_AN_ACCOUNT).into())
        .clone();
    let steps = async {
        let _turn = (own.acquire().await?, cloud.queue.searches.acquire().await?);
        let Some(_alone) = cloud.claims.try_claim(&id).await? else { return Ok(()) };
        loop {
            if let Step::Wait(reason) = Box::pin(step(&cloud, &account, &id)).await? {
                return explain(&cloud, &id, reason).await;
            }
        }
    };
    if let Err(error) = steps.await {
        tracing::warn!("queue: {error:#}");
    }
    lock(&cloud.queue.lanes).entry(id.clone()).and_modify(|lane| {
        *lane = Lane {
            until: lane.until.max(Instant::now() + lane.rest),
            rest: LONGEST_REST.min(lane.rest * 5 / 4),
            is_busy: false,
        };
    });
    let until = lock(&cloud.queue.lanes).get(&id).map_or_else(Instant::now, |lane| lane.until);
    tokio::time::sleep_until(until.into()).await;
    cloud.queue.hurry();
}

async fn explain(cloud: &Cloud, lane: &str, reason: Option<String>) -> Result<()> {
    let known: Option<(String,)> =
        row!(cloud.database.read().await?, "SELECT note FROM lanes WHERE id = $1", lane)?;
    if known.map(|(note,)| note) != reason {
        let mut db = cloud.database.write().await?;
        execute!(db, "DELETE FROM lanes WHERE id = $1", lane)?;
        if let Some(reason) = reason {
            execute!(db, "INSERT INTO lanes (id, note) VALUES ($1, $2)", lane, reason)?;
        }
        db.commit().await?;
    }
    Ok(())
}

async fn step(cloud: &Cloud, account: &str, lane: &str) -> Result<Step> {
    let mut db = cloud.database.read().await?;
    let oldest: Option<JobRow> = row!(
        db,
        "SELECT * FROM jobs WHERE lane = $1 AND account = $2 AND state = 'queued' ORDER BY number LIMIT 1",
        lane,
        account
    )?;
    let Some(row) = oldest else { return Ok(Step::Wait(None)) };
    if is_at_its_width(&mut db, &row.batch).await? {
        return Ok(Step::Wait(Some("the sweep is as wide as it may be".into())));
    }
    let is_overdue = is_overdue(&mut db, &row).await?;
    drop(db);
    if is_overdue {
        return fail(
            cloud,
            &row,
            Outcome::failure("NotEnoughOffers", format!("it could not be started in {MAX_QUEUED_DAYS} days")),
        )
        .await;
    }
    if lock(&cloud.queue.unbooked).values().filter(|(account, _)| *account == row.account).count()
        >= MAX_UNBOOKED
    {
        return Ok(Step::Wait(None));
    }
    let plan = async {
        let (job, mut options) = row.job(cloud, None).await?;
        options.being_booked = cloud.queue.chosen_by_others(&row.id);
        cloud.renter.plan_machines(&job, &options).await.map_err(|error| match error {
            // What is left of its budget buys no hour, however long it waits.
            Error::OverBudget { .. } if !options.waits => {
                Error::NotFunded { name: "OverBudget", message: error.to_string() }
            }
            error => error,
        })
    };
    match plan.await {
        Ok(plan) => take(cloud, &row, &plan).await,
        Err(error) if is_final(&error) => fail(cloud, &row, Outcome::failure(error.name(), &error)).await,
        Err(error) => Ok(Step::Wait(Some(public_words(&error)))),
    }
}

async fn fail(cloud: &Cloud, row: &JobRow, outcome: Outcome) -> Result<Step> {
    let mut db = cloud.database.lock(&row.account).await?;
    outcome.record(cloud, &mut db, &row.account, &row.id).await?;
    Ok(db.commit().await.map(|()| Step::Next)?)
}

/// A lane that moves is never overdue, however long it is.
async fn is_overdue(db: &mut Connection, row: &JobRow) -> Result<bool> {
    let (since, moved) = (
        now() - MAX_QUEUED_DAYS * DAY,
        "SELECT COUNT(*) FROM jobs WHERE account = $1 AND lane = $2 AND (state = 'running' OR started_at > $3)",
    );
    Ok(row.queued_at < since && number!(db, moved, &row.account, &row.lane, since)? == 0)
}

async fn is_at_its_width(db: &mut Connection, batch: &str) -> Result<bool> {
    let full = "SELECT COUNT(*) FROM batches WHERE id = $1
                AND width <= (SELECT COUNT(*) FROM jobs WHERE batch = $1 AND state IN ('starting', 'running'))";
    Ok(number!(db, full, batch)? > 0)
}

async fn take(cloud: &Cloud, row: &JobRow, plan: &Plan) -> Result<Step> {
    let args = &plan.priced.booking.args;
    let (deposit, hours) = (i64::try_from(args.max_deposit)?, i64::from(args.hours));
    let mut db = cloud.database.lock(&row.account).await?;
    if is_at_its_width(&mut db, &row.batch).await? {
        return Ok(Step::Wait(None));
    }
    let purse = Purse::of_job(&mut db, &row.id).await?;
    if let Some(Shortfall { name, message }) = purse.shortfall(deposit) {
        if purse.may_regain(&mut db, name).await? {
            return Ok(Step::Wait(Some(format!("{message}, until other jobs end"))));
        }
        Outcome::failure(name, message).record_for_lane(cloud, &mut db, row).await?;
        return Ok(db.commit().await.map(|()| Step::Next)?);
    }
    if let Some(limit) = purse.needed_by_others(&mut db, deposit / hours, row.hours).await? {
        return Ok(Step::Wait(Some(format!("what is left of {limit} is kept for the jobs that run"))));
    }
    let taken = execute!(
        db,
        "UPDATE jobs SET state = 'starting', owner = $2 WHERE id = $1 AND state = 'queued'",
        &row.id,
        &cloud.process
    )?;
    if row.lane == row.batch {
        // Or a sweep that has filled the cheap machines would go on to the dearest.
        let most_hourly = plan.most_hourly.map(i64::try_from).transpose()?;
        execute!(
            db,
            "UPDATE batches SET most_hourly = $2 WHERE id = $1 AND most_hourly IS NULL",
            &row.batch,
            most_hourly
        )?;
    }
    db.commit().await?;
    if taken == 1 {
        lock(&cloud.queue.unbooked).insert(row.id.clone(), (row.account.clone(), plan.addresses().into()));
        work_on(cloud, &row.id);
    }
    Ok(Step::Next)
}
