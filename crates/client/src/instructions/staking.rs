use anchor_lang::InstructionData;
use ionet_staking::instructions::{DeviceRegisterArgs, DeviceUpdateArgs};
use ionet_staking::state::Position;
use ionet_staking::{accounts, instruction as data};

use super::{Payout, SYSTEM_PROGRAM, TOKEN_PROGRAM, instruction, with_quorum};
use crate::{Deployment, Instruction, Pubkey};

impl Deployment {
    pub fn device_register(
        &self,
        owner: Pubkey,
        payer: Pubkey,
        class: Pubkey,
        args: DeviceRegisterArgs,
    ) -> Instruction {
        let device = self.device(&owner, args.seed_time, &args.name);
        instruction!(
            self.programs.staking,
            accounts::DeviceRegister {
                owner,
                payer,
                network: self.network(),
                class,
                device,
                vault: self.stake_vault(&device),
                io_mint: self.io_mint,
                token_program: TOKEN_PROGRAM,
                system_program: SYSTEM_PROGRAM,
            },
            data::DeviceRegister { args }
        )
    }

    pub fn device_update(&self, owner: Pubkey, device: Pubkey, args: DeviceUpdateArgs) -> Instruction {
        self.manage_device(owner, device, data::DeviceUpdate { args })
    }

    pub fn device_retire(&self, owner: Pubkey, device: Pubkey) -> Instruction {
        self.manage_device(owner, device, data::DeviceRetire {})
    }

    fn manage_device(&self, owner: Pubkey, device: Pubkey, data: impl InstructionData) -> Instruction {
        instruction!(
            self.programs.staking,
            accounts::DeviceManage { owner, network: self.network(), device },
            data
        )
    }

    pub fn device_close(&self, device: Pubkey, rent_payer: Pubkey) -> Instruction {
        instruction!(
            self.programs.staking,
            accounts::DeviceClose {
                device,
                vault: self.stake_vault(&device),
                io_mint: self.io_mint,
                rent_payer,
                token_program: TOKEN_PROGRAM,
            },
            data::DeviceClose {}
        )
    }

    pub fn position_open(&self, holder: Pubkey, payer: Pubkey, device: Pubkey) -> Instruction {
        let position = self.position(&device, &holder);
        instruction!(
            self.programs.staking,
            accounts::PositionOpen { holder, payer, device, position, system_program: SYSTEM_PROGRAM },
            data::PositionOpen {}
        )
    }

    pub fn stake_add(&self, holder: Pubkey, device: Pubkey, class: Pubkey, amount: u64) -> Instruction {
        instruction!(
            self.programs.staking,
            accounts::StakeAdd {
                holder,
                network: self.network(),
                class,
                device,
                position: self.position(&device, &holder),
                vault: self.stake_vault(&device),
                source: self.io_account(&holder),
                token_program: TOKEN_PROGRAM,
            },
            data::StakeAdd { amount }
        )
    }

    pub fn stake_remove(&self, holder: Pubkey, device: Pubkey, amount: Option<u64>) -> Instruction {
        let position = self.position(&device, &holder);
        instruction!(
            self.programs.staking,
            accounts::StakeRemove { holder, network: self.network(), device, position },
            data::StakeRemove { amount }
        )
    }

    pub fn stake_withdraw(&self, signer: Pubkey, position: &Position, to: Payout) -> Instruction {
        instruction!(
            self.programs.staking,
            accounts::StakeWithdraw {
                signer,
                device: position.device,
                position: self.position(&position.device, &position.holder),
                vault: self.stake_vault(&position.device),
                destination: to.destination,
                associated: to.associated,
                rent_payer: position.rent_payer,
                token_program: TOKEN_PROGRAM,
            },
            data::StakeWithdraw {}
        )
    }

    pub fn pool_fund(&self, funder: Pubkey, device: Pubkey, amount: u64) -> Instruction {
        instruction!(
            self.programs.staking,
            accounts::PoolFund {
                funder,
                device,
                vault: self.stake_vault(&device),
                source: self.io_account(&funder),
                token_program: TOKEN_PROGRAM,
            },
            data::PoolFund { amount }
        )
    }

    pub fn slash_open(
        &self,
        oracles: &[Pubkey],
        device: Pubkey,
        share_bps: u16,
        evidence: [u8; 32],
    ) -> Instruction {
        let instruction = instruction!(
            self.programs.staking,
            accounts::SlashOpen { network: self.network(), device },
            data::SlashOpen { share_bps, evidence }
        );
        with_quorum(instruction, oracles)
    }

    pub fn slash_dismiss(&self, arbiter: Pubkey, device: Pubkey) -> Instruction {
        instruction!(
            self.programs.staking,
            accounts::SlashDismiss { arbiter, network: self.network(), device },
            data::SlashDismiss {}
        )
    }

    pub fn slash_execute(&self, device: Pubkey) -> Instruction {
        instruction!(
            self.programs.staking,
            accounts::SlashExecute {
                network: self.network(),
                device,
                vault: self.stake_vault(&device),
                io_mint: self.io_mint,
                token_program: TOKEN_PROGRAM,
            },
            data::SlashExecute {}
        )
    }
}
