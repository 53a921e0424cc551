//! Where an account's money went.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use ionet_client::values;
use ionet_support::csv;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::AssertSqlSafe;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::input::{Page, Query};
use crate::accounts::keys::Caller;
use crate::refusal::{Refusal, Result};
use crate::wire::{Dollars, EntryKind, LedgerEntry, List, Usage};
use crate::{Cloud, ledger};

const MAX_USAGE_ROWS: i64 = 100_000;

pub fn routes() -> OpenApiRouter<Cloud> {
    OpenApiRouter::new().routes(routes!(ledger)).routes(routes!(usage))
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    #[default]
    Json,
    Csv,
}

fn in_format(format: Format, list: List<impl Serialize>, columns: &[&str]) -> Response {
    if format == Format::Json {
        return Json(list).into_response();
    }
    let rows = list
        .items
        .iter()
        .map(|item| json!(item))
        .map(|item| columns.iter().map(|column| csv::cell(item.get(column))).collect());
    let bytes = csv::write(std::iter::once(columns.iter().map(ToString::to_string).collect()).chain(rows));
    ([(header::CONTENT_TYPE, "text/csv; charset=utf-8")], bytes).into_response()
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wanted {
    #[param(inline)]
    kind: Option<EntryKind>,
    /// A job's id.
    job: Option<String>,
}

/// Every move of the account's money, the newest first. A charge links to its rental on the chain.
#[utoipa::path(
    get, path = "/v1/ledger", security(("key" = ["read"])),
    params(Wanted, Page), responses((status = OK, body = List<LedgerEntry>))
)]
async fn ledger(
    State(cloud): State<Cloud>,
    caller: Caller,
    Query(wanted): Query<Wanted>,
    Query(page): Query<Page>,
) -> Result<Json<List<LedgerEntry>>> {
    record! {
        struct Row { number: i64, kind: String, from_book: String, to_book: String, amount: i64, reference: String, job: Option<String>, created_at: i64 }
    }
    let (before, limit) = page.bounds()?;
    let of_job = if wanted.job.is_some() { "job = $5" } else { "$5 = ''" };
    let sql = format!(
        "SELECT * FROM ledger WHERE account = $1 AND number < $2 AND $4 IN ('', kind) AND {of_job} ORDER BY number DESC LIMIT $3"
    );
    let (kind, job) = (wanted.kind.map_or("", EntryKind::name), wanted.job.unwrap_or_default());
    let rows: Vec<Row> =
        rows!(cloud.database.read().await?, AssertSqlSafe(sql), &caller.account, before, limit, kind, job)?;
    let next = rows.last().filter(|_| rows.len() as i64 == limit).map(|row| row.number.to_string());
    let shown = |Row { number, kind, from_book, to_book, amount, reference, job, created_at }| {
        let kind = kind.parse()?;
        let receipt_url = (kind == EntryKind::Charge).then(|| cloud.explorer_page("clusters", &reference));
        Ok(LedgerEntry {
            number,
            kind,
            from: from_book,
            to: to_book,
            amount: Dollars(amount),
            reference,
            job,
            receipt_url,
            created_at,
        })
    };
    Ok(Json(List { items: rows.into_iter().map(shown).collect::<Result<_>>()?, next }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Grouping {
    /// Any of `day`, `member` and `name`, with commas between. By default, all three.
    by: Option<String>,
    /// The first day, like 2027-01-01, in UTC.
    from: Option<String>,
    /// The last day.
    to: Option<String>,
    #[serde(default)]
    #[param(inline)]
    format: Format,
}

/// What was charged, added up. A charge counts on the day on which it was made.
#[utoipa::path(
    get, path = "/v1/usage", security(("key" = ["read"])),
    params(Grouping), responses((status = OK, body = List<Usage>))
)]
async fn usage(
    State(cloud): State<Cloud>,
    caller: Caller,
    Query(Grouping { by, from, to, format }): Query<Grouping>,
) -> Result<Response> {
    const GROUPS: [(&str, &str); 3] = [("day", "day"), ("member", "email"), ("name", "name")];
    let by = Vec::from_iter(by.as_deref().unwrap_or("day,member,name").split(',').map(str::trim));
    if let Some(unknown) = by.iter().find(|word| GROUPS.iter().all(|(name, _)| name != *word)) {
        return Err(Refusal::invalid(format!("`{unknown}` is not day, member or name")));
    }
    let day = |typed: Option<String>, usual: &str| {
        typed
            .map_or(Ok(usual.into()), |typed| values::date(&typed).map(ledger::day))
            .map_err(Refusal::invalid)
    };
    let selected = GROUPS
        .map(|(name, column)| if by.contains(&name) { column } else { "CAST(NULL AS TEXT)" })
        .join(", ");
    let sql = format!(
        "SELECT {selected}, CAST(SUM(amount) AS BIGINT) FROM usage WHERE account = $1 AND day BETWEEN $2 AND $3
         GROUP BY 1, 2, 3 ORDER BY 1, 2, 3 LIMIT $4"
    );
    type Group = Option<String>;
    let rows: Vec<(Group, Group, Group, i64)> = rows!(
        cloud.database.read().await?,
        AssertSqlSafe(sql),
        &caller.account,
        day(from, "0")?,
        day(to, "9")?,
        MAX_USAGE_ROWS + 1
    )?;
    if rows.len() as i64 > MAX_USAGE_ROWS {
        return Err(Refusal::invalid(format!(
            "that gives over {MAX_USAGE_ROWS} rows; ask for fewer days or groups"
        )));
    }
    let list = rows
        .into_iter()
        .map(|(day, member, name, amount)| Usage { day, member, name, amount: Dollars(amount) })
        .collect();
    let columns = Vec::from_iter(
        GROUPS.iter().map(|(name, _)| *name).filter(|name| by.contains(name)).chain(["amount"]),
    );
    Ok(in_format(format, list, &columns))
}
