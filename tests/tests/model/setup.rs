//! The people, and the network that each run starts from.

use std::path::Path;

use ionet_client::Pubkey;
use ionet_client::artifacts::PROGRAMS;
use ionet_tests::World;

#[derive(Clone)]
pub struct Cast {
    /// Each owns, stakes, rents, sponsors and is paid. One is a multisig.
    pub wallets: Vec<Pubkey>,
    pub workers: Vec<Pubkey>,
    /// The stranger who does what anyone may. Its token accounts always work.
    pub keeper: Pubkey,
    /// Whom dishonest roots award more than the schedule has released.
    pub thief: Pubkey,
    pub mints: [Pubkey; 3],
    pub holdings: Vec<Holding>,
}

/// A wallet's two accounts for one mint.
#[derive(Clone, Copy)]
pub struct Holding {
    pub wallet: Pubkey,
    pub mint: Pubkey,
    pub associated: Pubkey,
    pub spare: Pubkey,
}

pub fn unlaunched() -> (World, Cast) {
    let mut world = World::deployed().without_signature_checks();
    if let Some(folder) = std::env::var_os("IONET_PROGRAMS_DIR") {
        for program in &PROGRAMS {
            let file = Path::new(&folder).join(format!("ionet_{}.so", program.name));
            let bytecode = std::fs::read(&file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
            world.svm.add_program(program.id, &bytecode).expect("the bytecode loads");
        }
        world.set_upgrade_authority(Some(world.roles.authority));
    }
    world.create_network();

    let mints = [world.io_mint, world.usdc, world.token_2022];
    let mut wallets: Vec<Pubkey> = (0..5).map(|_| world.wallet()).collect();
    wallets.push(world.multisig());
    let mut holdings = Vec::new();
    for &wallet in &wallets {
        for mint in mints {
            let (associated, spare) = (world.account_of(&wallet, &mint), world.spare_account(wallet, mint));
            holdings.push(Holding { wallet, mint, associated, spare });
        }
    }
    let workers = (0..4).map(|_| world.key()).collect();
    let cast = Cast { wallets, workers, keeper: world.wallet(), thief: world.wallet(), mints, holdings };
    (world, cast)
}
