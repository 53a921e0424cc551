//! Mints and token accounts, under either token program.

pub use anchor_spl::token_2022::ID as TOKEN_2022_PROGRAM;
use anchor_spl::token_2022::spl_token_2022::instruction as token;
use anchor_spl::token_interface::{Mint, TokenAccount};
use ionet_client::economics::ONE_IO;
use ionet_client::instructions::{Payout, create_associated_account};
use ionet_client::{Instruction, Pubkey, associated_token_account, genesis};
use solana_system_interface::instruction::create_account;

use crate::{ONE_USDC, World};

const VALID: &str = "the token program's id is right";
const ACCOUNT_BYTES: usize = 165;

impl World {
    /// What [`World::wallet`] gives of $IO, of USDC and of the Token-2022 mint.
    pub const WALLET_IO: u64 = 1_000_000 * ONE_IO;
    pub const WALLET_USDC: u64 = 10_000_000 * ONE_USDC;
    pub const WALLET_TOKEN_2022: u64 = 10_000_000 * 1_000_000_000;

    pub(crate) fn endow(&mut self, wallet: Pubkey) {
        self.give_sol(wallet);
        self.give(wallet, self.io_mint, Self::WALLET_IO);
        self.give(wallet, self.usdc, Self::WALLET_USDC);
        self.give(wallet, self.token_2022, Self::WALLET_TOKEN_2022);
    }

    /// Creates a mint that the authority can mint and freeze.
    pub fn create_mint(&mut self, mint: Pubkey, program: Pubkey, decimals: u8) {
        let authority = &self.roles.authority;
        let initialize = token::initialize_mint2(&program, &mint, authority, Some(authority), decimals);
        self.run(&[self.allocate(mint, genesis::MINT_BYTES, program), initialize.expect(VALID)]);
    }

    /// The instruction that creates an empty account for `owner`, a program.
    pub fn allocate(&self, address: Pubkey, bytes: usize, owner: Pubkey) -> Instruction {
        let rent = self.svm.minimum_balance_for_rent_exemption(bytes);
        create_account(&self.roles.fee_payer, &address, rent, bytes as u64, &owner)
    }

    pub fn token_program(&self, mint: &Pubkey) -> Pubkey {
        self.svm.get_account(mint).expect("the mint exists").owner
    }

    /// A wallet's associated token account.
    pub fn account_of(&self, wallet: &Pubkey, mint: &Pubkey) -> Pubkey {
        associated_token_account(wallet, mint, &self.token_program(mint))
    }

    /// Where to pay a wallet. It creates the associated token account if there is none.
    pub fn payout(&mut self, wallet: Pubkey, mint: Pubkey) -> Payout {
        let program = self.token_program(&mint);
        let payout = Payout::to(&wallet, &mint, &program);
        if !self.exists(&payout.associated) {
            self.run(&[create_associated_account(&self.roles.fee_payer, &wallet, &mint, &program)]);
        }
        payout
    }

    /// A new token account of the wallet's that is not its associated one.
    pub fn spare_account(&mut self, wallet: Pubkey, mint: Pubkey) -> Pubkey {
        let (account, program) = (self.key(), self.token_program(&mint));
        let initialize = token::initialize_account3(&program, &account, &mint, &wallet).expect(VALID);
        self.run(&[self.allocate(account, ACCOUNT_BYTES, program), initialize]);
        account
    }

    pub fn give(&mut self, wallet: Pubkey, mint: Pubkey, amount: u64) {
        let account = self.payout(wallet, mint).destination;
        self.donate(account, mint, amount);
    }

    /// Adds tokens to any token account: $IO from the genesis allocation, and others newly minted.
    pub fn donate(&mut self, account: Pubkey, mint: Pubkey, amount: u64) {
        let authority = self.roles.authority;
        let instruction = if mint == self.io_mint {
            genesis::transfer(&authority, &self.io_account(&authority), &account, amount)
        } else {
            token::mint_to(&self.token_program(&mint), &mint, &account, &authority, &[], amount).expect(VALID)
        };
        self.run(&[instruction]);
    }

    pub fn set_frozen(&mut self, account: Pubkey, mint: Pubkey, frozen: bool) {
        let build = if frozen { token::freeze_account } else { token::thaw_account };
        self.run(&[
            build(&self.token_program(&mint), &account, &mint, &self.roles.authority, &[]).expect(VALID)
        ]);
    }

    /// Closes a wallet's associated token account, after moving its tokens to the authority.
    pub fn close_account_of(&mut self, wallet: Pubkey, mint: Pubkey) {
        let (program, account) = (self.token_program(&mint), self.account_of(&wallet, &mint));
        let (to, amount) = (self.payout(self.roles.authority, mint).destination, self.tokens_in(&account));
        let decimals = self.read::<Mint>(&mint).decimals;
        self.run(&[
            token::transfer_checked(&program, &account, &mint, &to, &wallet, &[], amount, decimals)
                .expect(VALID),
            token::close_account(&program, &account, &self.roles.fee_payer, &wallet, &[]).expect(VALID),
        ]);
    }

    /// A token account's balance, or 0 if it does not exist.
    pub fn tokens_in(&self, account: &Pubkey) -> u64 {
        self.find::<TokenAccount>(account).map_or(0, |account| account.amount)
    }

    /// What a wallet's associated token account holds.
    pub fn balance(&self, wallet: &Pubkey, mint: &Pubkey) -> u64 {
        self.tokens_in(&self.account_of(wallet, mint))
    }

    pub fn io_balance(&self, wallet: &Pubkey) -> u64 {
        self.tokens_in(&self.io_account(wallet))
    }

    pub fn supply(&self, mint: &Pubkey) -> u64 {
        self.read::<Mint>(mint).supply
    }
}
