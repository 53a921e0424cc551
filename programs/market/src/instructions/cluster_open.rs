use anchor_lang::prelude::*;
use anchor_spl::token_interface::{Mint, TokenAccount, TokenInterface};
use ionet_economics::hours::after;
use ionet_staking::error::OrOverflow;
use ionet_staking::state::{ACCOUNT_VERSION, Network, Stamp, now};

use crate::error::MarketError;
use crate::events::ClusterOpened;
use crate::state::*;
use crate::{seeds, transfer};

#[derive(AnchorSerialize, AnchorDeserialize, Clone, Copy, Debug)]
pub struct ClusterOpenArgs {
    /// Part of the address, so that sending a booking twice opens one cluster.
    pub nonce: u64,
    pub hours: u32,
    /// The most that the payer agrees to deposit, in base units.
    pub max_deposit: u64,
    pub order: Order,
    pub delegate: Option<Pubkey>,
}

#[event_cpi]
#[derive(Accounts)]
#[instruction(args: ClusterOpenArgs)]
pub struct ClusterOpen<'info> {
    pub renter: Signer<'info>,
    #[account(mut)]
    pub payer: Signer<'info>,
    pub network: Box<Account<'info, Network>>,
    #[account(has_one = mint @ MarketError::WrongToken)]
    pub token: Box<Account<'info, PaymentToken>>,
    /// CHECK: the token's terms name it, and reading it checks the rest.
    pub price: UncheckedAccount<'info>,
    pub mint: Box<InterfaceAccount<'info, Mint>>,
    #[account(init, payer = payer, space = 8 + Cluster::INIT_SPACE,
        seeds = [seeds::CLUSTER, renter.key().as_ref(), &args.nonce.to_le_bytes(),
            &args.order.start_deadline.to_le_bytes()], bump)]
    pub cluster: Box<Account<'info, Cluster>>,
    #[account(init, payer = payer, seeds = [seeds::ESCROW, cluster.key().as_ref()], bump,
        token::mint = mint, token::authority = escrow, token::token_program = token_program)]
    pub escrow: Box<InterfaceAccount<'info, TokenAccount>>,
    #[account(mut)]
    pub source: Box<InterfaceAccount<'info, TokenAccount>>,
    pub token_program: Interface<'info, TokenInterface>,
    pub system_program: Program<'info, System>,
}

impl ClusterOpen<'_> {
    pub fn handle(ctx: Context<Self>, args: ClusterOpenArgs) -> Result<()> {
        let Self { renter, payer, network, token, price, mint, cluster, escrow, source, .. } = ctx.accounts;
        let (ClusterOpenArgs { hours, order, delegate, .. }, now) = (args, now()?);
        network.require_open()?;
        require!(token.terms.enabled, MarketError::TokenDisabled);
        let sized = (1..=MAX_NODES).contains(&order.nodes) && (1..=MAX_BOOKING_HOURS).contains(&hours);
        require!(sized && order.committed_hours <= hours, MarketError::InvalidBooking);
        let latest = after(now, network.params().start_window);
        require!(now < order.start_deadline && order.start_deadline <= latest, MarketError::InvalidDeadline);

        cluster.version = ACCOUNT_VERSION;
        cluster.renter = renter.key();
        cluster.payer = payer.key();
        cluster.mint = mint.key();
        cluster.escrow = escrow.key();
        cluster.escrow_bump = ctx.bumps.escrow;
        cluster.rules = Rules::new(network.params(), token.terms.fees);
        cluster.order = order;
        cluster.delegate = delegate;
        cluster.status.hours = hours;
        cluster.status.quote = token.read_price(price, now)?;

        let deposit = cluster.deposit_for(hours, cluster.status.quote)?;
        require!(deposit <= args.max_deposit, MarketError::PriceMoved);
        transfer::from_signer(source, payer, escrow.to_account_info(), mint, deposit)?;
        cluster.funds.deposit(deposit).or_overflow()?;

        let stamp = Stamp::next(cluster.key(), &mut cluster.sequence, now);
        let Cluster { renter, payer, mint, escrow, rules, status, funds, .. } = ***cluster;
        emit_cpi!(ClusterOpened {
            stamp,
            renter,
            payer,
            mint,
            escrow,
            delegate,
            order,
            rules,
            status,
            funds
        });
        Ok(())
    }
}
