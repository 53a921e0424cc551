//! One network, and the checks that every transaction passes through.

use anchor_lang::solana_program::instruction::error::InstructionError;
use anchor_spl::token_interface::TokenAccount;
use ionet_client::instructions::Payout;
use ionet_client::market::state::PaymentToken;
use ionet_client::staking::error::StakingError;
use ionet_client::staking::state::Network;
use ionet_client::{Instruction, Keyed, Pubkey};
use ionet_tests::{Failure, World};
use solana_transaction_error::TransactionError;

use crate::accounts::Accounts;
use crate::call::{Call, definition};
use crate::dice::Dice;
use crate::ledger::Ledger;
use crate::setup::Cast;
use crate::tally::Tally;
use crate::{invariants, moves};

pub struct Model {
    pub world: World,
    pub cast: Cast,
    pub accounts: Accounts,
    pub ledger: Ledger,
    pub dice: Dice,
    pub tally: Tally,
    pub now: i64,
    network: Pubkey,
    seed: u64,
    step: u64,
    doing: &'static str,
}

/// What the sender knows of an instruction's fate.
#[derive(Clone, Copy, PartialEq)]
pub enum Expect {
    Success,
    SuccessOrNamedError,
    /// With a wrong account, the runtime or a token program may be the one to refuse.
    AnythingButAbort,
}

impl Model {
    pub fn launch(mut world: World, cast: Cast, seed: u64) -> Self {
        let (dice, authority) = (Dice::new(seed), world.roles.authority);
        let settings = moves::random_settings(&dice, &world, &cast);
        world.run(&[world.settings_propose(authority, Some(settings)), world.settings_apply(authority)]);
        for mint in cast.mints {
            let terms = moves::random_fees(&dice, world.token_terms(&mint));
            world.run(&world.genesis_token(authority, mint, world.token_program(&mint), terms));
        }
        world.run(&[world.network_launch(authority)]);

        let mut accounts = Accounts::default();
        for &address in world.svm.accounts_db().inner.keys() {
            // Bytecode is large and never changes, and the fee payer changes even when a transaction fails.
            let small = world.svm.get_account(&address).is_some_and(|account| account.data.len() < 8_192);
            if small && address != world.roles.fee_payer {
                accounts.refresh(&world, address);
            }
        }
        let (ledger, now, network) = (Ledger::new(&world), world.now(), world.network());
        Self {
            world,
            cast,
            accounts,
            ledger,
            dice,
            tally: Tally::default(),
            now,
            network,
            seed,
            step: 0,
            doing: "",
        }
    }

    /// Sends one instruction, checks all that came of it, and says whether it succeeded.
    pub fn send(&mut self, instruction: Instruction, expect: Expect) -> bool {
        let definition = definition(&instruction);
        self.begin(definition.map_or("token account", |definition| &definition.name));
        let named = instruction.accounts.iter().map(|meta| meta.pubkey);
        let (before, network) = (self.accounts.subset(named), self.network().clone());
        let outcome = self.world.send(std::slice::from_ref(&instruction));
        let written = instruction.accounts.iter().filter(|meta| meta.is_writable).map(|meta| meta.pubkey);
        let changed: Vec<Pubkey> =
            written.filter(|address| self.accounts.refresh(&self.world, *address)).collect();

        let receipt = match outcome {
            Ok(receipt) => receipt,
            Err(failure) => {
                assert!(changed.is_empty(), "a failed transaction changed {changed:?}");
                assert!(is_acceptable(&failure, expect), "{}\n{}", failure.error, failure.logs.join("\n"));
                self.tally.refused(self.doing);
                return false;
            }
        };
        match definition {
            Some(definition) => {
                let (now, network, after) = (self.now, &network, &self.accounts);
                let call =
                    Call { definition, instruction: &instruction, now, network, before: &before, after };
                self.ledger.judge(&call, &mut self.tally);
                invariants::require_announced(&call, &changed, &receipt.events);
            }
            None => self.ledger.note_gifts(&before, &self.accounts),
        }
        invariants::require_all(&self.accounts, &self.ledger);
        if !changed.is_empty() {
            self.tally.saw(self.doing);
        }
        true
    }

    pub fn advance(&mut self, seconds: u32) {
        self.begin("clock");
        self.world.advance(seconds);
        self.now = self.world.now();
        self.ledger.prices.refresh();
    }

    pub fn begin(&mut self, operation: &'static str) {
        (self.step, self.doing) = (self.step + 1, operation);
        self.tally.operations += 1;
    }

    pub fn network(&self) -> &Network {
        self.accounts.get(&self.network)
    }

    pub fn token(&self, mint: &Pubkey) -> &PaymentToken {
        self.accounts.get(&self.world.token(mint))
    }

    pub fn wallet(&self) -> Pubkey {
        self.dice.one_of(&self.cast.wallets)
    }

    pub fn list<T: Clone + 'static>(&self) -> Vec<Keyed<T>> {
        self.accounts
            .all::<T>()
            .map(|(address, account)| Keyed { address, account: account.clone() })
            .collect()
    }

    /// An account that `suits`, or now and then any of its type, which tries each rule from the wrong side.
    pub fn pick<T: Clone + 'static>(&self, suits: impl Fn(&T) -> bool) -> Option<Keyed<T>> {
        let careless = self.dice.percent(4);
        let (address, account) =
            self.dice.any(self.accounts.all::<T>().filter(|(_, account)| careless || suits(account)))?;
        Some(Keyed { address, account: account.clone() })
    }

    /// The payee's associated account, or their spare one if that is frozen.
    pub fn payout(&self, payee: Pubkey, mint: Pubkey) -> Payout {
        let usual = Payout::to(&payee, &mint, &self.token(&mint).token_program);
        let frozen =
            self.accounts.find::<TokenAccount>(&usual.associated).is_some_and(|account| account.is_frozen());
        let holding =
            self.cast.holdings.iter().find(|holding| frozen && holding.associated == usual.associated);
        holding.map_or(usual, |holding| Payout { destination: holding.spare, ..usual })
    }
}

fn is_acceptable(failure: &Failure, expect: Expect) -> bool {
    use InstructionError::*;
    match (&failure.error, expect) {
        (_, Expect::Success) => false,
        (TransactionError::InstructionError(_, Custom(code)), _) => {
            *code != u32::from(StakingError::Overflow)
        }
        (TransactionError::InstructionError(_, error), Expect::AnythingButAbort) => {
            matches!(
                error,
                InvalidAccountData | IncorrectProgramId | MissingRequiredSignature | InvalidArgument
            )
        }
        _ => false,
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "failed at step {} ({}); replay with IONET_MODEL_SEED={} IONET_MODEL_OPERATIONS=1",
                self.step, self.doing, self.seed
            );
        }
    }
}
