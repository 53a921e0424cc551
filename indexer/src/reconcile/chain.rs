//! What the programs' accounts record, and what their vaults hold. An account and its vault are
//! read in one request, so both are from one slot.

use anchor_lang::AccountDeserialize;
use anchor_spl::token_interface::TokenAccount;
use anyhow::Result;
use ionet_client::economics::emission::EMISSION_TOTAL;
use ionet_client::market::state::{Cluster, Lot, PaymentToken};
use ionet_client::rewards::state::Distributor;
use ionet_client::staking::state::Device;
use ionet_client::{Client, Pubkey};
use solana_account::Account;

use super::{Entries, Entry, Group, Kind, Record, Sum, Sums};

/// Fills in the chain's side of `entries` and `sums`, and returns the listed tokens.
pub(super) async fn read(
    client: &Client,
    entries: &mut Entries,
    sums: &mut Sums,
    indexed_awarded: u64,
) -> Result<Vec<PaymentToken>> {
    discover(client, entries).await?;
    let owners = entries.iter().filter_map(|(&address, entry)| match entry.group.0 {
        Kind::Emission => Some([address, client.emission_vault()]),
        Kind::Stake => Some([address, client.stake_vault(&address)]),
        Kind::Escrow => Some([address, client.escrow(&address)]),
        Kind::Desk => None,
    });
    // A request holds an even number of keys, so it never parts a pair.
    let pairs: Vec<[Pubkey; 2]> = owners.collect();
    let accounts = client.raw_accounts(pairs.as_flattened()).await?;
    for ([address, _], [owner, vault]) in pairs.iter().zip(accounts.as_chunks().0) {
        let Some(entry) = entries.get_mut(address) else { continue };
        entry.on_chain = record(entry.group.0, owner)?;
        let (sum, owed) = (sums.entry(entry.group).or_default(), owed(entry.on_chain));
        sum.add_vault(balance(vault)?, owed, owed);
        if entry.group.0 == Kind::Emission
            && let Some(distributor) = decode::<Distributor>(owner)?
            && entry.indexed.is_some_and(|indexed| indexed.sequence == distributor.sequence)
        {
            sum.is_wrong |= distributor.last().awarded != indexed_awarded;
        }
    }

    let tokens: Vec<_> = client.all::<PaymentToken>().await?.into_iter().map(|token| token.account).collect();
    for token in &tokens {
        sums.entry((Kind::Escrow, token.mint)).or_default();
        read_desk(client, token, entries, sums.entry((Kind::Desk, token.mint)).or_default()).await?;
    }
    Ok(tokens)
}

/// Adds the accounts that the index lacks.
async fn discover(client: &Client, entries: &mut Entries) -> Result<()> {
    let mut note = |address: Pubkey, group: Group| {
        entries.entry(address).or_insert(Entry { group, indexed: None, on_chain: None });
    };
    for device in client.all::<Device>().await? {
        note(device.address, (Kind::Stake, client.io_mint));
    }
    for cluster in client.all::<Cluster>().await? {
        note(cluster.address, (Kind::Escrow, cluster.mint));
    }
    for lot in client.all::<Lot>().await? {
        note(lot.address, (Kind::Desk, lot.mint));
    }
    Ok(())
}

/// A desk's lots may not fit one request, so they are read both before and after its balance.
async fn read_desk(
    client: &Client,
    token: &PaymentToken,
    entries: &mut Entries,
    sum: &mut Sum,
) -> Result<()> {
    let of_desk = entries.iter_mut().filter(|(_, entry)| entry.group == (Kind::Desk, token.mint));
    let (addresses, lots): (Vec<Pubkey>, Vec<&mut Entry>) = of_desk.unzip();
    let accounts = client.raw_accounts(&[&addresses[..], &[token.desk], &addresses].concat()).await?;
    let (before, rest) = accounts.split_at(addresses.len());
    let (mut least, mut most) = (0, 0);
    for ((lot, before), after) in lots.into_iter().zip(before).zip(&rest[1..]) {
        lot.on_chain = record(Kind::Desk, after)?;
        let (before, after) = (owed(record(Kind::Desk, before)?), owed(lot.on_chain));
        (least, most) = (least + before.min(after), most + before.max(after));
    }
    sum.add_vault(balance(&rest[0])?, least, most);
    Ok(())
}

impl Sum {
    /// Each vault is judged alone, so that a gift to one cannot hide a shortfall in another.
    fn add_vault(&mut self, held: u128, least_owed: u128, most_owed: u128) {
        self.held += held;
        self.donated += held.saturating_sub(most_owed);
        self.is_wrong |= held < least_owed;
    }
}

fn record(kind: Kind, account: &Option<Account>) -> Result<Option<Record>> {
    let Some(account) = account else { return Ok(None) };
    let data = &mut &account.data[..];
    let (sequence, owed) = match kind {
        Kind::Emission => {
            let distributor = Distributor::try_deserialize(data)?;
            (distributor.sequence, EMISSION_TOTAL.saturating_sub(distributor.claimed))
        }
        Kind::Stake => {
            let device = Device::try_deserialize(data)?;
            (device.sequence, device.stake.total()?)
        }
        Kind::Escrow => {
            let cluster = Cluster::try_deserialize(data)?;
            (cluster.sequence, cluster.funds.owed()?)
        }
        Kind::Desk => {
            let lot = Lot::try_deserialize(data)?;
            (lot.sequence, lot.amount)
        }
    };
    Ok(Some(Record { sequence, owed }))
}

fn owed(record: Option<Record>) -> u128 {
    record.unwrap_or_default().owed.into()
}

fn balance(vault: &Option<Account>) -> Result<u128> {
    Ok(decode::<TokenAccount>(vault)?.map_or(0, |vault| vault.amount.into()))
}

fn decode<T: AccountDeserialize>(account: &Option<Account>) -> Result<Option<T>> {
    Ok(account.as_ref().map(|account| T::try_deserialize(&mut &account.data[..])).transpose()?)
}
