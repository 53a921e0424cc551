//! A decoded copy of the chain's accounts, so that a step decodes only what it changed.

use std::any::Any;
use std::collections::BTreeMap;
use std::rc::Rc;

use anchor_lang::{AccountDeserialize, Discriminator};
use anchor_spl::token_interface::{Mint, TokenAccount};
use ionet_client::instructions::TOKEN_PROGRAM;
use ionet_client::market::state::{Cluster, Lease, Listing, Lot, PaymentToken};
use ionet_client::rewards::state::{Claimant, Distributor};
use ionet_client::staking::state::{Device, Governance, HardwareClass, Network, Position};
use ionet_client::{Pubkey, genesis};
use ionet_tests::{TOKEN_2022_PROGRAM, World};
use solana_account::Account;

pub struct Entry {
    pub raw: Account,
    state: Box<dyn Any>,
}

impl Entry {
    pub fn state<T: Any>(&self) -> Option<&T> {
        self.state.downcast_ref()
    }
}

#[derive(Default)]
pub struct Accounts(BTreeMap<Pubkey, Rc<Entry>>);

impl Accounts {
    /// Reads an account again, and says whether it has changed.
    pub fn refresh(&mut self, world: &World, address: Pubkey) -> bool {
        let raw = world.svm.get_account(&address).filter(|account| account.lamports > 0);
        if raw.as_ref() == self.0.get(&address).map(|entry| &entry.raw) {
            return false;
        }
        match raw {
            Some(raw) => self.0.insert(address, Rc::new(Entry { state: decode(&raw), raw })),
            None => self.0.remove(&address),
        };
        true
    }

    pub fn subset(&self, addresses: impl Iterator<Item = Pubkey>) -> Self {
        Self(addresses.filter_map(|address| Some((address, self.0.get(&address)?.clone()))).collect())
    }

    pub fn entry(&self, address: &Pubkey) -> Option<&Entry> {
        self.0.get(address).map(Rc::as_ref)
    }

    pub fn entries(&self) -> impl Iterator<Item = (Pubkey, &Entry)> {
        self.0.iter().map(|(address, entry)| (*address, entry.as_ref()))
    }

    pub fn find<T: Any>(&self, address: &Pubkey) -> Option<&T> {
        self.entry(address)?.state()
    }

    #[track_caller]
    pub fn get<T: Any>(&self, address: &Pubkey) -> &T {
        self.find(address).expect("the account exists and is of this type")
    }

    pub fn all<T: Any>(&self) -> impl Iterator<Item = (Pubkey, &T)> {
        self.0.iter().filter_map(|(address, entry)| Some((*address, entry.state()?)))
    }

    pub fn tokens_in(&self, address: &Pubkey) -> u64 {
        self.find::<TokenAccount>(address).map_or(0, |account| account.amount)
    }

    pub fn lamports(&self, address: &Pubkey) -> u64 {
        self.entry(address).map_or(0, |entry| entry.raw.lamports)
    }
}

fn decode(account: &Account) -> Box<dyn Any> {
    fn read<T: AccountDeserialize + Any>(account: &Account) -> Box<dyn Any> {
        Box::new(T::try_deserialize(&mut &account.data[..]).expect("the account decodes"))
    }
    if [TOKEN_PROGRAM, TOKEN_2022_PROGRAM].contains(&account.owner) {
        return if account.data.len() == genesis::MINT_BYTES {
            read::<Mint>(account)
        } else {
            read::<TokenAccount>(account)
        };
    }
    macro_rules! by_discriminator {
        ($($kind:ty),*) => {$(
            if account.data.starts_with(<$kind>::DISCRIMINATOR) {
                return read::<$kind>(account);
            }
        )*};
    }
    by_discriminator!(Cluster, Lease, Listing, Lot, PaymentToken, Claimant, Distributor);
    by_discriminator!(Device, Position, HardwareClass, Network, Governance);
    Box::new(())
}
