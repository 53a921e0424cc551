//! Submitting, finding, reaching and stopping jobs.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use ionet_client::market::state::MAX_BOOKING_HOURS;
use ionet_client::staking::state::Device;
use ionet_client::values;
use ionet_rent::{Allowance, NodeChoice, Rental};
use ionet_sql::Connection;
use ionet_tunnel::Grant;
use serde::Deserialize;
use tokio::time::{Instant, sleep};
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::input::{Given, Id, Page, Query, Write};
use crate::Cloud;
use crate::accounts::keys::Caller;
use crate::jobs::submit::Checked;
use crate::jobs::{self, Filter, Progress};
use crate::refusal::{Refusal, Reply, Result};
use crate::wire::{
    Access, AccessRequest, Dollars, Empty, Endpoint, Extension, Job, JobState, List, NewJob, Plan, Ports,
};

const MAX_WAIT_SECONDS: u64 = 30;
const FIRST_POLL: Duration = Duration::from_millis(50);
const LONGEST_POLL: Duration = Duration::from_millis(250);
/// A node checks it at each request, so a long ssh session needs it for long.
const GRANT_SECONDS: i64 = 12 * 3_600;

pub fn routes() -> OpenApiRouter<Cloud> {
    OpenApiRouter::new()
        .routes(routes!(plan))
        .routes(routes!(submit, jobs))
        .routes(routes!(job))
        .routes(routes!(stop))
        .routes(routes!(extend))
        .routes(routes!(ports))
        .routes(routes!(access))
}

/// An id stands for itself. A name stands for its job that has not ended, or else for its latest.
pub async fn find(cloud: &Cloud, db: &mut Connection, account: &str, id: &str) -> Result<Job> {
    if let Some(job) = jobs::one(cloud, db, account, id).await? {
        return Ok(job);
    }
    let mut named = jobs::page(
        cloud,
        db,
        account,
        Filter { name: Some(id), is_live: true, ..Filter::default() },
        i64::MAX,
        2,
    )
    .await?
    .items;
    if let [one, other] = &named[..] {
        return Err(Refusal::conflict(
            "AmbiguousName",
            format!("several live jobs are named `{id}`; give one's id, like {} or {}", one.id, other.id),
        ));
    }
    if named.is_empty() {
        named = jobs::page(cloud, db, account, Filter { name: Some(id), ..Filter::default() }, i64::MAX, 1)
            .await?
            .items;
    }
    named.pop().ok_or_else(|| Refusal::missing(format!("job `{}`", id.chars().take(100).collect::<String>())))
}

pub async fn read(cloud: &Cloud, caller: &Caller, id: &str) -> Result<Job> {
    find(cloud, &mut *cloud.database.read().await?, &caller.account, id).await
}

