//! What the index says that the vaults owe.

use anyhow::Result;
use ionet_client::economics::emission::EMISSION_TOTAL;
use ionet_client::events::LotChanged;
use ionet_client::market::state::Cluster;
use ionet_client::staking::state::Device;
use ionet_client::{Deployment, Pubkey, Signature};
use sqlx::{query_as, query_scalar};

use super::{Entries, Entry, Group, Kind, Record, Sums};
use crate::apply::{cursor, programs};
use crate::database::{Amount, Packed, Raw, Total};
use crate::view::View;

pub(super) struct Books {
    pub entries: Entries,
    pub cursors: Vec<(Pubkey, Option<Signature>)>,
    pub awarded: u64,
}

/// It also marks a group whose running total is not the sum of its rows.
pub(super) async fn read(deployment: &Deployment, view: View, sums: &mut Sums) -> Result<Books> {
    let (View { mut db, chain }, mut entries) = (view, Entries::new());
    let mut note = |address: Pubkey, group: Group, sequence: u64, owed: u64| {
        entries.insert(address, Entry { group, indexed: Some(Record { sequence, owed }), on_chain: None });
    };

    let emission = (Kind::Emission, deployment.io_mint);
    let claimed = Total::Claimed.read(&mut db).await?;
    let sequence: Option<i64> = query_scalar("SELECT sequence FROM sequences WHERE account = $1")
        .bind(Raw(deployment.distributor()))
        .fetch_optional(&mut *db)
        .await?;
    let owed = EMISSION_TOTAL.saturating_sub(claimed);
    note(deployment.distributor(), emission, sequence.unwrap_or(0).try_into()?, owed);
    let claims: Vec<Amount> = query_scalar("SELECT claimed FROM claimants").fetch_all(&mut *db).await?;
    let by_wallet: u128 = claims.into_iter().map(|Amount(claimed)| u128::from(claimed)).sum();
    sums.entry(emission).or_default().is_wrong |= by_wallet != u128::from(claimed);

    let (stake, mut by_device) = ((Kind::Stake, deployment.io_mint), 0);
    let devices: Vec<(Raw<Pubkey>, Packed<Device>)> =
        query_as("SELECT address, state FROM devices WHERE closed_at IS NULL").fetch_all(&mut *db).await?;
    for (Raw(address), Packed(device)) in devices {
        let owed = device.stake.total()?;
        by_device += u128::from(owed);
        note(address, stake, device.sequence, owed);
    }
    let staked = Total::Staked.read(&mut db).await?;
    sums.entry(stake).or_default().is_wrong |= by_device != u128::from(staked);

    let clusters: Vec<(Raw<Pubkey>, Packed<Cluster>)> =
        query_as("SELECT address, state FROM clusters WHERE closed_at IS NULL").fetch_all(&mut *db).await?;
    for (Raw(address), Packed(cluster)) in clusters {
        note(address, (Kind::Escrow, cluster.mint), cluster.sequence, cluster.funds.owed()?);
    }

    let lots: Vec<Packed<LotChanged>> = query_scalar("SELECT state FROM lots").fetch_all(&mut *db).await?;
    for Packed(lot) in lots {
        note(lot.stamp.account, (Kind::Desk, lot.mint), lot.stamp.sequence, lot.remaining);
    }

    let mut cursors = Vec::new();
    for program in programs(&deployment.programs) {
        cursors.push((program, cursor(&mut db, &program).await?));
    }
    Ok(Books { entries, cursors, awarded: chain.distributor.last().awarded })
}
