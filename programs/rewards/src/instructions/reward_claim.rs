use anchor_lang::prelude::*;
use anchor_spl::token::{self, Token, Transfer};
use ionet_economics::Checked;
use ionet_economics::merkle::{Hash, reward_leaf};
use ionet_staking::emit::emit_cheaply;
use ionet_staking::error::OrOverflow;
use ionet_staking::state::{Stamp, now};

use crate::error::RewardsError;
use crate::events::RewardClaimed;
use crate::seeds;
use crate::state::{Claimant, Distributor, require_path};

/// Where a token account holds its owner. Reading that alone is cheaper than unpacking it.
const TOKEN_ACCOUNT_OWNER: core::ops::Range<usize> = 32..64;

#[event_cpi]
#[derive(Accounts)]
pub struct RewardClaim<'info> {
    #[account(mut, has_one = vault @ RewardsError::WrongVault)]
    pub distributor: AccountLoader<'info, Distributor>,
    #[account(mut, has_one = destination @ RewardsError::WrongDestination)]
    pub claimant: Account<'info, Claimant>,
    /// CHECK: the distributor names it.
    #[account(mut)]
    pub vault: UncheckedAccount<'info>,
    /// CHECK: the claimant names it, and the token program checks its mint.
    #[account(mut)]
    pub destination: UncheckedAccount<'info>,
    pub token_program: Program<'info, Token>,
}

impl RewardClaim<'_> {
    pub fn handle(ctx: Context<Self>, hour: u32, lifetime: u64, path: &[Hash]) -> Result<()> {
        let (claimant, now) = (&mut ctx.accounts.claimant, now()?);
        let mut distributor = ctx.accounts.distributor.load_mut()?;
        let root =
            distributor.matured(now).find(|root| root.hour == hour).ok_or(RewardsError::RootNotPayable)?;
        require_path(
            &root.rewards_root,
            reward_leaf(crate::sha256, claimant.wallet.as_array(), lifetime),
            path,
        )?;
        let amount = lifetime.saturating_sub(claimant.claimed);
        if amount == 0 {
            return Ok(());
        }

        let owner =
            ctx.accounts.destination.try_borrow_data()?.get(TOKEN_ACCOUNT_OWNER).map(Pubkey::try_from);
        require!(matches!(owner, Some(Ok(owner)) if owner == claimant.payee), RewardsError::WrongDestination);
        // Whatever a dishonest root says, it cannot reach tokens that the schedule has not released.
        let awarded = distributor.matured(now).next().map_or(0, |newest| newest.awarded);
        distributor.claimed = distributor.claimed.plus(amount).or_overflow()?;
        require!(distributor.claimed <= awarded, RewardsError::ExceedsAwarded);
        claimant.claimed = lifetime;

        let vault = ctx.accounts.vault.to_account_info();
        let accounts = Transfer {
            from: vault.clone(),
            to: ctx.accounts.destination.to_account_info(),
            authority: vault,
        };
        let seeds = [seeds::VAULT, &[distributor.vault_bump]];
        token::transfer(CpiContext::new_with_signer(token::ID, accounts, &[&seeds]), amount)?;
        let stamp = Stamp::next(claimant.key(), &mut claimant.sequence, now);
        let event = RewardClaimed { stamp, wallet: claimant.wallet, amount, claimed: lifetime };
        emit_cheaply(&event, crate::ID, &ctx.accounts.event_authority, crate::EVENT_AUTHORITY_AND_BUMP.1)
    }
}
