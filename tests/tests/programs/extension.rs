use ionet_client::Instruction;

use crate::common::*;

fn extension(world: &World, cluster: Pubkey, funder: Pubkey, total_hours: u32) -> Instruction {
    let state = world.read_cluster(&cluster);
    world.cluster_extend(state.renter, funder, cluster, &world.read_token(&state.mint), total_hours, u64::MAX)
}

fn extend(world: &mut World, deal: &Deal, funder: Pubkey, total_hours: u32) {
    world.run(&[
        extension(world, deal.cluster, funder, total_hours),
        world.lease_extend(&world.read_lease(&deal.lease)),
    ]);
}

#[test]
fn an_extension_keeps_the_dollar_price_converts_at_the_new_token_price_and_is_harmless_to_repeat() {
    let mut world = World::launched();
    let mint = world.io_mint;
    let deal = Deal::start(&mut world, &Machine::default(), mint, 1);
    deal.serve(&mut world, 30 * MINUTE);
    world.list(&deal.host, Machine { price: 9_000_000, ..Machine::default() }.terms(deal.host.owner));
    world.set_price(mint, 2 * ionet_tests::IO_PRICE);
    extend(&mut world, &deal, deal.renter, 3);
    extend(&mut world, &deal, deal.renter, 3);
    // One base unit covers the rounding of a fee, and comes back.
    assert_eq!(world.io_balance(&deal.renter), World::WALLET_IO - io(2) - 1);

    deal.serve(&mut world, 150 * MINUTE);
    deal.wind_up(&mut world);
    assert_eq!(world.io_balance(&deal.renter), World::WALLET_IO - io(2));
    assert_eq!(world.io_balance(&deal.host.owner), World::WALLET_IO - io(2_000) + io(2));
}

#[test]
fn only_a_running_cluster_extends_within_its_limits() {
    let (mut world, deal) = Deal::usual(1);
    let (Deal { renter, cluster, .. }, token) = (deal, world.read_token(&world.usdc));
    world.refuses(
        world.cluster_extend(renter, renter, cluster, &token, 2, cents(204)),
        MarketError::PriceMoved,
    );
    world.refuses(extension(&world, cluster, renter, 366 * 24 + 2), MarketError::InvalidBooking);
    deal.serve(&mut world, HOUR);
    world.refuses(extension(&world, cluster, renter, 2), MarketError::NotRunning);
    world.settle(&deal.lease);
    world.refuses(extension(&world, cluster, renter, 2), MarketError::ClusterEnded);
}

#[test]
fn a_lease_runs_no_further_than_its_listings_end_date_and_the_rest_is_refunded() {
    let (mut world, deal) = Deal::usual(1);
    let available_until = world.now() + i64::from(90 * MINUTE);
    world.list(&deal.host, ListingTerms { available_until, ..Machine::default().terms(deal.host.owner) });
    extend(&mut world, &deal, deal.renter, 5);
    deal.serve(&mut world, 90 * MINUTE);
    assert_eq!(deal.reasons(&mut world).0, Some(EndReason::Expired));
    deal.wind_up(&mut world);
    assert_eq!(usdc_spent(&world, &deal.renter), cents(306));
}

#[test]
fn every_lease_takes_its_part_of_an_extension_before_the_funds_serve_anything_else() {
    let mut world = World::launched();
    let hosts: [Host; 4] = proven(&mut world, &Machine { price: 1_000_049, ..Machine::default() });
    let renter = world.wallet();
    let Rental { cluster, leases } = world.rent(&Wish::new(renter, world.usdc, 1), &hosts[..3]);
    world.run(&[
        extension(&world, cluster, renter, 2),
        world.lease_stop(renter, &world.read_lease(&leases[0])),
    ]);
    for lease in &leases[1..] {
        world.refuses(extension(&world, cluster, renter, 3), MarketError::ExtensionPending);
        world.refuses(world.reservation(renter, cluster, &hosts[3]), MarketError::ExtensionPending);
        world.run(&[world.lease_extend(&world.read_lease(lease))]);
    }
    let replacement = world.reserve(cluster, &hosts[3]);
    assert_eq!([leases[1], replacement].map(|lease| status(&world, &lease).term_seconds), [2 * HOUR; 2]);
}

#[test]
fn a_sponsor_gets_the_refund_and_what_the_renter_added_is_spent_last() {
    for (served_hours, sponsor_pays, renter_pays) in [(1, 204, 0), (3, 408, 204)] {
        let mut world = World::launched();
        let ([host], renter, payer) =
            (proven(&mut world, &Machine::default()), world.wallet(), world.wallet());
        let (wish, lamports) = (Wish { payer, ..Wish::new(renter, world.usdc, 2) }, world.lamports(&payer));
        let deal = Deal::of(&mut world, host, &wish);
        extend(&mut world, &deal, renter, 4);
        deal.serve(&mut world, served_hours * HOUR);
        world.refuses(world.cluster_stop(payer, deal.cluster), MarketError::NotRenterOrDelegate);
        deal.stop(&mut world);
        deal.wind_up(&mut world);
        assert_eq!(
            [payer, renter].map(|party| usdc_spent(&world, &party)),
            [sponsor_pays, renter_pays].map(cents)
        );
        assert_eq!(world.lamports(&payer), lamports);
    }
}
