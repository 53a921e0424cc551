use ionet_client::Pubkey;
use ionet_client::market::instruction::{LeaseCheckpoint, LeaseFinish, LeaseReserve};
use ionet_client::market::state::{Cluster, EndReason, Lease, Listing};
use ionet_client::staking::state::Device;

use super::clusters::ClusterRecord;
use super::meter::Meter;
use super::{Ledger, no_rule, part};
use crate::call::{Call, Flows};
use crate::tally::Tally;

#[derive(Default)]
pub(super) struct LeaseRecord {
    pub cluster: Pubkey,
    pub device: Pubkey,
    pub payee: Pubkey,
    pub converts: bool,
    pub meter: Meter,
    hourly: u64,
    discount_bps: u16,
    ready: bool,
    ready_deadline: i64,
    /// The earnings that have been settled, and the stakers' part in ten-thousandths of a base unit.
    settled: u64,
    for_stakers: u128,
    /// The stakers' part that became the supplier's because they had all left.
    forgone: u64,
    paid_supplier: u64,
    paid_stakers: u64,
}

impl LeaseRecord {
    pub fn pay_supplier(&mut self, cluster: &mut ClusterRecord, amount: u64) {
        assert_eq!(amount, self.due_to_supplier(), "what the supplier got, and was owed");
        self.paid_supplier += amount;
        cluster.moved.paid += amount;
    }

    pub fn pay_stakers(&mut self, cluster: &mut ClusterRecord, amount: u64) {
        assert_eq!(amount, self.due_to_stakers(), "what the stakers got, and were owed");
        self.paid_stakers += amount;
        cluster.moved.paid += amount;
    }

    fn due_to_stakers(&self) -> u64 {
        (self.for_stakers / 10_000) as u64 - self.forgone - self.paid_stakers
    }

    fn due_to_supplier(&self) -> u64 {
        self.settled - self.due_to_stakers() - self.paid_stakers - self.paid_supplier
    }

    /// The base cost as the rules have it, and the forfeit within it.
    fn cost(&self, cluster: &ClusterRecord) -> (u64, u64) {
        let committed_until =
            cluster.started_at.unwrap_or(0) + 3_600 * i64::from(cluster.order.committed_hours);
        let forfeit = self.meter.forfeit(self.discount_bps, committed_until, &cluster.params);
        (self.meter.cost() + forfeit, forfeit)
    }

    fn settle(&mut self, call: &Call, cluster: &ClusterRecord, stakers_share: u16, tally: &mut Tally) {
        let (before, after) = (call.old::<Lease>("lease").status, call.fresh::<Lease>("lease").status);
        if after.released && !before.released {
            let (late, silent) = (
                call.now > self.ready_deadline,
                self.meter.is_silent(call.now, cluster.params.silence_limit),
            );
            let never_started = late && !(self.ready && cluster.started_at.is_some());
            assert!(self.meter.is_over(call.now) || silent || never_started, "a live lease was ended");
            self.meter.end(call.now);
            tally.saw(match after.end.expect("a released lease has ended") {
                EndReason::Stopped => "ended: stopped",
                EndReason::Replaced => "ended: replaced",
                EndReason::Expired => "ended: expired",
                EndReason::HostLost => "ended: host lost",
                EndReason::Unready => "ended: unready",
                _ => "ended: otherwise",
            });
        }
        assert!(after.released || !self.meter.is_over(call.now), "a lease that is over kept its device");
        let (cost, _) = self.cost(cluster);
        assert_eq!(after.cost, cost, "what was billed, and what was served");
        let earned = cost - part(cost, cluster.fees.supplier_bps);
        self.for_stakers += u128::from(earned - self.settled) * u128::from(stakers_share);
        self.settled = earned;
    }

