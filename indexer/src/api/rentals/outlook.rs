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

#[cfg(test)]
mod tests {
    use borsh::BorshDeserialize;
    use ionet_client::market::state::Funding;

    use super::*;

    /// No chain can be asked at the very second of a checkpoint, which is when a stop forfeits at once.
    #[test]
    fn a_forfeit_is_held_back_until_the_checkpoints_reach_the_stop() {
        let mut cluster = Cluster::deserialize(&mut &[0; 1_024][..]).unwrap();
        let mut lease = Lease::deserialize(&mut &[0; 1_024][..]).unwrap();
        (cluster.rules.checkpoint_gap, cluster.rules.checkpoint_grace) = (1_800, 1_800);
        (cluster.rules.silence_limit, cluster.rules.forfeit_limit) = (7_200, 7_200);
        (cluster.status.started_at, cluster.status.hours, cluster.status.active) = (1_000, 1, 1);
        (cluster.order.committed_hours, cluster.funds.deposited, cluster.funds.held) = (1, 3_600, 3_600);
        lease.terms.discount_bps = 2_000;
        let status = &mut lease.status;
        (status.cluster_hours, status.term_seconds, status.held) = (1, 3_600, 3_600);
        (status.ready_at, status.metered_to, status.served_seconds) = (1_000, 1_600, 600);
        status.funding = Funding { seconds: 3_600, budget: 3_600, ..Funding::default() };

        for (now, expected) in [(1_600, [600, 150, 0, 2_850]), (1_800, [600, 0, 400, 2_600])] {
            let whole = of_cluster(&cluster, std::slice::from_ref(&lease), now).unwrap().1;
            for Outlook { accrued, forfeit, held_back, refundable } in
                [whole, of_lease(&cluster, &lease, now).unwrap().1]
            {
                assert_eq!([accrued, forfeit, held_back, refundable], expected);
            }
        }
    }
}
