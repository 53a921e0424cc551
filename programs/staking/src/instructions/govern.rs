use anchor_lang::prelude::*;

use crate::error::StakingError;
use crate::events::NetworkChanged;
use crate::state::*;

#[event_cpi]
#[derive(Accounts)]
pub struct Govern<'info> {
    pub signer: Signer<'info>,
    #[account(mut)]
    pub network: Box<Account<'info, Network>>,
    #[account(mut)]
    pub governance: Box<Account<'info, Governance>>,
}

impl Govern<'_> {
    pub fn launch(ctx: Context<Self>) -> Result<()> {
        ctx.accounts.require_authority()?;
        require!(ctx.accounts.network.launched_at == 0, StakingError::AlreadyLaunched);
        ctx.accounts.network.launched_at = now()?;
        Self::announce(ctx)
    }

    pub fn pause(ctx: Context<Self>, paused: bool) -> Result<()> {
        if !(paused && ctx.accounts.signer.key() == ctx.accounts.network.settings.guardian) {
            ctx.accounts.require_authority()?;
        }
        ctx.accounts.network.paused = paused;
        Self::announce(ctx)
    }

    pub fn propose_settings(ctx: Context<Self>, settings: Option<Settings>) -> Result<()> {
        ctx.accounts.require_authority()?;
        settings.as_ref().map_or(Ok(()), Settings::check)?;
        ctx.accounts.governance.proposed = settings;
        ctx.accounts.governance.due_at = ctx.accounts.network.change_due_at(now()?);
        Self::announce(ctx)
    }

    pub fn apply_settings(ctx: Context<Self>) -> Result<()> {
        let governance: &mut Governance = &mut ctx.accounts.governance;
        ctx.accounts.network.settings =
            ctx.accounts.network.take_due(&mut governance.proposed, governance.due_at)?;
        Self::announce(ctx)
    }

    pub fn set_services(ctx: Context<Self>, services: Services) -> Result<()> {
        ctx.accounts.require_authority()?;
        services.check()?;
        ctx.accounts.governance.services = services;
        Self::announce(ctx)
    }

    pub fn offer_authority(ctx: Context<Self>, successor: Option<Pubkey>) -> Result<()> {
        ctx.accounts.require_authority()?;
        ctx.accounts.governance.successor = successor;
        Self::announce(ctx)
    }

    pub fn accept_authority(ctx: Context<Self>) -> Result<()> {
        let (signer, governance) = (ctx.accounts.signer.key(), &mut ctx.accounts.governance);
        require!(governance.successor.take() == Some(signer), StakingError::NotSuccessor);
        governance.authority = signer;
        Self::announce(ctx)
    }

    fn require_authority(&self) -> Result<()> {
        require_keys_eq!(self.signer.key(), self.governance.authority, StakingError::NotAuthority);
        Ok(())
    }

    fn announce(ctx: Context<Self>) -> Result<()> {
        let event = NetworkChanged::record(&ctx.accounts.network, &mut ctx.accounts.governance, now()?);
        emit_cpi!(event);
        Ok(())
    }
}
