//! Funding a long job an hour at a time, so that little waits in escrow.

use ionet_client::Renewal;
use ionet_client::display::dollars;
use ionet_client::economics::Checked;
use ionet_client::economics::hours::{HOUR, seconds_between};
use ionet_client::market::state::Cluster;
use ionet_job::Job;
use serde::{Deserialize, Serialize};

use crate::{Error, ExtensionOrder, Hours, Options, Rental, Result};

/// A job outlasts an outage of its renter that is this long.
const AHEAD_SECONDS: u32 = 2 * HOUR;

/// What a job's renter has agreed to. Amounts are in millionths of a dollar.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Allowance {
    pub hours: u32,
    pub budget: Option<u64>,
    pub max_price: Option<u64>,
    pub most_hourly: Option<u64>,
}

impl Allowance {
    pub(crate) fn of(job: &Job, most_hourly: Option<u64>) -> Self {
        Self { hours: job.hours, budget: job.budget, max_price: job.max_price, most_hourly }
    }

    pub fn is_due(&self, cluster: &Cluster, now: i64) -> bool {
        let left = cluster.expires_at().map_or(0, |expiry| seconds_between(now, expiry));
        cluster.status.end.is_none()
            && cluster.status.hours < self.hours
            && (1..AHEAD_SECONDS).contains(&left)
    }
}

impl Rental {
    /// Prices one more hour for a cluster that pays in a dollar token. It fails if that would pass the allowance.
    pub async fn plan_instalment(&self, cluster: &Cluster, allowance: &Allowance) -> Result<Option<Renewal>> {
        let order = ExtensionOrder {
            hours: Hours::InAll(cluster.status.hours.plus(1)?),
            slippage_bps: Options::default().slippage_bps,
            may_outlast_store: false,
        };
        let Some(renewal) = self.plan_extension(order, &self.renter.key).await? else { return Ok(None) };
        let price = renewal.limits.map_or(renewal.cluster.order.max_price, |limits| limits.max_price);
        if let Some(ceiling) = allowance.max_price.filter(|&ceiling| price > ceiling) {
            return Err(Error::AboveCeiling { price, ceiling });
        }
        if let Some(most) = allowance.most_hourly.filter(|&most| renewal.hourly.0 > most) {
            let (hourly, most) = (dollars(renewal.hourly.0), dollars(most));
            return Err(Error::NotEnoughOffers(format!(
                "the price has risen to ${hourly} an hour, and ${most} was agreed"
            )));
        }
        let total = renewal.cluster.funds.deposited.plus(renewal.deposit)?;
        // Each instalment rounds its fees up apart, by a base unit or two a node.
        let rounding = 3 * u64::from(renewal.total_hours) * u64::from(cluster.order.nodes);
        match allowance.budget.filter(|&budget| total.saturating_sub(rounding) > budget) {
            Some(budget) => Err(Error::OverBudget { hours: renewal.total_hours, total, budget }),
            None => Ok(Some(renewal)),
        }
    }
}
