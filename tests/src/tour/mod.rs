//! One valid call of every instruction, with its largest arguments and a separate key for each signer.
//!
//! The benchmark measures these calls, and the account tests spoil them.

mod governance;
mod market;
mod rewards;
mod staking;

use ionet_client::Instruction;

use crate::{Receipt, World, idl};

pub struct Stop {
    pub entry: &'static idl::Entry,
    /// The chain on which the instruction succeeded.
    pub before: World,
    pub instruction: Instruction,
    pub receipt: Receipt,
}

/// Some instructions come more than once. The first rental is paid in USDC.
pub fn stops() -> Vec<Stop> {
    let mut tour = Tour::default();
    tour.genesis();
    tour.governance();
    tour.staking();
    tour.rewards();
    let world = World::launched();
    for mint in [world.usdc, world.io_mint, world.token_2022] {
        tour.market(mint);
    }
    tour.desk();
    tour.stops
}

#[derive(Default)]
struct Tour {
    stops: Vec<Stop>,
}

impl Tour {
    #[track_caller]
    fn visit(&mut self, instruction: Instruction, world: &mut World) {
        let before = world.clone();
        let receipt = world.run(std::slice::from_ref(&instruction));
        self.stops.push(Stop { entry: idl::describe(&instruction), before, instruction, receipt });
    }
}

fn longest_name() -> String {
    "n".repeat(ionet_client::staking::state::MAX_NAME_BYTES)
}
