//! Deploying the programs and starting a network.

use std::sync::{LazyLock, Mutex};

use ionet_client::artifacts::PROGRAMS;
use ionet_client::economics::fees::DEFAULT_PAYMENT_FEE;
use ionet_client::instructions::TOKEN_PROGRAM;
use ionet_client::market::state::TokenTerms;
use ionet_client::staking::state::{ClassTerms, Params, Settings};
use ionet_client::{Deployment, ProgramIds, Pubkey, genesis, hardware};
use litesvm::LiteSVM;
use solana_loader_v3_interface::get_program_data_address;
use solana_loader_v3_interface::state::UpgradeableLoaderState;

use crate::world::Keyring;
use crate::{TOKEN_2022_PROGRAM, World};

pub const ONE_USDC: u64 = 1_000_000;
const DOLLAR: i64 = 100_000_000;
/// Two dollars, in hundred-millionths.
pub const IO_PRICE: i64 = 2 * DOLLAR;

const LAUNCH_TIME: i64 = 1_800_000_000;
const PROBE: &[u8] = include_bytes!("../probe/ionet_probe.so");

/// The network's keys, all distinct.
#[derive(Clone, Copy, Debug)]
pub struct Roles {
    /// Pays every transaction's fee, and nothing else unless an instruction names it.
    pub fee_payer: Pubkey,
    /// Upgrades, governs, holds the genesis allocation, and issues the other two tokens.
    pub authority: Pubkey,
    pub guardian: Pubkey,
    pub arbiter: Pubkey,
    pub treasury: Pubkey,
    /// Any two are a quorum.
    pub oracles: [Pubkey; 3],
}

impl World {
    /// A network in the first second of hour 1, with the default parameters, the built-in
    /// hardware classes and three tokens.
    pub fn launched() -> Self {
        // Loading the bytecode takes far longer than most tests, so they share one load.
        static LAUNCHED: LazyLock<Mutex<World>> = LazyLock::new(|| {
            let mut world = World::deployed();
            world.create_network();
            world.run(&[world.network_launch(world.roles.authority)]);
            Mutex::new(world)
        });
        LAUNCHED.lock().expect("a clone does not panic").clone()
    }

    /// The programs alone, with no mint and no network.
    pub fn deployed() -> Self {
        static DEPLOYED: LazyLock<Mutex<World>> = LazyLock::new(|| Mutex::new(World::deploy(LiteSVM::new())));
        DEPLOYED.lock().expect("a clone does not panic").clone()
    }

    /// As [`World::deployed`], on a VM of the caller's making.
    pub fn deploy(svm: LiteSVM) -> Self {
        let mut keyring = Keyring::default();
        let [fee_payer, authority, guardian, arbiter, treasury, io_mint, usdc, token_2022] =
            std::array::from_fn(|_| keyring.add());
        let oracles = std::array::from_fn(|_| keyring.add());
        let mut world = Self {
            // With no history, the same transaction can be sent twice.
            svm: svm.with_transaction_history(0),
            deployment: Deployment { programs: ProgramIds::default(), io_mint },
            roles: Roles { fee_payer, authority, guardian, arbiter, treasury, oracles },
            usdc,
            token_2022,
            last_epoch: None,
            transactions: 0,
            keyring,
            prices: [(io_mint, IO_PRICE), (usdc, DOLLAR), (token_2022, DOLLAR)].into(),
        };
        for program in &PROGRAMS {
            world.svm.add_program(program.id, program.bytecode).expect("the bytecode loads");
        }
        world.svm.add_program(ionet_probe::ID, PROBE).expect("the probe loads");
        world.set_upgrade_authority(Some(authority));
        world.give_sol(fee_payer);
        world.give_sol(authority);
        world.warp_to(LAUNCH_TIME);
        world
    }

    pub fn set_upgrade_authority(&mut self, upgrade_authority_address: Option<Pubkey>) {
        let header = UpgradeableLoaderState::ProgramData { slot: 0, upgrade_authority_address };
        for program in &PROGRAMS {
            let address = get_program_data_address(&program.id);
            let mut account = self.svm.get_account(&address).expect("the program is deployed");
            bincode::serialize_into(&mut account.data[..], &header).expect("the header has room");
            self.write(address, account);
        }
    }

    /// Everything that comes before `network_launch`.
    pub fn create_network(&mut self) {
        let (authority, io_mint, usdc, token_2022) =
            (self.roles.authority, self.io_mint, self.usdc, self.token_2022);
        let mint_rent = self.svm.minimum_balance_for_rent_exemption(genesis::MINT_BYTES);
        self.run(&self.genesis_accounts(authority, mint_rent, self.settings()));
        self.run(&self.genesis_supply(authority));
        for hardware in hardware::CLASSES.iter() {
            self.run(&self.genesis_class(authority, &hardware.class, hardware.terms));
        }
        self.create_mint(usdc, TOKEN_PROGRAM, 6);
        self.create_mint(token_2022, TOKEN_2022_PROGRAM, 9);
        for mint in [io_mint, usdc, token_2022] {
            self.run(&self.genesis_token(
                authority,
                mint,
                self.token_program(&mint),
                self.token_terms(&mint),
            ));
        }
    }

    /// The settings that the network starts with.
    pub fn settings(&self) -> Settings {
        let Roles { guardian, arbiter, treasury, oracles, .. } = self.roles;
        Settings {
            params: Params::default(),
            arbiter,
            guardian,
            treasury,
            threshold: 2,
            oracles: oracles.into(),
        }
    }

    pub fn quorum(&self) -> [Pubkey; 2] {
        [self.roles.oracles[0], self.roles.oracles[1]]
    }

    /// The terms that a token starts with.
    pub fn token_terms(&self, mint: &Pubkey) -> TokenTerms {
        let (symbol, fee) = if *mint == self.io_mint { ("IO", 0) } else { ("USD", DEFAULT_PAYMENT_FEE.0) };
        genesis::token_terms(symbol, self.price_account(mint), mint.to_bytes(), fee)
    }

    /// The terms that a built-in class starts with.
    pub fn class_terms(&self, name: &str) -> ClassTerms {
        hardware::CLASSES.iter().find(|hardware| hardware.class == name).expect("the class is built in").terms
    }

    /// Proposes a change, waits out the delay and applies it.
    pub fn change_settings(&mut self, change: impl FnOnce(&mut Settings)) {
        let (authority, mut settings) = (self.roles.authority, self.read_network().settings);
        let delay = settings.params.change_delay;
        change(&mut settings);
        self.run(&[self.settings_propose(authority, Some(settings))]);
        self.advance(delay);
        self.run(&[self.settings_apply(authority)]);
    }

    /// As [`World::change_settings`], for a listed token.
    pub fn change_token(&mut self, mint: Pubkey, change: impl FnOnce(&mut TokenTerms)) {
        let (authority, mut token) = (self.roles.authority, self.read_token(&mint));
        change(&mut token.terms);
        self.run(&[self.token_propose(authority, authority, mint, token.token_program, Some(token.terms))]);
        self.advance(self.read_network().params().change_delay);
        self.run(&[self.token_apply(&mint)]);
    }
}