pub async fn running(cloud: &Cloud, caller: &Caller, id: &str) -> Result<Rental> {
    let job = read(cloud, caller, id).await?;
    let cluster = job.cluster.filter(|_| job.state == JobState::Running);
    let cluster = cluster.ok_or_else(|| {
        Refusal::conflict(
            "NotRunning",
            format!("the job is not running: its state is `{}`", job.state.name()),
        )
    })?;
    Ok(Progress::of_account(cloud, &caller.account).renter(drop).rental(cluster.parse()?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Wait {
    /// How many seconds to wait for it, at most 30.
    #[serde(default)]
    wait: u64,
}

impl Wait {
    /// Looks until `is_enough` holds or the time is up, and gives the last that it found.
    pub async fn until<T, F: Future<Output = Result<T>>>(
        &self,
        cloud: &Cloud,
        look: impl Fn() -> F,
        is_enough: impl Fn(&T) -> bool,
    ) -> Reply<T> {
        let (deadline, mut pause) =
            (Instant::now() + Duration::from_secs(self.wait.min(MAX_WAIT_SECONDS)), FIRST_POLL);
        loop {
            let found = look().await?;
            if is_enough(&found) || Instant::now() >= deadline || cloud.stop.is_cancelled() {
                return Ok(Json(found));
            }
            sleep(pause).await;
            pause = LONGEST_POLL.min(pause * 9 / 8);
        }
    }
}

/// Chooses and prices machines as if the job were started now, and changes nothing.
#[utoipa::path(
    post, path = "/v1/plans", security(("key" = ["run"])),
    request_body = NewJob, responses((status = OK, body = Plan))
)]
async fn plan(State(cloud): State<Cloud>, caller: Caller, Given(new): Given<NewJob>) -> Reply<Plan> {
    let Checked { job, options, .. } = Checked::new(&cloud, &caller.account, new).await?;
    let plan = cloud.renter.plan_machines(&job, &options).await?;
    let (args, dollars) = (plan.priced.booking.args, |amount: u64| amount.try_into().map(Dollars));
    Ok(Json(Plan {
        devices: plan.addresses().iter().map(ToString::to_string).collect(),
        class: plan.class,
        hourly: dollars(args.order.hourly_budget)?,
        most_hourly: plan.most_hourly.map(dollars).transpose()?,
        first_deposit: dollars(args.max_deposit)?,
        hours: job.hours,
    }))
}

/// Queues a job. The cloud books it, keeps it funded, and collects its log and outputs.
#[utoipa::path(
    post, path = "/v1/jobs", security(("key" = ["run"])),
    request_body = NewJob, responses((status = OK, body = Job))
)]
async fn submit(Write(turn, new): Write<NewJob>) -> Reply<Job> {
    let (cloud, checked) = (&turn.cloud, Checked::new(&turn.cloud, turn.account(), new).await?);
    let mut db = turn.begin().await?;
    let (_, id) = checked.enqueue(cloud, &mut db, &turn.caller, None).await?;
    let job = find(cloud, &mut db, turn.account(), &id).await?;
    turn.finish(db, job).await.inspect(|_| cloud.queue.wake_lanes())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wanted {
    #[param(inline)]
    state: Option<JobState>,
    name: Option<String>,
    sweep: Option<String>,
    /// Only those that have not ended.
    #[serde(default)]
    live: bool,
}

/// The account's jobs, the newest first.
#[utoipa::path(
    get, path = "/v1/jobs", security(("key" = ["read"])),
    params(Wanted, Page), responses((status = OK, body = List<Job>))
)]
async fn jobs(
    State(cloud): State<Cloud>,
    caller: Caller,
    Query(wanted): Query<Wanted>,
    Query(page): Query<Page>,
) -> Reply<List<Job>> {
    let filter = Filter {
        state: wanted.state,
        name: wanted.name.as_deref(),
        sweep: wanted.sweep.as_deref(),
        is_live: wanted.live,
    };
    let (before, limit) = page.bounds()?;
    Ok(Json(
        jobs::page(&cloud, &mut *cloud.database.read().await?, &caller.account, filter, before, limit)
            .await?,
    ))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Until {
    /// The least state to wait for. By default, any end.
    #[param(inline)]
    until: Option<JobState>,
}

/// One job, by its id or its name.
#[utoipa::path(
    get, path = "/v1/jobs/{job}", security(("key" = ["read"])),
    params(("job" = String, Path), Wait, Until), responses((status = OK, body = Job))
)]
async fn job(
    State(cloud): State<Cloud>,
    caller: Caller,
    Id(id): Id,
    Query(wait): Query<Wait>,
    Query(Until { until }): Query<Until>,
) -> Reply<Job> {
    let is_far_enough = |job: &Job| job.state.has_ended() || until.is_some_and(|state| job.state >= state);
    wait.until(&cloud, || read(&cloud, &caller, &id), is_far_enough).await
}

/// Stops a job. A running one gets its grace, and its outputs and volume are saved.
#[utoipa::path(
    post, path = "/v1/jobs/{job}/stop", security(("key" = ["run"])),
    params(("job" = String, Path)), responses((status = OK, body = Job))
)]
async fn stop(Id(id): Id, Write(turn, Empty {}): Write<Empty>) -> Reply<Job> {
    let (cloud, mut db) = (&turn.cloud, turn.begin().await?);
    let job = find(cloud, &mut db, turn.account(), &id).await?;
    jobs::stop(
        cloud,
        &mut db,
        turn.account(),
        vec![(job.id.clone(), job.state.name().into())],
        jobs::STOPPED,
    )
    .await?;
    let job = find(cloud, &mut db, turn.account(), &job.id).await?;
    turn.finish(db, job).await.inspect(|_| cloud.queue.hurry())
}

