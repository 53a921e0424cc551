//! Many jobs in one call.

use axum::extract::State;
use ionet_sql::Connection;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::input::{Id, Query, Write};
use super::jobs::Wait;
use crate::accounts::keys::Caller;
use crate::jobs::submit::{Checked, SweepTerms};
use crate::refusal::{Refusal, Reply, Result};
use crate::wire::{Dollars, Empty, JobState, NewSweep, Sweep};
use crate::{Cloud, jobs};

pub fn routes() -> OpenApiRouter<Cloud> {
    OpenApiRouter::new().routes(routes!(submit_sweep)).routes(routes!(sweep)).routes(routes!(stop_sweep))
}

async fn shown(db: &mut Connection, account: &str, id: &str) -> Result<Sweep> {
    let found = row!(
        db,
        "SELECT width, budget, created_at FROM batches WHERE id = $1 AND account = $2",
        id,
        account
    )?;
    let (width, budget, created_at): (Option<i64>, Option<i64>, i64) =
        found.ok_or_else(|| Refusal::missing("such sweep"))?;
    let states: Vec<(String, i64, i64)> = rows!(
        db,
        "SELECT state, COUNT(*), CAST(SUM(cost) AS BIGINT) FROM jobs WHERE batch = $1 GROUP BY state",
        id
    )?;
    Ok(Sweep {
        id: id.into(),
        has_ended: states.iter().all(|(state, ..)| state.parse().is_ok_and(JobState::has_ended)),
        cost: Dollars(states.iter().map(|(.., cost)| cost).sum()),
        counts: states.into_iter().map(|(state, count, _)| (state, count)).collect(),
        width: width.map(TryInto::try_into).transpose()?,
        budget: budget.map(Dollars),
        created_at,
    })
}

/// Queues one job for each of up to 10,000 items, all or none.
#[utoipa::path(
    post, path = "/v1/sweeps", security(("key" = ["run"])),
    request_body = NewSweep, responses((status = OK, body = Sweep))
)]
async fn submit_sweep(Write(turn, NewSweep { each, items, width, budget }): Write<NewSweep>) -> Reply<Sweep> {
    let (checked, terms) =
        (Checked::new(&turn.cloud, turn.account(), each).await?, SweepTerms { items, width, budget });
    checked.require_fit(&terms)?;
    let mut db = turn.begin().await?;
    let (id, _) = checked.enqueue(&turn.cloud, &mut db, &turn.caller, Some(terms)).await?;
    let sweep = shown(&mut db, turn.account(), &id).await?;
    turn.finish(db, sweep).await.inspect(|_| turn.cloud.queue.hurry())
}

/// How far a sweep has come. With `wait`, it waits for its end.
#[utoipa::path(
    get, path = "/v1/sweeps/{id}", security(("key" = ["read"])),
    params(("id" = String, Path), Wait), responses((status = OK, body = Sweep))
)]
async fn sweep(
    State(cloud): State<Cloud>,
    caller: Caller,
    Id(id): Id,
    Query(wait): Query<Wait>,
) -> Reply<Sweep> {
    let look = || async { shown(&mut *cloud.database.read().await?, &caller.account, &id).await };
    wait.until(&cloud, look, |sweep| sweep.has_ended).await
}

/// Stops every job of a sweep.
#[utoipa::path(
    post, path = "/v1/sweeps/{id}/stop", security(("key" = ["run"])),
    params(("id" = String, Path)), responses((status = OK, body = Sweep))
)]
async fn stop_sweep(Id(id): Id, Write(turn, Empty {}): Write<Empty>) -> Reply<Sweep> {
    let mut db = turn.begin().await?;
    let live = rows!(
        db,
        "SELECT id, state FROM jobs WHERE batch = $1 AND account = $2 AND ended_at IS NULL",
        &id,
        turn.account()
    )?;
    jobs::stop(&turn.cloud, &mut db, turn.account(), live, jobs::STOPPED).await?;
    let sweep = shown(&mut db, turn.account(), &id).await?;
    turn.finish(db, sweep).await.inspect(|_| turn.cloud.queue.hurry())
}
