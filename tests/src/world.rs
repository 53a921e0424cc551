//! The VM, its keys, its clock and its accounts.

use std::collections::{BTreeMap, HashMap};
use std::ops::Deref;
use std::sync::Arc;

use anchor_lang::prelude::Clock;
use anchor_lang::{AccountDeserialize, Discriminator, Owner};
use ionet_client::epoch::EpochFile;
use ionet_client::market::pyth::PriceUpdate;
use ionet_client::market::state::{Cluster, Lease, Listing, PaymentToken};
use ionet_client::rewards::state::Distributor;
use ionet_client::staking::state::{Device, Network, Position};
use ionet_client::{Deployment, Keyed, Keypair, Pubkey, Signer, genesis, sha256};
use litesvm::LiteSVM;
use solana_account::Account;

use crate::Roles;

const WALLET_LAMPORTS: u64 = 1_000 * 1_000_000_000;

/// A chain with the programs on it. A clone is a cheap, separate copy.
#[derive(Clone)]
pub struct World {
    pub svm: LiteSVM,
    pub deployment: Deployment,
    pub roles: Roles,
    /// Six decimals, one dollar and a 2% fee. The authority can mint and freeze it.
    pub usdc: Pubkey,
    /// As `usdc`, but under Token-2022 and with nine decimals.
    pub token_2022: Pubkey,
    /// The file of the last root that [`World::post`] sent.
    pub last_epoch: Option<Arc<EpochFile>>,
    /// How many have been sent, failed ones included.
    pub transactions: u64,
    pub(crate) keyring: Keyring,
    /// By mint, in hundred-millionths of a dollar.
    pub(crate) prices: BTreeMap<Pubkey, i64>,
}

#[derive(Clone, Default)]
pub(crate) struct Keyring {
    pub keys: HashMap<Pubkey, Arc<Keypair>>,
    /// The probe's vaults, by index.
    pub multisigs: Vec<Pubkey>,
}

impl Keyring {
    pub fn add(&mut self) -> Pubkey {
        let key = Keypair::new_from_array(sha256(&self.keys.len().to_le_bytes()));
        let address = key.pubkey();
        self.keys.insert(address, Arc::new(key));
        address
    }
}

impl Deref for World {
    type Target = Deployment;

    fn deref(&self) -> &Deployment {
        &self.deployment
    }
}

impl World {
    /// Neither makes nor checks signatures. The programs still see who signs.
    pub fn without_signature_checks(mut self) -> Self {
        self.svm = self.svm.with_sigverify(false);
        self
    }

    /// A new key that holds nothing.
    pub fn key(&mut self) -> Pubkey {
        self.keyring.add()
    }

    /// A new key with SOL and plenty of each token.
    pub fn wallet(&mut self) -> Pubkey {
        let wallet = self.key();
        self.endow(wallet);
        wallet
    }

    /// As [`World::wallet`], but a program's address.
    pub fn multisig(&mut self) -> Pubkey {
        let vault = self.empty_multisig();
        self.endow(vault);
        vault
    }

    /// A program's address that holds nothing. [`World::send`] signs for it through the probe.
    pub fn empty_multisig(&mut self) -> Pubkey {
        let index = u8::try_from(self.keyring.multisigs.len()).expect("the probe has 256 vaults");
        let vault = Pubkey::find_program_address(&[ionet_probe::VAULT_SEED, &[index]], &ionet_probe::ID).0;
        self.keyring.multisigs.push(vault);
        vault
    }

    pub fn give_sol(&mut self, wallet: Pubkey) {
        self.write(wallet, Account { lamports: WALLET_LAMPORTS, ..Account::default() });
    }

    pub fn lamports(&self, address: &Pubkey) -> u64 {
        self.svm.get_balance(address).unwrap_or(0)
    }

    pub fn exists(&self, address: &Pubkey) -> bool {
        self.lamports(address) > 0
    }

    /// Puts an account on the chain with no transaction.
    pub fn write(&mut self, address: Pubkey, account: Account) {
        self.svm.set_account(address, account).expect("the VM takes the account");
    }

    pub fn now(&self) -> i64 {
        self.svm.get_sysvar::<Clock>().unix_timestamp
    }

    /// Sets the clock, and publishes every price again.
    pub fn warp_to(&mut self, time: i64) {
        let clock: Clock = self.svm.get_sysvar();
        self.svm.set_sysvar(&Clock { unix_timestamp: time, ..clock });
        for (mint, price) in self.prices.clone() {
            self.set_price(mint, price);
        }
    }

    pub fn advance(&mut self, seconds: u32) {
        self.warp_to(self.now() + i64::from(seconds));
    }

    /// A mint's feed id is its own address.
    pub fn price_account(&self, mint: &Pubkey) -> Pubkey {
        sha256(&[b"price", mint.as_ref()].concat()).into()
    }

    /// In hundred-millionths of a dollar.
    pub fn set_price(&mut self, mint: Pubkey, price: i64) {
        self.prices.insert(mint, price);
        self.publish(&mint, &genesis::price_update(mint.to_bytes(), price, self.now()));
    }

    /// Writes any update, sound or not. It lasts until the clock moves.
    pub fn publish(&mut self, mint: &Pubkey, update: &PriceUpdate) {
        let (data, owner) = (genesis::price_account_data(update), genesis::PYTH_RECEIVER);
        let lamports = self.svm.minimum_balance_for_rent_exemption(data.len());
        self.write(self.price_account(mint), Account { lamports, data, owner, ..Account::default() });
    }

    pub fn find<T: AccountDeserialize>(&self, address: &Pubkey) -> Option<Keyed<T>> {
        let data = self.svm.get_account(address).filter(|account| !account.data.is_empty())?.data;
        let account = T::try_deserialize(&mut &data[..]).expect("the account is of this type");
        Some(Keyed { address: *address, account })
    }

    #[track_caller]
    pub fn read<T: AccountDeserialize>(&self, address: &Pubkey) -> Keyed<T> {
        self.find(address).expect("the account exists")
    }

    /// Every account of one type, by address.
    pub fn all<T: AccountDeserialize + Discriminator + Owner>(&self) -> Vec<Keyed<T>> {
        let mut accounts = self.svm.get_program_accounts(&T::owner());
        accounts.retain(|(_, account)| account.data.starts_with(T::DISCRIMINATOR));
        accounts.sort_unstable_by_key(|(address, _)| *address);
        accounts.iter().map(|(address, _)| self.read(address)).collect()
    }

    pub fn read_network(&self) -> Network {
        self.read(&self.network()).account
    }

    pub fn read_distributor(&self) -> Distributor {
        self.read(&self.distributor()).account
    }

    pub fn read_token(&self, mint: &Pubkey) -> PaymentToken {
        self.read(&self.token(mint)).account
    }

    #[track_caller]
    pub fn read_device(&self, device: &Pubkey) -> Device {
        self.read(device).account
    }

    #[track_caller]
    pub fn read_position(&self, device: &Pubkey, holder: &Pubkey) -> Position {
        self.read(&self.position(device, holder)).account
    }

    #[track_caller]
    pub fn read_listing(&self, device: &Pubkey) -> Listing {
        self.read(&self.listing(device)).account
    }

    #[track_caller]
    pub fn read_cluster(&self, cluster: &Pubkey) -> Cluster {
        self.read(cluster).account
    }

    #[track_caller]
    pub fn read_lease(&self, lease: &Pubkey) -> Keyed<Lease> {
        self.read(lease)
    }
}