/// Lets a running job have more hours. Its `budget` still holds.
#[utoipa::path(
    post, path = "/v1/jobs/{job}/extend", security(("key" = ["run"])),
    params(("job" = String, Path)), request_body = Extension, responses((status = OK, body = Job))
)]
async fn extend(Id(id): Id, Write(turn, Extension { hours }): Write<Extension>) -> Reply<Job> {
    if hours > MAX_BOOKING_HOURS {
        return Err(Refusal::invalid(format!("a job may have {MAX_BOOKING_HOURS} hours")));
    }
    running(&turn.cloud, &turn.caller, &id).await?.record().await?.require_store_for(hours)?;
    let mut db = turn.begin().await?;
    let mut job = find(&turn.cloud, &mut db, turn.account(), &id).await?;
    // The hours count against the key that submitted the job.
    let limited = "SELECT COUNT(*) FROM keys, jobs WHERE keys.id = $1 AND spending_limit IS NOT NULL AND jobs.id = $2 AND api_key <> $1";
    if number!(db, limited, &turn.caller.key, &job.id)? > 0 {
        return Err(Refusal::forbidden("a key with a spending limit can extend only its own jobs"));
    }
    let sql = "SELECT allowance FROM rentals WHERE cluster = $1 AND closed_at IS NULL";
    let allowance: Option<(String,)> =
        row!(db, sql, job.cluster.as_ref().filter(|_| job.state == JobState::Running))?;
    let (allowance,) =
        allowance.ok_or_else(|| Refusal::conflict("NotRunning", "only a running job can be extended"))?;
    let (mut allowance, more): (Allowance, _) =
        (serde_json::from_str(&allowance)?, hours.saturating_sub(job.hours));
    (allowance.hours, job.hours) = (allowance.hours + more, job.hours + more);
    execute!(
        db,
        "UPDATE rentals SET allowance = $2 WHERE cluster = $1",
        &job.cluster,
        serde_json::to_string(&allowance)?
    )?;
    execute!(
        db,
        "UPDATE jobs SET hours = hours + $2, added_hours = added_hours + $2 WHERE id = $1",
        &job.id,
        i64::from(more)
    )?;
    turn.finish(db, job).await
}

/// A running job's ports, with the keys of the public ones.
#[utoipa::path(
    get, path = "/v1/jobs/{job}/ports", security(("key" = ["run"])),
    params(("job" = String, Path)), responses((status = OK, body = Ports))
)]
async fn ports(State(cloud): State<Cloud>, caller: Caller, Id(id): Id) -> Reply<Ports> {
    let record = running(&cloud, &caller, &id).await?.record().await?;
    let endpoints = record
        .endpoints
        .into_iter()
        .map(|one| Endpoint { port: one.port, url: one.url, api_key: one.api_key })
        .collect();
    Ok(Json(Ports {
        gateway_url: cloud.renter.gateway_url().into(),
        forwards: record.forwards,
        endpoints,
        ray_token: record.ray_token,
    }))
}

/// Lets a tunnel reach a running job's node for 12 hours, for a shell, files and ports. No byte passes the cloud.
#[utoipa::path(
    post, path = "/v1/jobs/{job}/access", security(("key" = ["run"])),
    params(("job" = String, Path)), request_body = AccessRequest, responses((status = OK, body = Access))
)]
async fn access(
    State(cloud): State<Cloud>,
    caller: Caller,
    Id(id): Id,
    Given(asked): Given<AccessRequest>,
) -> Reply<Access> {
    let (rental, bearer) =
        (running(&cloud, &caller, &id).await?, values::address(&asked.tunnel_key).map_err(Refusal::invalid)?);
    let slot = asked
        .node
        .map(u8::try_from)
        .transpose()
        .map_err(|_| Refusal::invalid("the cluster has no such node"))?;
    let device = rental.job(slot.map(NodeChoice::Slot).unwrap_or_default()).await?.device;
    let (device, now) = tokio::try_join!(cloud.client().fetch::<Device>(&device), cloud.client().now())?;
    let grant = Grant::sign(&cloud.wallet, rental.cluster.as_array(), bearer.to_bytes(), now + GRANT_SECONDS);
    Ok(Json(Access {
        cluster: rental.cluster.to_string(),
        worker: device.worker.to_string(),
        grant: grant.to_string(),
    }))
}
