use ionet_client::epoch::Verdict;
use ionet_client::market::instructions::ClusterOpenArgs;
use ionet_client::market::state::Order;

use crate::common::*;

/// A reservable host, and a wish for two hours in USDC.
fn market() -> (World, Host, Wish) {
    let mut world = World::launched();
    let ([host], renter) = (proven(&mut world, &Machine::default()), world.wallet());
    let wish = Wish::new(renter, world.usdc, 2);
    (world, host, wish)
}

/// Opens a cluster for `host`, and returns the instruction that would reserve it.
fn attempt(
    world: &mut World,
    wish: &Wish,
    host: &Host,
    change: impl FnOnce(&mut Order),
) -> ionet_client::Instruction {
    let mut args = world.booking(wish, &[*host]);
    change(&mut args.order);
    let cluster = world.open(wish, args);
    world.reservation(wish.renter, cluster, host)
}

#[track_caller]
pub fn refuses_to_reserve(world: &mut World, wish: &Wish, host: &Host, error: impl Into<u32>) {
    let reservation = attempt(world, wish, host, |_| ());
    world.refuses(reservation, error);
}

#[test]
fn the_deposit_is_the_cost_at_the_pyth_price_plus_two_percent_or_nothing_for_io() {
    let mut world = World::launched();
    let [host] = proven(&mut world, &Machine { processors: 8, price: 2_490_000, ..Machine::default() });
    let renter = world.wallet();
    for (mint, deposit) in
        [(world.usdc, 731_462_400), (world.token_2022, 731_462_400_000), (world.io_mint, 35_856_000_000)]
    {
        let (mut world, wish) = (world.clone(), Wish::new(renter, mint, 36));
        let (before, cluster) = (world.balance(&renter, &mint), world.book(&wish, &[host]).cluster);
        assert_eq!(before - world.balance(&renter, &mint), deposit);
        assert_eq!(
            (world.tokens_in(&world.escrow(&cluster)), world.read_cluster(&cluster).funds.held),
            (deposit, deposit)
        );
    }
}

#[test]
fn an_order_is_checked() {
    type Flaw = fn(&mut ClusterOpenArgs);
    let (mut world, host, wish) = market();
    let flaws: [(Flaw, MarketError); 10] = [
        (|args| args.hours = 0, MarketError::InvalidBooking),
        (|args| args.hours = 366 * 24 + 1, MarketError::InvalidBooking),
        (|args| args.order.nodes = 0, MarketError::InvalidBooking),
        (|args| args.order.nodes = 1_501, MarketError::InvalidBooking),
        (|args| args.order.committed_hours = 3, MarketError::InvalidBooking),
        (|args| args.order.hourly_budget = 0, MarketError::InvalidBooking),
        (|args| args.order.start_deadline += 1, MarketError::InvalidDeadline),
        (|args| args.order.start_deadline -= 1_800, MarketError::InvalidDeadline),
        (|args| args.max_deposit = cents(408) - 1, MarketError::PriceMoved),
        (|args| args.order.hourly_budget = World::WALLET_USDC, MarketError::InsufficientFunds),
    ];
    for (flaw, error) in flaws {
        let mut args = world.booking(&wish, &[host]);
        flaw(&mut args);
        world.refuses(world.opening(&wish, args), error);
    }
    world.change_token(wish.mint, |terms| terms.enabled = false);
    let args = world.booking(&wish, &[host]);
    world.refuses(world.opening(&wish, args), MarketError::TokenDisabled);
}

#[test]
fn a_booking_sent_again_is_one_cluster_and_one_charge_even_after_it_has_closed() {
    let (mut world, host, wish) = market();
    let args = world.booking(&wish, &[host]);
    let (opening, cluster) = (world.opening(&wish, args), world.open(&wish, args));
    world.refuses(opening.clone(), ALREADY_IN_USE);
    assert_eq!(usdc_spent(&world, &wish.renter), cents(408));

    let refund = world.refund(cluster, wish.renter);
    world.run(&[world.cluster_stop(wish.renter, cluster), refund]);
    let close = world.cluster_close(cluster, wish.payer, &world.read_token(&wish.mint));
    world.warp_to(args.order.start_deadline);
    world.refuses(close.clone(), MarketError::TooEarlyToClose);
    world.advance(1);
    world.run(&[close]);
    world.refuses(opening, MarketError::InvalidDeadline);
}

