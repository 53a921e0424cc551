use anchor_spl::token::spl_token::instruction::{AuthorityType, set_authority};
use ionet_client::economics::merkle::{Tree, reward_leaf};
use ionet_client::epoch::{RewardProof, Verdict};
use ionet_client::instructions::TOKEN_PROGRAM;
use ionet_client::sha256;

use crate::common::*;

/// 95% and 5% of the first hour's 4,566.21004566 $IO.
const FIRST_GPU_POOL: u64 = 433_789_954_337;
const FIRST_CPU_POOL: u64 = 22_831_050_229;

/// One device, which has earned the first hour's whole GPU pool.
fn rewarded() -> (World, Host, RewardProof) {
    let mut world = World::launched();
    let host = world.host(&Machine::default());
    let proof = world.prove(&[host]).trees().reward_proof(&host.owner).unwrap();
    (world, host, proof)
}

/// What a claim with the last root adds to the wallet's balance.
fn claim_latest(world: &mut World, wallet: Pubkey) -> u64 {
    let (before, trees) = (world.io_balance(&wallet), world.last_epoch.as_ref().unwrap().trees());
    if let Some(proof) = trees.reward_proof(&wallet) {
        let claim = world.claim(&proof);
        world.run(&[claim]);
    }
    world.io_balance(&wallet) - before
}

#[test]
fn an_hour_pays_by_weight_and_share_and_only_for_idle_proven_staked_and_fairly_priced_devices() {
    let mut world = World::launched();
    let machine = Machine::default;
    let shared = world.host(&Machine { processors: 3, stakers_share_bps: 5_000, ..machine() });
    let small = world.host(&Machine { class: "a100-80", processors: 2, ..machine() });
    let cpu = world.host(&Machine { class: "cpu", price: 250_000, ..machine() });
    let dear = world.host(&Machine { price: 8_000_001, ..machine() });
    let [understaked, rented, absent] = std::array::from_fn(|_| world.host(&machine()));
    let staker = world.wallet();
    world.stake(staker, &shared, io(18_000));
    world.run(&[world.stake_remove(understaked.owner, understaked.device, Some(1))]);

    let mut verdicts =
        [shared, small, cpu, dear, understaked].map(|host| (host.device, World::PROVEN)).to_vec();
    verdicts.extend([
        (rented.device, Verdict::Rented),
        (absent.device, Verdict::Absent { reason: String::new() }),
    ]);
    world.close_epoch(&verdicts);
    let three_quarters = FIRST_GPU_POOL * 3 / 4;
    let to_staker = three_quarters / 2 * 3 / 4;
    assert_eq!(claim_latest(&mut world, staker), to_staker);
    assert_eq!(
        [shared, small, cpu, dear, understaked, rented, absent]
            .map(|host| claim_latest(&mut world, host.owner)),
        [three_quarters - to_staker, FIRST_GPU_POOL / 4, FIRST_CPU_POOL, 0, 0, 0, 0]
    );
    assert_eq!(world.staked(&absent.device, &absent.owner), io(2_000));
}

#[test]
fn a_claim_pays_the_lifetime_total_less_what_was_claimed_and_is_harmless_to_repeat() {
    let (mut world, host, first) = rewarded();
    assert_eq!(claim_latest(&mut world, host.owner), FIRST_GPU_POOL);
    assert_eq!(claim_latest(&mut world, host.owner), 0);
    let second = world.prove(&[host]).awarded;
    assert_eq!(claim_latest(&mut world, host.owner), second);

    let older = [world.claimant_open(host.owner, host.owner), world.claim(&first)];
    assert!(world.run(&older).events.is_empty());
    assert_eq!(claim_latest(&mut world, host.owner), 0);
    assert_eq!(world.tokens_in(&world.emission_vault()), io(300_000_000) - FIRST_GPU_POOL - second);
}

#[test]
fn two_hundred_devices_unclaimed_for_30_days_take_one_exact_claim() {
    let mut world = World::launched().without_signature_checks();
    let owner = world.wallet();
    let devices: Vec<_> =
        (0..200).map(|_| (world.host_of(owner, &Machine::default()).device, World::PROVEN)).collect();
    let template = world.epoch(1, &devices);
    let inputs: Vec<_> =
        template.devices.iter().map(|line| (line.sighting.clone(), line.backing.clone())).collect();
    let mut expected = 0;
    for _ in 0..30 * 24 {
        let rules = ionet_client::epoch::HourRules { hour: world.end_hour(), ..template.rules };
        let file =
            ionet_client::epoch::EpochFile::compute(rules, inputs.clone(), world.last_epoch.as_deref())
                .unwrap();
        world.post(&file);
        expected += file.emission * 95 / 100 / 200 * 200;
    }
    world.advance(15 * MINUTE);
    assert_eq!(claim_latest(&mut world, owner), expected);
}

#[test]
fn a_root_pays_from_when_it_matures_until_24_newer_ones_have() {
    let mut world = World::launched();
    let (host, hour) = (world.host(&Machine::default()), world.end_hour());
    let file = world.epoch(hour, &[(host.device, World::PROVEN)]);
    world.post(&file);
    let claim = world.claim(&file.trees().reward_proof(&host.owner).unwrap());
    world.advance(15 * MINUTE - 1);
    world.refuses(claim.clone(), RewardsError::RootNotPayable);
    for _ in 0..23 {
        world.close_epoch(&[]);
    }
    world.clone().run(std::slice::from_ref(&claim));
    world.close_epoch(&[]);
    world.refuses(claim, RewardsError::RootNotPayable);
    assert_eq!(claim_latest(&mut world, host.owner), FIRST_GPU_POOL);
}

