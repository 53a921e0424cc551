//! The compiler's route to bytecode is young, so the VM's arithmetic is compared with the host's.

use anchor_lang::{AnchorDeserialize, InstructionData, ToAccountMetas};
use ionet_client::Instruction;
use ionet_probe::operations::{OPERATIONS, evaluate};
use ionet_tests::World;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const ROUNDS: usize = 600;

/// A number of at most `bits` bits, more often than not at an edge.
fn edgy(rng: &mut ChaCha8Rng, bits: u32) -> u128 {
    let most = u128::MAX >> (128 - bits);
    let near =
        |rng: &mut ChaCha8Rng, centre: u128| centre.wrapping_add_signed(rng.random_range(-1..=1)) & most;
    let (shift, width) = (rng.random_range(0..bits), [8, 16, 32, 64, 96][rng.random_range(0..5)]);
    match rng.random_range(0..8) {
        0 => rng.random_range(0..3),
        1 => most - rng.random_range(0..2),
        2 => near(rng, 1 << shift),
        3 => near(rng, 1 << width),
        4 => near(rng, 10u128.pow(shift * 3 / 10)),
        _ => (rng.random::<u128>() & most) >> shift,
    }
}

#[test]
fn the_vm_computes_what_the_host_does() {
    let mut world = World::deployed().without_signature_checks();
    let accounts = ionet_probe::accounts::Anything { payer: world.roles.fee_payer }.to_account_metas(None);
    for operation in 0..OPERATIONS {
        let (mut rng, mut computed) = (ChaCha8Rng::seed_from_u64(operation.into()), 0);
        for round in 0..ROUNDS {
            // Wide inputs mostly overflow, which would compare nothing.
            let inputs = std::array::from_fn(|_| edgy(&mut rng, [24, 40, 64, 128][round % 4]));
            let data = ionet_probe::instruction::Evaluate { operation, inputs }.data();
            let receipt =
                world.run(&[Instruction { program_id: ionet_probe::ID, accounts: accounts.clone(), data }]);
            let in_vm = Option::<Vec<u128>>::try_from_slice(&receipt.return_data).unwrap();
            assert_eq!(in_vm, evaluate(operation, inputs).ok(), "operation {operation} on {inputs:?}");
            computed += usize::from(in_vm.is_some());
        }
        assert!(computed >= ROUNDS / 4, "operation {operation} gave only {computed} results");
    }
}
