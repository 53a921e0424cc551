use ionet_client::market::state::Discount;

use crate::common::*;

/// $2 an hour, $1.50 for a day's commitment, and $1 for thirty days'.
fn machine() -> Machine {
    let discounts = vec![Discount { hours: 24, bps: 2_500 }, Discount { hours: 720, bps: 5_000 }];
    Machine { discounts, ..Machine::default() }
}

fn commit(hours: u32, committed_hours: u32) -> (World, Deal) {
    let mut world = World::launched().without_signature_checks();
    let ([host], renter) = (proven(&mut world, &machine()), world.wallet());
    let wish = Wish { committed_hours, ..Wish::new(renter, world.usdc, hours) };
    let deal = Deal::of(&mut world, host, &wish);
    (world, deal)
}

/// What the supplier gets in all. The renter pays 2% more.
#[track_caller]
fn cost(mut world: World, deal: Deal) -> u64 {
    deal.wind_up(&mut world);
    let cost = usdc_gained(&world, &deal.host.owner);
    assert_eq!(usdc_spent(&world, &deal.renter), cost + cost / 50);
    cost
}

fn cost_of_stopping(hours: u32, committed_hours: u32, served_hours: u32) -> u64 {
    let (mut world, deal) = commit(hours, committed_hours);
    deal.serve(&mut world, served_hours * HOUR);
    deal.stop(&mut world);
    cost(world, deal)
}

#[test]
fn a_kept_commitment_pays_the_discounted_price() {
    assert_eq!(cost_of_stopping(30, 23, 24), cents(24 * 200));
    assert_eq!(cost_of_stopping(30, 24, 24), cents(24 * 150));
}

#[test]
fn an_early_stop_forfeits_the_discount_on_the_time_used() {
    assert_eq!(cost_of_stopping(24, 24, 4), cents(4 * 200));
}

#[test]
fn the_forfeit_is_at_most_seven_days_of_rent_and_the_leases_own_deposit() {
    assert_eq!(cost_of_stopping(720, 720, 240), cents((240 + 168) * 100));
    assert_eq!(cost_of_stopping(24, 24, 23), cents(24 * 150));
}

#[test]
fn the_forfeit_goes_only_to_a_host_that_checkpoints_up_to_the_stop() {
    let (mut world, deal) = commit(24, 24);
    deal.serve(&mut world, 4 * HOUR);
    world.advance(15 * MINUTE);
    world.run(&[world.lease_stop(deal.renter, &world.read_lease(&deal.lease))]);
    deal.stop(&mut world);
    assert_eq!(cost(world.clone(), deal), cents(4 * 150));
    world.run(&[world.checkpoint(&deal.lease)]);
    assert_eq!(cost(world, deal), cents(4 * 200 + 50));
}

#[test]
fn a_worker_cannot_collect_the_forfeit_by_ending_the_job() {
    let (mut world, deal) = commit(24, 24);
    world.advance(30 * MINUTE);
    let report = world.full_report(&deal.lease);
    world.run(&[world.lease_finish(deal.host.worker, &world.read_lease(&deal.lease), report, 0)]);
    deal.stop(&mut world);
    assert_eq!(cost(world, deal), cents(75));
}

#[test]
fn a_delegate_cannot_reserve_a_device_whose_undiscounted_price_is_above_the_ceiling() {
    let mut world = World::launched();
    let ([host], renter, delegate) = (proven(&mut world, &machine()), world.wallet(), world.wallet());
    let wish = Wish { delegate: Some(delegate), committed_hours: 24, ..Wish::new(renter, world.usdc, 24) };
    let args = world.booking(&wish, &[host]);
    let cluster = world.open(&wish, args);
    world.refuses(world.reservation(delegate, cluster, &host), MarketError::AboveCeiling);
    world.reserve(cluster, &host);
}