#[test]
fn a_path_proves_only_its_own_wallet_and_amount() {
    let (mut world, _, proof) = rewarded();
    let thief = world.wallet();
    for forged in [
        RewardProof { lifetime: proof.lifetime + 1, ..proof.clone() },
        RewardProof { wallet: thief, ..proof.clone() },
        RewardProof { path: vec![[0; 32]], ..proof },
    ] {
        let claim = world.claim(&forged);
        world.refuses(claim, RewardsError::InvalidPath);
    }
}

#[test]
fn neither_a_node_nor_an_attestation_passes_as_a_reward_leaf() {
    let mut world = World::launched();
    let (host, hour) = (world.host(&Machine::default()), world.end_hour());
    let mut root = world.epoch(hour, &[(host.device, World::PROVEN)]).root();
    let leaves = [1, 2, 3, 4].map(|byte| reward_leaf(sha256, &[byte; 32], 1));
    let tree = Tree::new(sha256, leaves.into());
    let (low, high) = (leaves[0].min(leaves[1]), leaves[0].max(leaves[1]));
    let node = tree.path(2)[1];
    // The nearest that a claim can come to a node: its children's bytes, or the node itself, as the wallet.
    let as_children = (Pubkey::from(low), u64::from_le_bytes(*high.first_chunk().unwrap()));
    let above = tree.path(0)[1..].to_vec();
    let forgeries = [
        (tree.root(), as_children, above.clone()),
        (tree.root(), (Pubkey::from(node), 1), above),
        (root.attestation_root, (host.device, hour.into()), Vec::new()),
    ];
    for (rewards_root, (wallet, lifetime), path) in forgeries {
        let mut world = world.clone();
        root.rewards_root = rewards_root;
        world.run(&[world.root_post(&world.quorum(), root)]);
        world.advance(15 * MINUTE);
        let claim = world.claim(&RewardProof { hour, wallet, lifetime, path });
        world.refuses(claim, RewardsError::InvalidPath);
    }
}

#[test]
fn a_dishonest_root_cannot_take_more_than_matured_roots_have_awarded() {
    let mut world = World::launched();
    let (wallet, hour) = (world.wallet(), world.end_hour());
    let mut root = world.epoch(hour, &[]).root();
    (root.rewards_root, root.amount) = (reward_leaf(sha256, wallet.as_array(), 101), 100);
    world.run(&[world.root_post(&world.quorum(), root)]);
    root.hour = world.end_hour();
    world.run(&[world.root_post(&world.quorum(), root)]);
    let claim = world.claim(&RewardProof { hour, wallet, lifetime: 101, path: Vec::new() });
    world.refuses(claim, RewardsError::ExceedsAwarded);
}

#[test]
fn rewards_can_go_to_a_cold_wallet_and_nobody_can_turn_them_back() {
    let (mut world, host, proof) = rewarded();
    let (owner, cold, to_hot_wallet) = (host.owner, world.key(), world.claim(&proof));
    world.refuses(world.payout_set(owner, world.emission_vault()), RewardsError::WrongDestination);
    world.refuses(world.payout_set(owner, world.account_of(&owner, &world.usdc)), StakingError::WrongMint);
    let destination = world.payout(cold, world.io_mint).destination;
    world.run(&[world.payout_set(owner, destination), world.claimant_open(world.roles.fee_payer, owner)]);
    world.refuses(to_hot_wallet, RewardsError::WrongDestination);
    world.run(&[world.reward_claim(&proof, destination)]);
    assert_eq!(world.io_balance(&cold), FIRST_GPU_POOL);
}

#[test]
fn rewards_wait_while_their_account_is_closed_or_has_changed_hands() {
    let (mut world, Host { owner, .. }, proof) = rewarded();
    let (claim, thief, mint) = (world.claim(&proof), world.key(), world.io_mint);
    world.close_account_of(owner, mint);
    world.refuses(claim.clone(), RewardsError::WrongDestination);
    let account = world.payout(owner, mint).destination;
    world.run(&[set_authority(
        &TOKEN_PROGRAM,
        &account,
        Some(&thief),
        AuthorityType::AccountOwner,
        &owner,
        &[],
    )
    .unwrap()]);
    world.refuses(claim, RewardsError::WrongDestination);

    let spare = world.spare_account(owner, mint);
    world.run(&[world.payout_set(owner, spare), world.reward_claim(&proof, spare)]);
    assert_eq!(world.tokens_in(&spare), FIRST_GPU_POOL);
}

#[test]
fn the_cap_per_unit_bounds_a_reward() {
    let mut world = World::launched();
    world.change_settings(|settings| settings.params.reward_cap_per_unit = io(3));
    let host = world.host(&Machine { processors: 2, ..Machine::default() });
    world.prove(&[host]);
    assert_eq!(claim_latest(&mut world, host.owner), io(3 * 10 * 2));
}
