use anchor_spl::token_interface::Mint;
use ionet_client::genesis;
use ionet_client::instructions::TOKEN_PROGRAM;

use crate::common::*;

/// The token program's code for minting with no mint authority.
const FIXED_SUPPLY: u32 = 5;

fn with_mint(decimals: u8) -> World {
    let mut world = World::deployed();
    let rent = world.svm.minimum_balance_for_rent_exemption(genesis::MINT_BYTES);
    world.run(&genesis::create_mint(&world.roles.authority, &world.io_mint, decimals, rent));
    world
}

#[test]
fn genesis_mints_800_million_once() {
    let mut world = World::launched();
    let (authority, mint) = (world.roles.authority, world.read::<Mint>(&world.io_mint));
    assert_eq!((mint.supply, mint.decimals), (io(800_000_000), 8));
    assert!(mint.mint_authority.is_none() && mint.freeze_authority.is_none());
    assert_eq!(world.io_balance(&authority), io(500_000_000));
    assert_eq!(world.tokens_in(&world.emission_vault()), io(300_000_000));
    world.refuses(genesis::mint_to(&authority, &mint.address, &world.emission_vault(), 1), FIXED_SUPPLY);
}

#[test]
fn nothing_is_created_or_launched_twice() {
    let mut world = World::launched();
    let authority = world.roles.authority;
    world.refuses(world.network_create(authority, authority, world.settings()), ALREADY_IN_USE);
    world.refuses(world.distributor_create(authority, authority), ALREADY_IN_USE);
    world.refuses(world.network_launch(authority), StakingError::AlreadyLaunched);
}

#[test]
fn a_program_with_no_upgrade_authority_cannot_be_initialised() {
    let mut world = with_mint(8);
    let authority = world.roles.authority;
    world.set_upgrade_authority(None);
    world.refuses(
        world.network_create(authority, authority, world.settings()),
        StakingError::NotUpgradeAuthority,
    );
}

#[test]
fn the_mint_needs_eight_decimals_and_no_freeze_authority() {
    let mut freezable = World::deployed();
    freezable.create_mint(freezable.io_mint, TOKEN_PROGRAM, 8);
    for mut world in [freezable, with_mint(9)] {
        let authority = world.roles.authority;
        world.refuses(
            world.network_create(authority, authority, world.settings()),
            StakingError::UnsuitableMint,
        );
    }
}

#[test]
fn an_existing_mint_works_once_the_vault_covers_the_award() {
    let mut world = with_mint(8);
    let (authority, vault) = (world.roles.authority, world.emission_vault());
    world.run(&[world.network_create(authority, authority, world.settings())]);
    world.run(&[world.distributor_create(authority, authority), world.network_launch(authority)]);
    let hour = world.end_hour();
    let mut root = world.epoch(hour, &[]).root();
    root.amount = io(10);
    world.run(&[genesis::mint_to(&authority, &world.io_mint, &vault, io(10) - 1)]);
    world.refuses(world.root_post(&world.quorum(), root), RewardsError::VaultUnderfunded);
    world.run(&[genesis::mint_to(&authority, &world.io_mint, &vault, 1)]);
    world.run(&[world.root_post(&world.quorum(), root)]);

    // What is awarded and unclaimed is spoken for.
    (root.hour, root.amount) = (world.end_hour(), 1);
    world.refuses(world.root_post(&world.quorum(), root), RewardsError::VaultUnderfunded);
}

#[test]
fn the_network_is_closed_until_its_launch() {
    let mut world = World::deployed();
    world.create_network();
    let (owner, args) = (world.wallet(), world.registration(&Machine::default()));
    world.refuses(world.device_register(owner, owner, world.class("h100"), args), StakingError::Paused);
    world.refuses(world.root_post(&world.quorum(), world.epoch(1, &[]).root()), StakingError::Paused);
}
