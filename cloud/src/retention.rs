//! Removing what is no longer needed. The ledger, the jobs' rows and the volumes stay for good.

use anyhow::Result;

use crate::{Cloud, now, objects};

pub const DAY: i64 = 86_400;
const REPLY_DAYS: i64 = 7;

pub async fn pass(cloud: &Cloud) -> Result<()> {
    let mut db = cloud.database.write().await?;
    execute!(db, "DELETE FROM replies WHERE created_at < $1", now() - REPLY_DAYS * DAY)?;
    execute!(db, "DELETE FROM deliveries WHERE webhook NOT IN (SELECT id FROM webhooks)")?;
    execute!(db, "DELETE FROM invitations WHERE expires_at < $1", now())?;
    execute!(db, "DELETE FROM lanes WHERE id NOT IN (SELECT lane FROM jobs WHERE state = 'queued')")?;
    execute!(
        db,
        "UPDATE batches SET sealed = NULL WHERE sealed IS NOT NULL AND NOT EXISTS
         (SELECT 1 FROM jobs WHERE batch = batches.id AND state IN ('queued', 'starting', 'running'))",
    )?;
    db.commit().await?;
    remove_uploads(cloud).await?;
    remove_files_of_old_jobs(cloud).await
}

/// The rows go first, so that no job is accepted with an upload that is about to go.
async fn remove_uploads(cloud: &Cloud) -> Result<()> {
    let mut db = cloud.database.write().await?;
    let unused: Vec<(String, String)> = rows!(
        db,
        "DELETE FROM uploads WHERE used_at < $1 AND NOT EXISTS
         (SELECT 1 FROM batches WHERE upload = uploads.id AND sealed IS NOT NULL) RETURNING account, id",
        now() - DAY,
    )?;
    db.commit().await?;
    for (account, upload) in unused {
        cloud.objects.delete(&objects::of_upload(&account, &upload)).await?;
    }
    Ok(())
}

async fn remove_files_of_old_jobs(cloud: &Cloud) -> Result<()> {
    let old: Vec<(String, String)> = rows!(
        cloud.database.read().await?,
        "SELECT account, id FROM jobs WHERE files_removed_at IS NULL AND ended_at < $1",
        now() - i64::from(cloud.options.keep_days) * DAY,
    )?;
    for (account, job) in old {
        cloud.objects.delete_under(&objects::of_job(&account, &job)).await?;
        let mut db = cloud.database.write().await?;
        execute!(db, "UPDATE jobs SET files_removed_at = $2 WHERE id = $1", &job, now())?;
        execute!(db, "DELETE FROM log_parts WHERE job = $1", &job)?;
        db.commit().await?;
    }
    Ok(())
}