    fn extend(&mut self, call: &Call, cluster: &ClusterRecord) {
        let (before, after) = (call.old::<Lease>("lease").status, call.fresh::<Lease>("lease").status);
        if before.cluster_hours == after.cluster_hours || self.meter.is_over(call.now) {
            assert_eq!(after.term_seconds, before.term_seconds, "a lease gained time that it was not due");
            return;
        }
        let expiry =
            cluster.started_at.expect("only a running cluster extends") + i64::from(before.term_seconds);
        let offered = (call.old::<Listing>("listing").terms.available_until - expiry).max(0);
        let seconds = offered.min(3_600 * i64::from(cluster.hours - before.cluster_hours));
        assert_eq!(i64::from(after.term_seconds - before.term_seconds), seconds);
        self.meter.fund(seconds, cluster.price.cost(self.hourly, seconds));
        self.meter.expire_at(expiry + seconds);
    }

    fn close(&self, cluster: &mut ClusterRecord, tally: &mut Tally) {
        let (cost, forfeit) = self.cost(cluster);
        let supplier_fee = part(cost, cluster.fees.supplier_bps);
        assert_eq!(self.paid_supplier + self.paid_stakers, cost - supplier_fee, "a lease closed unpaid");
        cluster.fees_due += cluster.renter_fees(cost) + supplier_fee;
        if forfeit > 0 {
            tally.saw("forfeit");
        }
    }
}

impl Ledger {
    pub(super) fn lease(&mut self, call: &Call, tally: &mut Tally) -> Flows {
        let (address, none) = (call.key("lease"), Flows::default());
        if call.name() == "lease_reserve" {
            self.reserve(call, tally);
            return none;
        }
        let lease = self.leases.get_mut(&address).expect("the lease was reserved");
        assert_eq!((lease.cluster, lease.device), (call.key("cluster"), call.old::<Lease>("lease").device));
        let cluster = self.clusters.get_mut(&lease.cluster).expect("the cluster was opened");
        let device = self.devices.get_mut(&lease.device).expect("the device was registered");
        match call.name() {
            "lease_ready" | "lease_decline" => {
                call.require_signer(&device.worker);
                assert!(
                    !lease.ready && call.now <= lease.ready_deadline,
                    "the worker answered twice, or late"
                );
                lease.ready = call.name() == "lease_ready";
                match (lease.ready, cluster.started_at) {
                    (false, _) => lease.meter.end(call.now),
                    (true, Some(_)) => lease.meter.start(call.now),
                    (true, None) => self.start_if_all_are_ready(call),
                }
            }
            "lease_checkpoint" | "lease_finish" => {
                call.require_signer(&device.worker);
                let finishes = call.name() == "lease_finish";
                let report = if finishes {
                    call.args::<LeaseFinish>().report
                } else {
                    call.args::<LeaseCheckpoint>().report
                };
                if !lease.meter.report(&report, &cluster.params, call.now) {
                    tally.saw("unbilled gap");
                }
                assert_eq!(i64::from(call.fresh::<Lease>("lease").status.served_seconds), lease.meter.served);
                if finishes {
                    lease.meter.finish();
                }
            }
            "lease_stop" | "lease_settle" => {
                if call.name() == "lease_stop" {
                    assert!(cluster.is_commanded(call), "a stranger stopped a lease");
                    lease.meter.stop(call.now);
                }
                let share = if device.has_stakers() { device.stakers_share(call.now) } else { 0 };
                lease.settle(call, cluster, share, tally);
            }
            "lease_extend" => lease.extend(call, cluster),
            "lease_pay" => {
                let amount = call.lost(&cluster.escrow);
                assert!(!lease.converts, "a supplier who chose $IO was paid in another token");
                lease.pay_supplier(cluster, amount);
                return call.payment(cluster.mint, cluster.escrow, lease.payee, amount);
            }
            "lease_compound" if device.has_stakers() => {
                let amount = call.lost(&cluster.escrow);
                lease.pay_stakers(cluster, amount);
                device.add_rent(call, amount);
                return none.transfer(self.io_mint, cluster.escrow, device.vault, amount);
            }
            "lease_compound" => lease.forgone += lease.due_to_stakers(),
            "lease_close" => lease.close(cluster, tally),
            _ => no_rule(call),
        }
        none
    }

