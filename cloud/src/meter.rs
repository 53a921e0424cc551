//! Following each rental's money on the chain: charging what it bills, funding its next hour, and settling it.

use anyhow::{Context, Result};
use ionet_client::economics::Checked;
use ionet_client::market::state::Cluster;
use ionet_client::{ClientError, Pubkey};
use ionet_cranks::Cranks;
use ionet_rent::{Allowance, Error};
use serde_json::json;

use crate::jobs::Progress;
use crate::jobs::faults::{is_our_outage, public_words};
use crate::ledger::{Purse, Shortfall};
use crate::{Cloud, now, run_all, webhooks};

const AT_ONCE: usize = 16;
/// A node that lags may not show a cluster that was opened just before its deadline.
const DEADLINE_MARGIN: i64 = 300;

record! {
    struct Open {
        cluster: String,
        account: String,
        job: String,
        allowance: String,
        start_deadline: i64,
        committed: i64,
        charged: i64,
        warning: Option<String>,
        /// Set while its job is using it.
        wanted_as: Option<String>,
    }
}

macro_rules! open_rentals {
    ($rest:literal) => {
        concat!(
            "SELECT rentals.cluster, rentals.account, job, allowance, start_deadline, committed, charged, warning,
                    jobs.state AS wanted_as
             FROM rentals LEFT JOIN jobs ON jobs.id = job AND jobs.cluster = rentals.cluster AND ended_at IS NULL
             WHERE closed_at IS NULL", $rest
        )
    };
}

pub async fn pass(cloud: &Cloud) -> Result<()> {
    let rentals: Vec<Open> = rows!(cloud.database.read().await?, open_rentals!(""))?;
    tend_all(cloud, rentals).await
}

/// So that a job's result has its whole cost, if the chain has that yet.
pub async fn tend_job(cloud: &Cloud, account: &str, job: &str) -> Result<()> {
    let rentals = rows!(
        cloud.database.read().await?,
        open_rentals!(" AND rentals.account = $1 AND job = $2"),
        account,
        job
    )?;
    tend_all(cloud, rentals).await
}

async fn tend_all(cloud: &Cloud, rentals: Vec<Open>) -> Result<()> {
    if rentals.is_empty() {
        return Ok(());
    }
    let addresses =
        rentals.iter().map(|rental| rental.cluster.parse()).collect::<Result<Vec<Pubkey>, _>>()?;
    let time = cloud.client().now().await?;
    let clusters = cloud.client().find_many::<Cluster>(&addresses).await?;
    let mut steps = Vec::new();
    for ((rental, address), cluster) in rentals.into_iter().zip(addresses).zip(clusters) {
        steps.push(async move {
            let cluster = cluster.map(|cluster| cluster.account);
            Box::pin(rental.tend(cloud, address, cluster, time))
                .await
                .with_context(|| format!("cluster {address}"))
        });
    }
    run_all(steps, AT_ONCE).await
}

impl Open {
    async fn tend(&self, cloud: &Cloud, address: Pubkey, cluster: Option<Cluster>, time: i64) -> Result<()> {
        let Some(cluster) = cluster else { return self.close(cloud, address, time).await };
        let billed = cluster.funds.earned.plus(cluster.funds.fees)?;
        if i64::try_from(billed)? > self.charged {
            self.record(cloud, billed, Step::Charge).await?;
        }
        if cluster.status.end.is_some() || cluster.lapse(time).is_some() {
            let tended = cloud.client().tend_cluster(&address, &cloud.wallet).await;
            // The refund may be whole although a supplier cannot be paid.
            self.close(cloud, address, time).await?;
            return Ok(tended?.into_result().map(drop)?);
        }
        if self.wanted_as.is_none() {
            return Ok(cloud.renter.rental(address).call_off().await?);
        }
        let allowance: Allowance = serde_json::from_str(&self.allowance)?;
        if allowance.is_due(&cluster, time) {
            let shortfall = self.fund_an_hour(cloud, address, &cluster, &allowance).await?;
            self.warn(cloud, shortfall, cluster.expires_at().unwrap_or(time) - time).await?;
        }
        Ok(())
    }

