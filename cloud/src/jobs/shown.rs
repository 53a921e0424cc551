//! Jobs as the API shows them.

use anyhow::Result;
use ionet_sql::Connection;
use sqlx::AssertSqlSafe;

use crate::Cloud;
use crate::wire::{Dollars, Job, JobError, JobState, List};

const SELECT: &str = "SELECT jobs.id, number, name, image, hours, state, jobs.note, lanes.note AS lane_note, stop, warning, exit_code,
    error_name, error_message, cost, hourly, email, batch, item, jobs.cluster, created_at, started_at, ended_at, files_removed_at
    FROM jobs LEFT JOIN lanes ON lanes.id = lane LEFT JOIN rentals ON rentals.cluster = jobs.cluster WHERE jobs.account = $1";

record! {
    struct Row {
        id: String,
        number: i64,
        name: Option<String>,
        image: String,
        hours: i64,
        state: String,
        note: Option<String>,
        lane_note: Option<String>,
        stop: Option<String>,
        warning: Option<String>,
        exit_code: Option<i64>,
        error_name: Option<String>,
        error_message: Option<String>,
        cost: i64,
        hourly: Option<i64>,
        email: String,
        batch: String,
        item: Option<i64>,
        cluster: Option<String>,
        created_at: i64,
        started_at: Option<i64>,
        ended_at: Option<i64>,
        files_removed_at: Option<i64>,
    }
}

impl Row {
    fn shown(self, cloud: &Cloud) -> Result<Job> {
        let state: JobState = self.state.parse()?;
        Ok(Job {
            id: self.id,
            name: self.name,
            image: self.image,
            hours: self.hours.try_into()?,
            state,
            note: if state == JobState::Queued { self.lane_note.or(self.note) } else { self.note },
            is_stopping: self.stop.is_some() && !state.has_ended(),
            warning: self.warning.filter(|_| state == JobState::Running),
            exit_code: self.exit_code.map(TryInto::try_into).transpose()?,
            error: self.error_name.zip(self.error_message).map(|(name, message)| JobError { name, message }),
            cost: Dollars(self.cost),
            hourly: self.hourly.map(Dollars),
            member: Some(self.email).filter(|email| !email.is_empty()),
            sweep: self.item.map(|_| self.batch),
            item: self.item.map(TryInto::try_into).transpose()?,
            receipt_url: self.cluster.as_ref().map(|cluster| cloud.explorer_page("clusters", cluster)),
            cluster: self.cluster,
            created_at: self.created_at,
            started_at: self.started_at,
            ended_at: self.ended_at,
            files_removed: self.files_removed_at.is_some(),
        })
    }
}

pub async fn one(cloud: &Cloud, db: &mut Connection, account: &str, id: &str) -> Result<Option<Job>> {
    let row: Option<Row> = row!(db, AssertSqlSafe(format!("{SELECT} AND jobs.id = $2")), account, id)?;
    row.map(|row| row.shown(cloud)).transpose()
}

#[derive(Default)]
pub struct Filter<'a> {
    pub state: Option<JobState>,
    pub name: Option<&'a str>,
    pub sweep: Option<&'a str>,
    /// Only those that have not ended.
    pub is_live: bool,
}

/// The newest come first.
pub async fn page(
    cloud: &Cloud,
    db: &mut Connection,
    account: &str,
    filter: Filter<'_>,
    before: i64,
    limit: i64,
) -> Result<List<Job>> {
    let terms = [("state", filter.state.map(JobState::name)), ("name", filter.name), ("batch", filter.sweep)];
    let terms = Vec::from_iter(terms.into_iter().filter_map(|(column, value)| Some((column, value?))));
    let mut sql = format!("{SELECT} AND number < $2");
    sql.extend(terms.iter().zip(4..).map(|((column, _), place)| format!(" AND {column} = ${place}")));
    sql.extend(filter.is_live.then_some(" AND state IN ('queued', 'starting', 'running')"));
    let query = sqlx::query_as(AssertSqlSafe(sql + " ORDER BY number DESC LIMIT $3"))
        .bind(account)
        .bind(before)
        .bind(limit);
    let rows: Vec<Row> =
        terms.into_iter().fold(query, |query, (_, value)| query.bind(value)).fetch_all(db).await?;
    let next = rows.last().filter(|_| rows.len() as i64 == limit).map(|row| row.number.to_string());
    Ok(List { items: rows.into_iter().map(|row| row.shown(cloud)).collect::<Result<_>>()?, next })
}
