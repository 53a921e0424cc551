use std::collections::BTreeMap;

use borsh::{BorshDeserialize, BorshSerialize};
use ionet_economics::{Bps, Checked, Multiplier, Overflow, emission, reward};
use ionet_staking::state::ProcessorKind;

use super::{Backing, DeviceLine, EpochFile, Reason, Sighting, Verdict, WalletLine};
use crate::Pubkey;

/// What an hour's rewards depend on, apart from its devices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct HourRules {
    /// See `Deployment::id`.
    pub network: [u8; 32],
    pub hour: u32,
    /// The chain's time at the proof window, and the hash of the window's manifest.
    pub window_time: i64,
    pub window_hash: [u8; 32],
    pub gpu_share_bps: u16,
    pub reward_cap_per_unit: u64,
}

impl Sighting {
    pub fn weight(&self) -> u64 {
        Multiplier(self.multiplier).weight(self.processors)
    }

    fn reason(&self, backing: &Backing) -> Reason {
        match (&self.verdict, self.price) {
            (Verdict::Rented, _) => Reason::Rented,
            (Verdict::Failed { .. }, _) => Reason::Failed,
            (Verdict::Absent { .. }, _) => Reason::Absent,
            _ if backing.owner_stake < self.required_stake => Reason::Understaked,
            (_, None) => Reason::Unlisted,
            (_, Some(price)) if price > self.price_ceiling => Reason::AboveCeiling,
            _ => Reason::Earned,
        }
    }
}

impl EpochFile {
    /// The same inputs give the same bytes, in whatever order the devices come.
    pub fn compute(
        rules: HourRules,
        mut devices: Vec<(Sighting, Backing)>,
        previous: Option<&EpochFile>,
    ) -> Result<Self, Overflow> {
        devices.sort_unstable_by_key(|(sighting, _)| sighting.device);
        let weight_of = |kind: ProcessorKind| {
            let earners = devices
                .iter()
                .filter(|(seen, backing)| seen.kind == kind && seen.reason(backing) == Reason::Earned);
            earners.map(|(seen, _)| seen.weight()).try_fold(0, Checked::plus)
        };
        let mut file = Self {
            rules,
            previous_hash: previous.map_or([0; 32], |file| crate::sha256(&file.encode())),
            emission: emission::hourly_floor(rules.hour),
            awarded: 0,
            gpu_weight: weight_of(ProcessorKind::Gpu)?,
            cpu_weight: weight_of(ProcessorKind::Cpu)?,
            devices: Vec::new(),
            wallets: Vec::new(),
        };
        let lines = devices.into_iter().map(|(sighting, backing)| file.line(sighting, backing, previous));
        file.devices = lines.collect::<Result<_, _>>()?;
        file.awarded = file.devices.iter().map(|line| line.reward).try_fold(0, Checked::plus)?;
        file.wallets = wallet_lines(&file.devices, previous.map_or(&[], |file| &file.wallets))?;
        Ok(file)
    }

    /// The emission that devices of `kind` share, and their total weight.
    pub fn pool(&self, kind: ProcessorKind) -> Result<(u64, u64), Overflow> {
        let (gpus, cpus) = reward::pools(self.emission, Bps(self.rules.gpu_share_bps))?;
        Ok(match kind {
            ProcessorKind::Gpu => (gpus, self.gpu_weight),
            ProcessorKind::Cpu => (cpus, self.cpu_weight),
        })
    }

    fn line(
        &self,
        sighting: Sighting,
        backing: Backing,
        previous: Option<&Self>,
    ) -> Result<DeviceLine, Overflow> {
        let reason = sighting.reason(&backing);
        let (pool, total_weight) = self.pool(sighting.kind)?;
        let reward = match reason {
            Reason::Earned => {
                reward::device_floor(pool, sighting.weight(), total_weight, self.rules.reward_cap_per_unit)?
            }
            _ => 0,
        };
        let shares: Vec<u128> = backing.holders.iter().map(|&(_, shares)| shares).collect();
        let split = reward::split(reward, Bps(backing.stakers_share_bps), &shares)?;
        let proven_hour = match sighting.verdict {
            Verdict::Proven { .. } => self.hour(),
            // An earlier proof must not vouch, through a rental, for a device that has failed since.
            Verdict::Failed { .. } => 0,
            _ => previous.and_then(|file| file.device(&sighting.device)).map_or(0, |line| line.proven_hour),
        };
        Ok(DeviceLine {
            sighting,
            backing,
            proven_hour,
            reason,
            reward,
            holder_rewards: split.holders,
            owner_reward: split.owner,
        })
    }
}

impl DeviceLine {
    /// Who gets what. An owner who holds stake appears twice.
    pub fn payments(&self) -> impl Iterator<Item = (Pubkey, u64)> {
        let holders =
            self.backing.holders.iter().zip(&self.holder_rewards).map(|(&(holder, _), &paid)| (holder, paid));
        holders.chain([(self.sighting.owner, self.owner_reward)])
    }
}

fn wallet_lines(devices: &[DeviceLine], previous: &[WalletLine]) -> Result<Vec<WalletLine>, Overflow> {
    let mut wallets: BTreeMap<Pubkey, WalletLine> =
        previous.iter().map(|line| (line.wallet, WalletLine { earned: 0, ..*line })).collect();
    for (wallet, amount) in devices.iter().flat_map(DeviceLine::payments).filter(|&(_, amount)| amount > 0) {
        let line = wallets.entry(wallet).or_insert(WalletLine { wallet, earned: 0, lifetime: 0 });
        (line.earned, line.lifetime) = (line.earned.plus(amount)?, line.lifetime.plus(amount)?);
    }
    Ok(wallets.into_values().collect())
}