    async fn fund_an_hour(
        &self,
        cloud: &Cloud,
        address: Pubkey,
        cluster: &Cluster,
        allowance: &Allowance,
    ) -> Result<Option<Shortfall>> {
        let rental = Progress::of_account(cloud, &self.account).renter(drop).rental(address);
        let refused = |error: Error| match is_our_outage(&error) {
            true => Err(error.into()),
            false => Ok(Some(Shortfall { name: "RentalEnded", message: public_words(&error) })),
        };
        let renewal = match rental.plan_instalment(cluster, allowance).await {
            Ok(Some(renewal)) => renewal,
            other => return other.map_or_else(refused, |_| Ok(None)),
        };
        let mut db = cloud.database.lock(&self.account).await?;
        let total = renewal.cluster.funds.deposited.plus(renewal.max_deposit)?;
        if let Some(shortfall) =
            Purse::of_job(&mut db, &self.job).await?.hold(&mut db, &self.cluster, total).await?
        {
            return Ok(Some(shortfall));
        }
        execute!(
            db,
            "UPDATE rentals SET hourly = $2 WHERE cluster = $1",
            &self.cluster,
            i64::try_from(renewal.hourly.0)?
        )?;
        db.commit().await?;
        rental.extend(&renewal, &cloud.wallet).await.map_or_else(refused, |_| Ok(None))
    }

    async fn warn(&self, cloud: &Cloud, shortfall: Option<Shortfall>, seconds_left: i64) -> Result<()> {
        let (name, message) = shortfall.map(|Shortfall { name, message }| (name, message)).unzip();
        if message == self.warning {
            return Ok(());
        }
        let mut db = cloud.database.lock(&self.account).await?;
        execute!(
            db,
            "UPDATE rentals SET warning_name = $2, warning = $3 WHERE cluster = $1",
            &self.cluster,
            name,
            &message
        )?;
        if self.warning.is_none() {
            let data = json!({"job": self.job, "seconds_left": seconds_left, "reason": {"name": name, "message": message}});
            webhooks::send(&mut db, &self.account, "job.ending", data).await?;
        }
        Ok(db.commit().await?)
    }

    /// Settles it, if the chain has had its last word.
    async fn close(&self, cloud: &Cloud, address: Pubkey, time: i64) -> Result<()> {
        match cloud.renter.rental(address).account().await {
            Ok(account)
                if account.status.end.is_some() && account.funds.free == 0 && account.funds.held == 0 =>
            {
                self.record(cloud, account.funds.earned.plus(account.funds.fees)?, Step::Close).await
            }
            Ok(_) => Ok(()),
            // Neither the chain nor the indexer knows it, and it can be opened no more.
            Err(Error::Chain(ClientError::AccountNotFound { .. }))
                if time > self.start_deadline + DEADLINE_MARGIN =>
            {
                self.record(cloud, 0, Step::Close).await
            }
            // It could still be opened, but no job would be sent to it, so it can bill nothing.
            Err(Error::Chain(ClientError::AccountNotFound { .. }))
                if self.wanted_as.is_none() && self.committed > self.charged =>
            {
                self.record(cloud, 0, Step::Release).await
            }
            Err(Error::Chain(ClientError::AccountNotFound { .. })) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    async fn record(&self, cloud: &Cloud, billed: u64, step: Step) -> Result<()> {
        let mut db = cloud.database.lock(&self.account).await?;
        let purse = Purse::of_job(&mut db, &self.job).await?;
        purse.charge(&mut db, &self.cluster, billed).await?;
        if step != Step::Charge {
            purse.release(&mut db, &self.cluster).await?;
        }
        if step == Step::Close {
            execute!(db, "UPDATE rentals SET closed_at = $2 WHERE cluster = $1", &self.cluster, now())?;
        }
        Ok(db.commit().await?)
    }
}

/// Each includes those before it.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Charge,
    Release,
    Close,
}