#[test]
fn the_program_enforces_the_ceiling_the_budget_and_the_class() {
    let (mut world, host, wish) = market();
    let t4 = Some(world.class("t4"));
    let refusals = [
        (attempt(&mut world, &wish, &host, |order| order.max_price -= 1), MarketError::AboveCeiling),
        (attempt(&mut world, &wish, &host, |order| order.hourly_budget -= 1), MarketError::OverBudget),
        (attempt(&mut world, &wish, &host, |order| order.class = t4), MarketError::ClassNotWanted),
    ];
    for (reservation, error) in refusals {
        world.refuses(reservation, error);
    }
}

#[test]
fn the_listing_decides_the_token_and_the_end_date() {
    let (mut world, host, wish) = market();
    let terms = Machine::default().terms(host.owner);
    world.list(&host, ListingTerms { tokens: vec![world.io_mint], ..terms.clone() });
    refuses_to_reserve(&mut world, &wish, &host, MarketError::TokenNotAccepted);

    // The meter may start as late as the deadline.
    let latest_end = world.now() + i64::from(30 * MINUTE + 2 * HOUR);
    world.list(&host, ListingTerms { available_until: latest_end - 1, ..terms.clone() });
    refuses_to_reserve(&mut world, &wish, &host, MarketError::ListingEnds);
    world.list(&host, ListingTerms { available_until: latest_end, ..terms });
    world.book(&wish, &[host]);
}

#[test]
fn a_device_must_be_free_fully_staked_and_in_service() {
    let (mut world, host, wish) = market();
    let mut rented = world.clone();
    rented.book(&wish, &[host]);
    refuses_to_reserve(&mut rented, &wish, &host, MarketError::DeviceOccupied);

    let staker = world.wallet();
    world.stake(staker, &host, io(5_000));
    world.run(&[world.stake_remove(host.owner, host.device, Some(1))]);
    refuses_to_reserve(&mut world, &wish, &host, StakingError::OwnerUnderstaked);
    world.run(&[world.device_retire(host.owner, host.device)]);
    refuses_to_reserve(&mut world, &wish, &host, StakingError::Retired);
}

#[test]
fn the_root_that_vouches_must_be_the_newest_and_at_most_three_hours_old() {
    let (mut world, host, wish) = market();
    let attest =
        world.listing_attest(&world.last_epoch.as_ref().unwrap().trees().attestation(&host.device).unwrap());
    let mut failed = world.clone();
    failed.close_epoch(&[(host.device, Verdict::Failed { reason: String::new() })]);
    failed.refuses(attest, RewardsError::InvalidPath);
    refuses_to_reserve(&mut failed, &wish, &host, MarketError::NotAttested);

    world.warp_to(world.read_network().hour_end(4));
    world.clone().book(&wish, &[host]);
    world.advance(1);
    refuses_to_reserve(&mut world, &wish, &host, MarketError::NoRecentRoot);
}

#[test]
fn a_rented_device_stays_reservable_for_24_hours_after_its_last_proof() {
    let (mut world, host, wish) = market();
    let vouch_as_rented = |world: &mut World| {
        let file = world.close_epoch(&[(host.device, Verdict::Rented)]);
        world.run(&[world.listing_attest(&file.trees().attestation(&host.device).unwrap())]);
    };
    world.advance(23 * HOUR);
    vouch_as_rented(&mut world);
    world.clone().book(&wish, &[host]);
    vouch_as_rented(&mut world);
    refuses_to_reserve(&mut world, &wish, &host, MarketError::ProofTooOld);
}

#[test]
fn a_cluster_of_1500_single_gpu_nodes_starts_together_and_leaves_nothing_behind() {
    let mut world = World::launched().without_signature_checks();
    let (owner, renter) = (world.wallet(), world.wallet());
    let machine = Machine { class: "t4", price: 500_000, ..Machine::default() };
    let hosts: Vec<Host> = (0..1_500).map(|_| world.host_of(owner, &machine)).collect();
    world.prove(&hosts);
    let lamports = world.lamports(&renter);
    let rental = world.book(&Wish::new(renter, world.usdc, 2), &hosts);
    for lease in &rental.leases {
        assert_eq!(world.read_cluster(&rental.cluster).started_at(), None);
        world.run(&[world.readiness(lease)]);
    }
    world.serve(&rental.leases, 30 * MINUTE);
    world.run(&[world.cluster_stop(renter, rental.cluster)]);
    world.wind_up(&rental);
    assert_eq!((usdc_gained(&world, &owner), usdc_spent(&world, &renter)), (cents(37_500), cents(38_250)));
    assert_eq!(world.lamports(&renter), lamports);
}

#[test]
fn a_deposit_too_large_to_compute_is_refused_by_name() {
    let (mut world, host, wish) = market();
    let mut args = world.booking(&wish, &[host]);
    args.order.hourly_budget = u64::MAX;
    world.refuses(world.opening(&wish, args), StakingError::Overflow);
}
