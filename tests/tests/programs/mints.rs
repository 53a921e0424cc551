use anchor_spl::token_2022::spl_token_2022::extension::{self as ext, ExtensionType};
use anchor_spl::token_2022::spl_token_2022::instruction as token;
use anchor_spl::token_2022::spl_token_2022::state::{AccountState, Mint};
use ionet_client::Instruction;
use ionet_client::instructions::Payout;
use ionet_tests::TOKEN_2022_PROGRAM;

use crate::common::*;

/// Creates a Token-2022 mint with one extension, and returns the instruction that proposes it.
fn proposal(world: &mut World, mint: Pubkey, extension: ExtensionType) -> Instruction {
    let (program, authority) = (&TOKEN_2022_PROGRAM, world.roles.authority);
    let initialize = match extension {
        ExtensionType::TransferFeeConfig => ext::transfer_fee::instruction::initialize_transfer_fee_config(
            program,
            &mint,
            Some(&authority),
            None,
            0,
            0,
        ),
        ExtensionType::TransferHook => {
            ext::transfer_hook::instruction::initialize(program, &mint, Some(authority), None)
        }
        ExtensionType::PermanentDelegate => token::initialize_permanent_delegate(program, &mint, &authority),
        ExtensionType::NonTransferable => token::initialize_non_transferable_mint(program, &mint),
        ExtensionType::MintCloseAuthority => {
            token::initialize_mint_close_authority(program, &mint, Some(&authority))
        }
        ExtensionType::DefaultAccountState => {
            ext::default_account_state::instruction::initialize_default_account_state(
                program,
                &mint,
                &AccountState::Frozen,
            )
        }
        ExtensionType::InterestBearingConfig => {
            ext::interest_bearing_mint::instruction::initialize(program, &mint, None, 1)
        }
        ExtensionType::ScaledUiAmount => {
            ext::scaled_ui_amount::instruction::initialize(program, &mint, None, 2.0)
        }
        ExtensionType::Pausable => ext::pausable::instruction::initialize(program, &mint, &authority),
        ExtensionType::ConfidentialTransferMint => {
            ext::confidential_transfer::instruction::initialize_mint(program, &mint, None, true, None)
        }
        _ => ext::metadata_pointer::instruction::initialize(program, &mint, Some(authority), None),
    };
    let bytes = ExtensionType::try_calculate_account_len::<Mint>(&[extension]).unwrap();
    let finish = token::initialize_mint2(program, &mint, &authority, Some(&authority), 6);
    world.run(&[world.allocate(mint, bytes, *program), initialize.unwrap(), finish.unwrap()]);
    world.token_propose(authority, authority, mint, *program, Some(world.token_terms(&mint)))
}

#[test]
fn extensions_that_could_change_take_or_trap_escrow_are_refused() {
    let mut world = World::launched();
    for extension in [
        ExtensionType::TransferFeeConfig,
        ExtensionType::TransferHook,
        ExtensionType::PermanentDelegate,
        ExtensionType::NonTransferable,
        ExtensionType::MintCloseAuthority,
        ExtensionType::DefaultAccountState,
        ExtensionType::InterestBearingConfig,
        ExtensionType::ScaledUiAmount,
        ExtensionType::Pausable,
        ExtensionType::ConfidentialTransferMint,
    ] {
        let mint = world.key();
        let proposal = proposal(&mut world, mint, extension);
        world.refuses(proposal, MarketError::UnsupportedMint);
    }
}

#[test]
fn a_mint_with_only_metadata_pays_for_a_rental() {
    let mut world = World::launched();
    let (mint, renter) = (world.key(), world.wallet());
    let proposal = proposal(&mut world, mint, ExtensionType::MetadataPointer);
    world.run(&[proposal]);
    world.set_price(mint, 50_000_000);
    world.advance(2 * DAY);
    world.run(&[world.token_apply(&mint)]);
    world.give(renter, mint, cents(1_000));
    let [host] = proven(&mut world, &Machine::default());
    let deal = Deal::of(&mut world, host, &Wish::new(renter, mint, 1));
    deal.serve(&mut world, HOUR);
    deal.wind_up(&mut world);
    let wallets = [renter, host.owner, world.roles.treasury];
    assert_eq!(wallets.map(|wallet| world.balance(&wallet, &mint)), [592, 400, 4].map(cents));
}

#[test]
fn a_payee_who_demands_memos_is_paid_to_another_account() {
    let mut world = World::launched();
    let (mint, program) = (world.token_2022, &TOKEN_2022_PROGRAM);
    let deal = Deal::start(&mut world, &Machine::default(), mint, 1);
    deal.serve(&mut world, HOUR);
    world.settle(&deal.lease);
    let (owner, usual) = (deal.host.owner, world.payout(deal.host.owner, mint));
    world.run(&[
        token::reallocate(program, &usual.associated, &owner, &owner, &[], &[ExtensionType::MemoTransfer])
            .unwrap(),
        ext::memo_transfer::instruction::enable_required_transfer_memos(
            program,
            &usual.associated,
            &owner,
            &[],
        )
        .unwrap(),
    ]);
    let (lease, listed) = (world.read_lease(&deal.lease), world.read_token(&mint));
    world.refuses(world.lease_pay(&lease, &listed, usual), StakingError::WrongPayee);
    let spare = Payout { destination: world.spare_account(owner, mint), ..usual };
    world.run(&[world.lease_pay(&lease, &listed, spare)]);
    assert_eq!(world.tokens_in(&spare.destination), 2_000_000_000);
}
