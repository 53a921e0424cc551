//! The staking program's events. A device is stored as the program's own account, less the few
//! fields that no event carries, so that the program's methods work on it.

use anyhow::Result;
use ionet_client::Pubkey;
use ionet_client::events::*;
use ionet_client::staking::state::{ACCOUNT_VERSION, Device, DeviceStake, Stamp};
use sqlx::{query, query_scalar};

use crate::database::{Amount, Connection, Packed, Raw, Total, pack};
use crate::replies::kind_name;

pub async fn network_changed(db: &mut Connection, event: &NetworkChanged) -> Result<()> {
    query("INSERT INTO network (only_row, state) VALUES (1, $1) ON CONFLICT (only_row) DO UPDATE SET state = $1")
        .bind(pack(event))
        .execute(db)
        .await?;
    Ok(())
}

pub async fn class_changed(db: &mut Connection, event: &ClassChanged) -> Result<()> {
    query(
        "INSERT INTO classes (address, name, kind, memory_mib, state) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (address) DO UPDATE SET kind = $3, memory_mib = $4, state = $5",
    )
    .bind(Raw(event.stamp.account))
    .bind(event.name.as_bytes())
    .bind(kind_name(event.terms.kind))
    .bind(i64::from(event.terms.memory_mib))
    .bind(pack(event))
    .execute(db)
    .await?;
    Ok(())
}

pub async fn device_registered(db: &mut Connection, event: &DeviceRegistered) -> Result<()> {
    let DeviceRegistered { stamp, owner, worker, class, vault, processors, share, place, name } =
        event.clone();
    let device = Device {
        version: ACCOUNT_VERSION,
        owner,
        worker,
        class,
        vault,
        rent_payer: Pubkey::default(),
        vault_bump: 0,
        processors,
        sequence: stamp.sequence,
        registered_at: stamp.time,
        retired_at: 0,
        cooled_at: 0,
        next_case_at: 0,
        positions: 0,
        share,
        stake: DeviceStake::default(),
        reserved: [0; _],
        case: None,
        place,
        name,
    };
    query(
        "INSERT INTO devices (address, owner, class, processors, country, registered_at, state)
         VALUES ($1, $2, $3, $4, $5, $6, $7)",
    )
    .bind(Raw(stamp.account))
    .bind(Raw(owner))
    .bind(Raw(class))
    .bind(i64::from(processors))
    .bind(device.place.country)
    .bind(stamp.time)
    .bind(pack(&device))
    .execute(db)
    .await?;
    Ok(())
}

pub async fn device_updated(db: &mut Connection, event: &DeviceUpdated) -> Result<()> {
    change_device(db, event.stamp, |device| {
        (device.worker, device.share, device.place) = (event.worker, event.share, event.place.clone());
    })
    .await
}

pub async fn device_retired(db: &mut Connection, event: &DeviceRetired) -> Result<()> {
    change_device(db, event.stamp, |device| {
        (device.retired_at, device.cooled_at) = (event.stamp.time, event.cooled_at);
    })
    .await
}

pub async fn device_closed(db: &mut Connection, event: &DeviceClosed) -> Result<()> {
    change_device(db, event.stamp, |device| device.stake = DeviceStake::default()).await?;
    query("UPDATE devices SET closed_at = $2 WHERE address = $1")
        .bind(Raw(event.stamp.account))
        .bind(event.stamp.time)
        .execute(&mut *db)
        .await?;
    Total::Burned.add(db, event.burned).await
}

pub async fn stake_changed(db: &mut Connection, event: &StakeChanged) -> Result<()> {
    change_device(db, event.stamp, |device| device.stake = event.stake).await?;
    let (device, holder) = (Raw(event.stamp.account), Raw(event.holder));
    let write = if event.action == StakeAction::Withdrawn && event.holding.is_empty() {
        query("DELETE FROM positions WHERE device = $1 AND holder = $2").bind(device).bind(holder)
    } else {
        query(
            "INSERT INTO positions (device, holder, state) VALUES ($1, $2, $3)
             ON CONFLICT (device, holder) DO UPDATE SET state = $3",
        )
        .bind(device)
        .bind(holder)
        .bind(pack(&event.holding))
    };
    write.execute(db).await?;
    Ok(())
}

pub async fn pool_funded(db: &mut Connection, event: &PoolFunded) -> Result<()> {
    change_device(db, event.stamp, |device| device.stake = event.stake).await
}

pub async fn slash_opened(db: &mut Connection, event: &SlashOpened) -> Result<()> {
    change_device(db, event.stamp, |device| device.case = Some(event.case)).await?;
    query("INSERT INTO slashes (device, sequence, opened_at, state) VALUES ($1, $2, $3, $4)")
        .bind(Raw(event.stamp.account))
        .bind(i64::try_from(event.stamp.sequence)?)
        .bind(event.stamp.time)
        .bind(pack(&event.case))
        .execute(db)
        .await?;
    Ok(())
}

pub async fn slash_dismissed(db: &mut Connection, event: &SlashDismissed) -> Result<()> {
    change_device(db, event.stamp, |device| device.case = None).await?;
    end_case(db, event.stamp, None).await
}

pub async fn slash_executed(db: &mut Connection, event: &SlashExecuted) -> Result<()> {
    change_device(db, event.stamp, |device| (device.case, device.stake) = (None, event.stake)).await?;
    end_case(db, event.stamp, Some(event.burned)).await?;
    Total::Burned.add(db, event.burned).await
}

async fn end_case(db: &mut Connection, stamp: Stamp, burned: Option<u64>) -> Result<()> {
    query("UPDATE slashes SET ended_at = $2, burned = $3 WHERE device = $1 AND ended_at IS NULL")
        .bind(Raw(stamp.account))
        .bind(stamp.time)
        .bind(burned.map(Amount))
        .execute(db)
        .await?;
    Ok(())
}

async fn change_device(db: &mut Connection, stamp: Stamp, change: impl FnOnce(&mut Device)) -> Result<()> {
    let stored = query_scalar("SELECT state FROM devices WHERE address = $1").bind(Raw(stamp.account));
    let Packed(mut device): Packed<Device> = stored.fetch_one(&mut *db).await?;
    let staked_before = device.stake.total()?;
    change(&mut device);
    device.sequence = stamp.sequence;
    query("UPDATE devices SET country = $2, retired_at = $3, state = $4 WHERE address = $1")
        .bind(Raw(stamp.account))
        .bind(device.place.country)
        .bind(device.is_retired().then_some(device.retired_at))
        .bind(pack(&device))
        .execute(&mut *db)
        .await?;
    let staked = device.stake.total()?;
    Total::Staked.replace_part(db, staked_before, staked).await
}
