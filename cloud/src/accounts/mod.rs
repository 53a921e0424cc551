//! Teams, and who may act for them.

pub mod keys;
pub mod people;

use std::collections::BTreeMap;

use ionet_sql::Connection;

use crate::refusal::{Refusal, Result};
use crate::{Cloud, new_id, now};

const USUAL_LOW_CREDIT: i64 = 5_000_000;

pub async fn create(db: &mut Connection, name: &str) -> Result<String> {
    let (id, name) = (new_id("account"), valid_name("a team's name", name)?);
    execute!(
        db,
        "INSERT INTO accounts (id, name, low_credit, created_at) VALUES ($1, $2, $3, $4)",
        &id,
        name,
        USUAL_LOW_CREDIT,
        now()
    )?;
    Ok(id)
}

pub fn valid_name(what: &str, name: &str) -> Result<String> {
    ionet_job::parse_name(name.trim()).map_err(|cause| Refusal::invalid(format!("{what}: {cause}")))
}

pub async fn secrets(cloud: &Cloud, account: &str) -> anyhow::Result<BTreeMap<String, String>> {
    let sealed: Vec<(String, Vec<u8>)> =
        rows!(cloud.database.read().await?, "SELECT name, sealed FROM secrets WHERE account = $1", account)?;
    sealed.into_iter().map(|(name, sealed)| Ok((name, cloud.vault.open_json(account, sealed)?))).collect()
}
