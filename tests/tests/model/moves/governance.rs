use ionet_client::economics::ONE_IO;
use ionet_client::economics::hours::{DAY, HOUR, MINUTE};
use ionet_client::market::state::{Fees, PaymentToken, TokenTerms};
use ionet_client::staking::state::{ClassTerms, Governance, HardwareClass, Params, Services, Settings};
use ionet_client::{Instruction, Pubkey};
use ionet_tests::World;

use super::Move::{self, Try};
use super::staking::CLASSES;
use crate::dice::Dice;
use crate::model::Model;
use crate::setup::Cast;

pub(super) const MOVES: &[(u32, Move)] = &[
    (1, Try(pause)),
    (30, Try(resume)),
    (2, Try(propose_settings)),
    (10, Try(apply_settings)),
    (1, Try(propose_class)),
    (10, Try(apply_class)),
    (1, Try(propose_token)),
    (10, Try(apply_token)),
    (1, Try(set_services)),
    (1, Try(hand_over)),
    (1, Try(repeat_genesis)),
];

/// Waits near their lower bounds, so that one run sees many of them end.
pub fn random_settings(dice: &Dice, world: &World, cast: &Cast) -> Settings {
    let cooldown = dice.roll(DAY..=3 * DAY);
    let params = Params {
        change_delay: dice.roll(DAY..=2 * DAY),
        stake_per_processor: dice.roll(150 * ONE_IO..=200 * ONE_IO),
        stake_cap_multiple: dice.roll(1..=10),
        share_cut_delay: dice.roll(DAY..=7 * DAY),
        cooldown,
        slash_max_bps: dice.roll(500..=2_000),
        slash_appeal: dice.roll(7 * DAY..=8 * DAY),
        slash_rest: cooldown + DAY,
        reward_cap_per_unit: dice.one_of(&[0, 0, 20 * ONE_IO]),
        root_maturity: dice.roll(5 * MINUTE..=15 * MINUTE),
        rented_proof_hours: dice.one_of(&[1, 24]),
        start_window: dice.roll(20 * MINUTE..=HOUR),
        checkpoint_gap: dice.roll(20 * MINUTE..=40 * MINUTE),
        checkpoint_grace: dice.roll(5 * MINUTE..=40 * MINUTE),
        silence_limit: dice.roll(40 * MINUTE..=2 * HOUR),
        forfeit_limit: dice.one_of(&[2 * MINUTE, 7 * DAY]),
        burn_bps: dice.one_of(&[5_000, 5_000, 3_333, 10_000]),
        desk_discount_bps: dice.roll(0..=500),
        ..Params::default()
    };
    let (count, threshold) = dice.one_of(&[(1, 1), (2, 2), (3, 2), (3, 3)]);
    let oracles = world.roles.oracles[3 - count..].into();
    Settings { params, treasury: dice.one_of(&cast.wallets), threshold, oracles, ..world.settings() }
}

pub fn random_fees(dice: &Dice, terms: TokenTerms) -> TokenTerms {
    let [payment_bps, reservation_bps, supplier_bps] =
        [(); 3].map(|()| dice.one_of(&[0, dice.roll(1..=1_000)]));
    TokenTerms { fees: Fees { payment_bps, reservation_bps, supplier_bps }, ..terms }
}

fn governance(model: &Model) -> &Governance {
    model.accounts.get(&model.world.governance())
}

fn authority(model: &Model) -> Pubkey {
    governance(model).authority
}

fn pause(model: &Model) -> Option<Instruction> {
    let signer = model.dice.one_of(&[authority(model), model.network().settings.guardian]);
    Some(model.world.network_pause(signer, true))
}

fn resume(model: &Model) -> Option<Instruction> {
    let signer = if model.dice.percent(80) { authority(model) } else { model.network().settings.guardian };
    model.network().paused.then(|| model.world.network_pause(signer, false))
}

fn propose_settings(model: &Model) -> Option<Instruction> {
    let settings = model.dice.percent(90).then(|| random_settings(&model.dice, &model.world, &model.cast));
    Some(model.world.settings_propose(authority(model), settings))
}

fn apply_settings(model: &Model) -> Option<Instruction> {
    model.pick(|governance: &Governance| governance.proposed.is_some() && model.now >= governance.due_at)?;
    Some(model.world.settings_apply(model.cast.keeper))
}

fn propose_class(model: &Model) -> Option<Instruction> {
    let name = model.dice.one_of(&CLASSES);
    let terms = ClassTerms { multiplier: model.dice.roll(100..=1_100), ..model.world.class_terms(name) };
    Some(model.world.class_propose(authority(model), model.wallet(), name, Some(terms)))
}

fn apply_class(model: &Model) -> Option<Instruction> {
    let class = model.pick(|class: &HardwareClass| class.proposed.is_some() && model.now >= class.due_at)?;
    Some(model.world.class_apply(&class.name))
}

fn propose_token(model: &Model) -> Option<Instruction> {
    let (dice, token) = (&model.dice, model.pick(|_: &PaymentToken| true)?);
    let terms = TokenTerms { enabled: dice.percent(90), ..random_fees(dice, token.terms) };
    Some(model.world.token_propose(
        authority(model),
        model.wallet(),
        token.mint,
        token.token_program,
        Some(terms),
    ))
}

fn apply_token(model: &Model) -> Option<Instruction> {
    let token = model.pick(|token: &PaymentToken| token.proposed.is_some() && model.now >= token.due_at)?;
    Some(model.world.token_apply(&token.mint))
}

fn set_services(model: &Model) -> Option<Instruction> {
    let api_url = format!("http://127.0.0.1:{}", model.dice.roll(1..=u16::MAX));
    Some(model.world.services_set(authority(model), Services { api_url, ..Services::default() }))
}

fn hand_over(model: &Model) -> Option<Instruction> {
    Some(match governance(model).successor {
        Some(successor) => model.world.authority_accept(successor),
        None => model.world.authority_offer(authority(model), Some(model.wallet())),
    })
}

fn repeat_genesis(model: &Model) -> Option<Instruction> {
    let (world, upgrader) = (&model.world, model.world.roles.authority);
    Some(match model.dice.roll(0..3) {
        0 => world.network_create(upgrader, upgrader, world.settings()),
        1 => world.distributor_create(upgrader, upgrader),
        _ => world.network_launch(authority(model)),
    })
}
