use ionet_client::economics::IO_DECIMALS;
use ionet_client::instructions::TOKEN_PROGRAM;
use ionet_client::staking::state::{MAX_ORACLES, Services, Settings};
use ionet_client::{Pubkey, genesis};

use super::{Tour, longest_name};
use crate::World;

impl Tour {
    pub(super) fn genesis(&mut self) {
        let world = &mut World::deployed();
        let (authority, payer) = (world.roles.authority, world.key());
        world.give_sol(payer);
        let rent = world.svm.minimum_balance_for_rent_exemption(genesis::MINT_BYTES);
        world.run(&genesis::create_mint(&authority, &world.io_mint, IO_DECIMALS, rent));
        let settings = largest_settings(world);
        self.visit(world.network_create(authority, payer, settings), world);
        self.visit(world.distributor_create(authority, payer), world);
        self.visit(world.network_launch(authority), world);
    }

    pub(super) fn governance(&mut self) {
        let world = &mut World::launched();
        let (authority, payer, mint) = (world.roles.authority, world.wallet(), world.key());
        let url = format!("https://{}", "u".repeat(120));
        let services = Services { oracle_urls: vec![url.clone(); 4], api_url: url.clone(), gateway_url: url };
        self.visit(world.services_set(authority, services), world);

        let (settings, class) = (largest_settings(world), longest_name());
        world.create_mint(mint, TOKEN_PROGRAM, 6);
        let terms = Some(world.token_terms(&mint));
        self.visit(world.settings_propose(authority, Some(settings)), world);
        self.visit(world.class_propose(authority, payer, &class, Some(world.class_terms("h100"))), world);
        self.visit(world.token_propose(authority, payer, mint, TOKEN_PROGRAM, terms), world);
        world.advance(world.settings().params.change_delay);
        self.visit(world.settings_apply(payer), world);
        self.visit(world.class_apply(&class), world);
        self.visit(world.token_apply(&mint), world);

        self.visit(world.network_pause(authority, true), world);
        self.visit(world.authority_offer(authority, Some(payer)), world);
        self.visit(world.authority_accept(payer), world);
    }
}

fn largest_settings(world: &mut World) -> Settings {
    let oracles = (0..MAX_ORACLES).map(|_| world.key()).collect();
    Settings { oracles, threshold: MAX_ORACLES as u8, ..world.settings() }
}

/// Makes the quorum as large as it can be, and returns it.
pub(super) fn seat_largest_quorum(world: &mut World) -> Vec<Pubkey> {
    let largest = largest_settings(world);
    world.change_settings(|settings| *settings = largest);
    world.read_network().settings.oracles
}