    fn start_if_all_are_ready(&mut self, call: &Call) {
        let address = call.key("cluster");
        let cluster = self.clusters.get_mut(&address).expect("the cluster was opened");
        let live = self
            .leases
            .values_mut()
            .filter(|lease| lease.cluster == address && !lease.meter.is_over(call.now));
        let ready: Vec<&mut LeaseRecord> = live.filter(|lease| lease.ready).collect();
        if ready.len() == usize::from(cluster.order.nodes) {
            cluster.started_at = Some(call.now);
            for lease in ready {
                lease.meter.start(call.now);
                lease.meter.expire_at(call.now + 3_600 * i64::from(cluster.hours));
            }
        }
        assert_eq!(
            call.fresh::<Cluster>("cluster").started_at(),
            cluster.started_at,
            "when the meter starts"
        );
    }

    fn reserve(&mut self, call: &Call, tally: &mut Tally) {
        self.require_reservable(call);
        let (cluster, listing) = (&self.clusters[&call.key("cluster")], call.old::<Listing>("listing"));
        assert!(cluster.is_commanded(call), "a stranger reserved a node");
        let (offer, term) = (&listing.terms, i64::from(call.args::<LeaseReserve>().term_seconds));
        let (start, elapsed) =
            cluster.started_at.map_or((cluster.order.start_deadline, 0), |start| (start, call.now - start));
        assert!(
            term <= 3_600 * i64::from(cluster.hours) && start + term <= offer.available_until,
            "too long a term"
        );
        assert!(
            offer.tokens.is_empty() || offer.tokens.contains(&cluster.mint),
            "the listing refuses this token"
        );

        let committed = term.min(3_600 * i64::from(cluster.order.committed_hours)) - elapsed;
        let tiers = offer.discounts.iter().filter(|tier| 3_600 * i64::from(tier.hours) <= committed);
        let discount_bps = tiers.map(|tier| tier.bps).max().unwrap_or(0);
        let price = part(offer.price, 10_000 - discount_bps);
        // A stop forfeits the discount, so a delegate is held to the ceiling without it.
        let bounded = if call.key("signer") == cluster.renter { price } else { offer.price };
        assert!(bounded <= cluster.order.max_price, "the ceiling was passed");

        let mut lease = LeaseRecord {
            cluster: call.key("cluster"),
            device: listing.device,
            payee: offer.payee,
            converts: offer.paid_in_io && cluster.mint != self.io_mint,
            hourly: price * u64::from(call.old::<Device>("device").processors),
            discount_bps,
            ready_deadline: cluster.order.start_deadline,
            ..LeaseRecord::default()
        };
        let mut token_price = cluster.price;
        if cluster.started_at.is_some() {
            tally.saw("replacement");
            token_price = self.prices.used(&cluster.mint);
            lease.ready_deadline = call.now + i64::from(cluster.params.start_window);
            lease.meter.expire_at(start + term);
        }
        lease.meter.fund(term - elapsed, token_price.cost(lease.hourly, term - elapsed));
        assert!(self.leases.insert(call.key("lease"), lease).is_none(), "a lease's address was used again");
    }

    fn require_reservable(&mut self, call: &Call) {
        call.require_unpaused();
        let (address, params) = (call.old::<Listing>("listing").device, call.network.params());
        let mut earlier = self.leases.values().filter(|lease| lease.device == address);
        assert!(earlier.all(|lease| lease.meter.is_over(call.now)), "a device was rented twice");
        let device = self.devices.get_mut(&address).expect("the device was registered");
        assert!(device.cooled_at.is_none(), "a retired device was reserved");
        device.require_staked(call);

        let root = self.rewards.matured(call.now).next().expect("a root vouches for the device");
        let attestation = root.trees.attestation(&address).expect("the newest root vouches for the device");
        let age = call.now - call.network.launched_at - 3_600 * i64::from(attestation.hour);
        let proof_age = attestation.hour - attestation.proven_hour;
        assert!(
            age <= params.attestation_max_age.into() && proof_age <= params.rented_proof_hours.into(),
            "an old proof"
        );
    }
}
