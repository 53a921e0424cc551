//! A rental as of now: what the market's own methods would make of it, on copies of its accounts.

use anyhow::Result;
use ionet_client::economics::{Bps, Checked};
use ionet_client::market::state::{Cluster, EndReason, Funds, Lease};

/// The stakers' share only divides the earnings, so any will do.
const ANY_SHARE: Bps = Bps(0);

/// In base units of the cluster's token.
#[derive(Clone, Copy, Default)]
pub struct Outlook {
    /// The charge so far, fees included, if it were settled now.
    pub accrued: u64,
    /// If the renter stopped it now: what that would add to the charge, keep for last checkpoints, and free.
    pub forfeit: u64,
    pub held_back: u64,
    pub refundable: u64,
}

/// The cluster as it would be once anyone had settled it. `leases` are all that are not sealed and released.
pub fn of_cluster(cluster: &Cluster, leases: &[Lease], now: i64) -> Result<(Cluster, Outlook)> {
    let mut settled = cluster.clone();
    settle_all(&mut settled, leases, now)?;
    if let Some(reason) = settled.lapse(now) {
        settled.end(reason, now);
    }

    let mut stopped = cluster.clone();
    let expired = cluster.expires_at().is_some_and(|expiry| now >= expiry);
    let wish = if expired { EndReason::Expired } else { EndReason::Stopped };
    stopped.end(cluster.lapse(now).unwrap_or(wish), now);
    settle_all(&mut stopped, leases, now)?;

    let charged = |funds: &Funds| funds.earned.plus(funds.fees);
    let accrued = charged(&settled.funds)?;
    let forfeit = charged(&stopped.funds)?.minus(accrued)?;
    Ok((settled, Outlook { accrued, forfeit, held_back: stopped.funds.held, refundable: stopped.funds.free }))
}

/// The lease as it would be once anyone had settled it. What a stop frees goes back to its cluster.
pub fn of_lease(cluster: &Cluster, lease: &Lease, now: i64) -> Result<(Lease, Outlook)> {
    let mut settled = lease.clone();
    settled.settle(&mut cluster.clone(), ANY_SHARE, now)?;

    let (mut stopped, mut after) = (lease.clone(), cluster.clone());
    stopped.stop(&mut after, now);
    stopped.settle(&mut after, ANY_SHARE, now)?;

    let charged = |lease: &Lease| cluster.rules.fees.rates().bill_floor(lease.status.cost)?.total();
    let accrued = charged(&settled)?;
    let outlook = Outlook {
        accrued,
        forfeit: charged(&stopped)?.minus(accrued)?,
        held_back: stopped.status.held,
        refundable: after.funds.free.minus(cluster.funds.free)?,
    };
    Ok((settled, outlook))
}

fn settle_all(cluster: &mut Cluster, leases: &[Lease], now: i64) -> Result<()> {
    for lease in leases {
        lease.clone().settle(cluster, ANY_SHARE, now)?;
    }
    Ok(())
}
