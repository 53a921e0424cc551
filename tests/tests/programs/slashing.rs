use crate::common::*;
use crate::stake::pool;

fn accusation(world: &World, host: &Host, share_bps: u16) -> ionet_client::Instruction {
    world.slash_open(&world.quorum(), host.device, share_bps, [7; 32])
}

#[test]
fn a_case_needs_a_quorum_and_is_for_at_most_a_tenth() {
    let (mut world, host, _) = pool();
    let [one, ..] = world.roles.oracles;
    world.refuses(world.slash_open(&[one], host.device, 1, [0; 32]), StakingError::NoQuorum);
    world.refuses(world.slash_open(&[one, one], host.device, 1, [0; 32]), StakingError::RepeatedOracle);
    world.refuses(accusation(&world, &host, 0), StakingError::InvalidSlash);
    world.refuses(accusation(&world, &host, 1_001), StakingError::InvalidSlash);
    world.refuses(world.slash_execute(host.device), StakingError::NoCase);

    world.run(&[accusation(&world, &host, 1_000)]);
    let case = world.read_device(&host.device).case.unwrap();
    assert_eq!((case.amount, case.evidence), (io(600), [7; 32]));
    assert_eq!(world.tokens_in(&world.stake_vault(&host.device)), io(6_000));
    world.refuses(accusation(&world, &host, 1), StakingError::CaseOpen);
}

#[test]
fn stake_pulled_just_before_a_case_burns_like_the_rest() {
    let (mut world, host, staker) = pool();
    let (device, withdrawal) = (host.device, world.withdrawal(staker, &host.device, staker));
    world.run(&[world.stake_remove(staker, device, Some(io(1_000))), accusation(&world, &host, 1_000)]);
    world.advance(30 * DAY - 1);
    world.refuses(withdrawal.clone(), StakingError::CaseOpen);
    world.refuses(world.stake_add(host.owner, device, host.class, io(1)), StakingError::CaseOpen);
    world.refuses(world.slash_execute(device), StakingError::AppealOpen);
    world.advance(1);
    world.refuses(world.slash_dismiss(world.roles.arbiter, device), StakingError::AppealOver);

    world.run(&[world.slash_execute(device), withdrawal]);
    assert_eq!(world.supply(&world.io_mint), io(800_000_000 - 600));
    assert_eq!([host.owner, staker].map(|holder| world.staked(&device, &holder)), [io(1_800), io(2_700)]);
    assert_eq!(world.io_balance(&staker), World::WALLET_IO - io(4_000 - 900));
}

#[test]
fn a_dismissed_case_burns_nothing() {
    let (mut world, host, staker) = pool();
    world.run(&[accusation(&world, &host, 1_000)]);
    world.advance(30 * DAY - 1);
    world.run(&[world.slash_dismiss(world.roles.arbiter, host.device)]);
    world.advance(1);
    world.refuses(world.slash_execute(host.device), StakingError::NoCase);
    world.stake(staker, &host, io(1));
    assert_eq!(world.staked(&host.device, &staker), io(4_001));
}

#[test]
fn everyone_can_leave_between_two_cases() {
    let (mut world, host, staker) = pool();
    world.run(&[accusation(&world, &host, 1_000)]);
    world.advance(30 * DAY);
    world.run(&[world.slash_execute(host.device), world.stake_remove(staker, host.device, None)]);
    world.advance(15 * DAY - 1);
    world.refuses(accusation(&world, &host, 1_000), StakingError::CaseTooSoon);
    let withdrawal = world.withdrawal(staker, &host.device, staker);
    world.run(&[withdrawal]);
    assert_eq!(world.io_balance(&staker), World::WALLET_IO - io(400));
    world.advance(1);
    world.run(&[accusation(&world, &host, 1_000)]);
}

#[test]
fn retiring_does_not_escape_a_case_and_later_rent_does_not_raise_it() {
    let (mut world, host, staker) = pool();
    world.run(&[world.device_retire(host.owner, host.device), accusation(&world, &host, 1_000)]);
    world.run(&[world.pool_fund(staker, host.device, io(3_000))]);
    world.advance(30 * DAY);
    let withdrawal = world.withdrawal(host.owner, &host.device, host.owner);
    world.refuses(withdrawal.clone(), StakingError::CaseOpen);
    world.run(&[world.slash_execute(host.device), withdrawal]);
    assert_eq!(world.io_balance(&host.owner), World::WALLET_IO + io(1_000 - 200));
}
