//! The market program's events. Clusters and leases are stored as the program's own accounts, less
//! the few fields that no event carries, and stay after they close.

use anyhow::Result;
use ionet_client::Signature;
use ionet_client::events::*;
use ionet_client::market::state::{Cluster, EndReason, Lease, LotKind};
use sqlx::{query, query_scalar};

use crate::database::{Amount, Connection, Packed, Raw, Total, pack};

pub async fn token_changed(db: &mut Connection, event: &TokenChanged) -> Result<()> {
    query("INSERT INTO tokens (mint, state) VALUES ($1, $2) ON CONFLICT (mint) DO UPDATE SET state = $2")
        .bind(Raw(event.mint))
        .bind(pack(event))
        .execute(db)
        .await?;
    Ok(())
}

pub async fn listing_changed(db: &mut Connection, event: &ListingChanged) -> Result<()> {
    query(
        "INSERT INTO listings (device, price, occupant, state) VALUES ($1, $2, $3, $4)
         ON CONFLICT (device) DO UPDATE SET price = $2, occupant = $3, state = $4",
    )
    .bind(Raw(event.device))
    .bind(Amount(event.terms.price))
    .bind(event.occupant.map(Raw))
    .bind(pack(event))
    .execute(db)
    .await?;
    Ok(())
}

pub async fn listing_closed(db: &mut Connection, event: &ListingClosed) -> Result<()> {
    query("DELETE FROM listings WHERE device = $1").bind(Raw(event.device)).execute(db).await?;
    Ok(())
}

pub async fn cluster_opened(db: &mut Connection, event: &ClusterOpened, signature: Signature) -> Result<()> {
    let ClusterOpened { stamp, renter, .. } = *event;
    query("INSERT INTO clusters (address, renter, signature, opened_at, state) VALUES ($1, $2, $3, $4, $5)")
        .bind(Raw(stamp.account))
        .bind(Raw(renter))
        .bind(Raw(signature))
        .bind(stamp.time)
        .bind(pack(&opened_cluster(event)))
        .execute(db)
        .await?;
    Ok(())
}

pub async fn cluster_changed(db: &mut Connection, event: &ClusterChanged) -> Result<()> {
    let ClusterChanged { stamp, action, amount, delegate, status, funds } = *event;
    let stored = query_scalar("SELECT state FROM clusters WHERE address = $1").bind(Raw(stamp.account));
    let Packed(before): Packed<Cluster> = stored.fetch_one(&mut *db).await?;
    query("UPDATE clusters SET ended_at = $2, closed_at = $3, state = $4 WHERE address = $1")
        .bind(Raw(stamp.account))
        .bind(status.end.map(|_| status.ended_at))
        .bind((action == ClusterAction::Closed).then_some(stamp.time))
        .bind(pack(&Cluster { sequence: stamp.sequence, delegate, status, funds, ..before }))
        .execute(&mut *db)
        .await?;
    if action == ClusterAction::Burned {
        Total::Burned.add(db, amount).await?;
    }
    Ok(())
}

pub async fn lease_reserved(db: &mut Connection, event: &LeaseReserved) -> Result<()> {
    let LeaseReserved { stamp, cluster, device, terms, .. } = *event;
    query("INSERT INTO leases (address, cluster, device, reserved_at, state) VALUES ($1, $2, $3, $4, $5)")
        .bind(Raw(stamp.account))
        .bind(Raw(cluster))
        .bind(Raw(device))
        .bind(terms.reserved_at)
        .bind(pack(&reserved_lease(event)))
        .execute(db)
        .await?;
    Ok(())
}

pub async fn lease_changed(
    db: &mut Connection,
    event: &LeaseChanged,
    signature: Signature,
    id: i64,
) -> Result<()> {
    let LeaseChanged { stamp, ref action, status } = *event;
    let stored = query_scalar("SELECT state FROM leases WHERE address = $1").bind(Raw(stamp.account));
    let Packed(before): Packed<Lease> = stored.fetch_one(&mut *db).await?;
    let lease = Lease { sequence: stamp.sequence, status, ..before };
    let (decline_text, receipts) = match action {
        LeaseAction::Declined { reason } => (Some(reason.as_bytes()), None),
        LeaseAction::Checkpointed { receipts, .. } | LeaseAction::Finished { receipts, .. } => {
            (None, *receipts)
        }
        _ => (None, None),
    };
    query(
        "UPDATE leases SET ended_at = $2, end_reason = $3, decline_text = COALESCE($4, decline_text),
         closed_at = $5, state = $6 WHERE address = $1",
    )
    .bind(Raw(stamp.account))
    .bind(status.end.map(|_| status.ended_at))
    .bind(status.end.map(EndReason::name))
    .bind(decline_text)
    .bind((*action == LeaseAction::Closed).then_some(stamp.time))
    .bind(pack(&lease))
    .execute(&mut *db)
    .await?;

    let Some(receipts) = receipts else { return Ok(()) };
    query(
        "INSERT INTO inference_batches (event, lease, cluster, device, anchored_at, signature, state)
         VALUES ($1, $2, $3, $4, $5, $6, $7)",
    )
    .bind(id)
    .bind(Raw(stamp.account))
    .bind(Raw(lease.cluster))
    .bind(Raw(lease.device))
    .bind(stamp.time)
    .bind(Raw(signature))
    .bind(pack(&receipts))
    .execute(&mut *db)
    .await?;
    Total::Inferences.add(db, receipts.count.into()).await
}

pub async fn lot_changed(db: &mut Connection, event: &LotChanged) -> Result<()> {
    let address = Raw(event.stamp.account);
    if event.remaining == 0 {
        query("DELETE FROM lots WHERE address = $1").bind(address).execute(&mut *db).await?;
        // The next lot at this address counts from 1 again.
        query("DELETE FROM sequences WHERE account = $1").bind(address).execute(&mut *db).await?;
    } else {
        query("INSERT INTO lots (address, state) VALUES ($1, $2) ON CONFLICT (address) DO UPDATE SET state = $2")
            .bind(address)
            .bind(pack(event))
            .execute(&mut *db)
            .await?;
    }
    match (event.kind, event.action) {
        (LotKind::Fees, LotAction::Sold { io, .. }) => Total::Burned.add(db, io).await,
        _ => Ok(()),
    }
}
