//! What events say of one account, and the same read from the account itself.

use anchor_lang::AccountDeserialize;
use anyhow::{Context, Result};
use borsh::{BorshDeserialize, BorshSerialize};
use ionet_client::Pubkey;
use ionet_client::economics::emission::EMISSION_TOTAL;
use ionet_client::events::*;
use ionet_client::market::state::{Cluster, Lease, Listing, Lot, PaymentToken};
use ionet_client::rewards::state::{Claimant, Distributor, Root};
use ionet_client::staking::state::{Device, Governance, HardwareClass, Holding, Network, Position, Stamp};

use super::Key;

/// A record that is an event holds the state that the event left.
#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub enum Record {
    Network(Box<NetworkChanged>),
    Class(Box<ClassChanged>),
    Token(Box<TokenChanged>),
    Distributor(Ring),
    Claimant(Claims),
    Device(Box<Device>),
    Position(Holding),
    Listing(Box<ListingChanged>),
    Cluster(Box<Cluster>),
    Lease(Box<Lease>),
    Lot(Box<LotChanged>),
}

#[derive(Clone, Debug, Default, BorshSerialize, BorshDeserialize)]
pub struct Ring {
    pub sequence: u64,
    pub claimed: u64,
    /// The newest roots that stand, oldest first.
    pub roots: Vec<RootPosted>,
}

#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub struct Claims {
    pub sequence: u64,
    pub destination: Pubkey,
    pub claimed: u64,
}

fn read<T: AccountDeserialize>(mut data: &[u8]) -> Result<T> {
    Ok(T::try_deserialize(&mut data)?)
}

impl Record {
    /// `companion` is the data of [`Key::companion`]. No account holds its last event's time, so stamps get `time`.
    pub fn decode(
        key: Key,
        account: Pubkey,
        data: &[u8],
        companion: Option<&[u8]>,
        time: i64,
    ) -> Result<Self> {
        let stamp = |sequence| Stamp { account, sequence, time };
        Ok(match key {
            Key::Network => {
                let Governance { sequence, authority, due_at, successor, proposed, services, .. } =
                    read(data)?;
                let Network { io_mint, launched_at, paused, settings, .. } =
                    read(companion.context("the network's account is missing")?)?;
                Self::Network(Box::new(NetworkChanged {
                    stamp: stamp(sequence),
                    io_mint,
                    launched_at,
                    paused,
                    authority,
                    successor,
                    settings,
                    proposed,
                    due_at,
                    services,
                }))
            }
            Key::Class(_) => {
                let HardwareClass { sequence, terms, due_at, proposed, name, .. } = read(data)?;
                Self::Class(Box::new(ClassChanged { stamp: stamp(sequence), name, terms, proposed, due_at }))
            }
            Key::Token { mint } => {
                let PaymentToken { sequence, token_program, desk, decimals, terms, due_at, proposed, .. } =
                    read(data)?;
                let stamp = stamp(sequence);
                let token =
                    TokenChanged { stamp, mint, token_program, desk, decimals, terms, proposed, due_at };
                Self::Token(Box::new(token))
            }
            Key::Distributor => {
                let distributor: Distributor = read(data)?;
                let Distributor { sequence, claimed, .. } = distributor;
                // Vetoes took numbers too, so these only keep the roots in order.
                let numbered = distributor.newest_first().zip((1..=sequence).rev());
                let mut roots: Vec<_> = numbered.map(|(root, number)| posted(root, stamp(number))).collect();
                roots.reverse();
                Self::Distributor(Ring { sequence, claimed, roots })
            }
            Key::Claimant { .. } => {
                let Claimant { sequence, destination, claimed, .. } = read(data)?;
                Self::Claimant(Claims { sequence, destination, claimed })
            }
            Key::Device(_) => Self::Device(Box::new(read(data)?)),
            Key::Position { .. } => Self::Position(read::<Position>(data)?.holding),
            Key::Listing { device } => {
                let Listing { sequence, terms, occupant, unready_at, .. } = read(data)?;
                let stamp = stamp(sequence);
                Self::Listing(Box::new(ListingChanged { stamp, device, terms, occupant, unready_at }))
            }
            Key::Cluster(_) => Self::Cluster(Box::new(read(data)?)),
            Key::Lease(_) => Self::Lease(Box::new(read(data)?)),
            Key::Lot(_) => {
                let Lot { sequence, mint, kind, subject, payee, amount, waiting_since, .. } = read(data)?;
                Self::Lot(Box::new(LotChanged {
                    stamp: stamp(sequence),
                    action: LotAction::Deposited,
                    amount,
                    mint,
                    kind,
                    subject,
                    payee,
                    remaining: amount,
                    waiting_since,
                }))
            }
        })
    }

    /// How many events the account has stamped. A position's are its device's.
    pub fn sequence(&self) -> Option<u64> {
        Some(match self {
            Self::Network(event) => event.stamp.sequence,
            Self::Class(event) => event.stamp.sequence,
            Self::Token(event) => event.stamp.sequence,
            Self::Distributor(ring) => ring.sequence,
            Self::Claimant(claims) => claims.sequence,
            Self::Device(device) => device.sequence,
            Self::Position(_) => return None,
            Self::Listing(event) => event.stamp.sequence,
            Self::Cluster(cluster) => cluster.sequence,
            Self::Lease(lease) => lease.sequence,
            Self::Lot(event) => event.stamp.sequence,
        })
    }

    /// What a vault must hold for it.
    pub fn owed(&self) -> Result<u64> {
        Ok(match self {
            Self::Distributor(ring) => EMISSION_TOTAL.saturating_sub(ring.claimed),
            Self::Device(device) => device.stake.total()?,
            Self::Cluster(cluster) => cluster.funds.owed()?,
            Self::Lot(lot) => lot.remaining,
            _ => 0,
        })
    }
}

fn posted(root: &Root, stamp: Stamp) -> RootPosted {
    let Root { hour, rewards_root, attestation_root, file_hash, amount, awarded, matures_at, .. } = *root;
    let signers = Vec::new();
    RootPosted {
        stamp,
        hour,
        rewards_root,
        attestation_root,
        file_hash,
        amount,
        awarded,
        matures_at,
        signers,
    }
}
