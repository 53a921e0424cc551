use anchor_lang::InstructionData;
use ionet_market::state::TokenTerms;
use ionet_staking::state::{ClassTerms, Services, Settings};
use ionet_staking::{accounts, instruction as data};
use solana_loader_v3_interface::get_program_data_address;

use super::{SYSTEM_PROGRAM, instruction};
use crate::{Deployment, Instruction, Pubkey};

impl Deployment {
    pub fn network_create(&self, authority: Pubkey, payer: Pubkey, settings: Settings) -> Instruction {
        instruction!(
            self.programs.staking,
            accounts::NetworkCreate {
                authority,
                payer,
                network: self.network(),
                governance: self.governance(),
                io_mint: self.io_mint,
                this_program: self.programs.staking,
                program_data: get_program_data_address(&self.programs.staking),
                system_program: SYSTEM_PROGRAM,
            },
            data::NetworkCreate { settings }
        )
    }

    pub fn network_launch(&self, authority: Pubkey) -> Instruction {
        self.govern(authority, data::NetworkLaunch {})
    }

    pub fn network_pause(&self, signer: Pubkey, paused: bool) -> Instruction {
        self.govern(signer, data::NetworkPause { paused })
    }

    pub fn settings_propose(&self, authority: Pubkey, settings: Option<Settings>) -> Instruction {
        self.govern(authority, data::SettingsPropose { settings })
    }

    pub fn settings_apply(&self, anyone: Pubkey) -> Instruction {
        self.govern(anyone, data::SettingsApply {})
    }

    pub fn services_set(&self, authority: Pubkey, services: Services) -> Instruction {
        self.govern(authority, data::ServicesSet { services })
    }

    pub fn authority_offer(&self, authority: Pubkey, successor: Option<Pubkey>) -> Instruction {
        self.govern(authority, data::AuthorityOffer { successor })
    }

    pub fn authority_accept(&self, successor: Pubkey) -> Instruction {
        self.govern(successor, data::AuthorityAccept {})
    }

    fn govern(&self, signer: Pubkey, data: impl InstructionData) -> Instruction {
        let (network, governance) = (self.network(), self.governance());
        instruction!(self.programs.staking, accounts::Govern { signer, network, governance }, data)
    }

    pub fn class_propose(
        &self,
        authority: Pubkey,
        payer: Pubkey,
        name: &str,
        terms: Option<ClassTerms>,
    ) -> Instruction {
        instruction!(
            self.programs.staking,
            accounts::ClassPropose {
                authority,
                payer,
                network: self.network(),
                governance: self.governance(),
                class: self.class(name),
                system_program: SYSTEM_PROGRAM,
            },
            data::ClassPropose { name: name.into(), terms }
        )
    }

    pub fn class_apply(&self, name: &str) -> Instruction {
        let (network, class) = (self.network(), self.class(name));
        instruction!(self.programs.staking, accounts::ClassApply { network, class }, data::ClassApply {})
    }

    pub fn token_propose(
        &self,
        authority: Pubkey,
        payer: Pubkey,
        mint: Pubkey,
        token_program: Pubkey,
        terms: Option<TokenTerms>,
    ) -> Instruction {
        instruction!(
            self.programs.market,
            ionet_market::accounts::TokenPropose {
                authority,
                payer,
                network: self.network(),
                governance: self.governance(),
                mint,
                token: self.token(&mint),
                desk: self.desk(&mint),
                token_program,
                system_program: SYSTEM_PROGRAM,
            },
            ionet_market::instruction::TokenPropose { terms }
        )
    }

    pub fn token_apply(&self, mint: &Pubkey) -> Instruction {
        instruction!(
            self.programs.market,
            ionet_market::accounts::TokenApply { network: self.network(), token: self.token(mint) },
            ionet_market::instruction::TokenApply {}
        )
    }
}
