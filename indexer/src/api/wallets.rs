use axum::Json;
use ionet_client::Pubkey;
use ionet_client::staking::state::{Device, Holding};
use sqlx::query_as;

use super::error::Reply;
use super::input::{Address, PageQuery, Pager, Path, Query};
use crate::database::{Amount, Packed, Raw};
use crate::epochs::history;
use crate::replies::{Position, Wallet, io, moment};
use crate::view::View;

/// A wallet's rewards and a page of its positions. One that has done nothing has zeros.
#[utoipa::path(get, path = "/v1/wallets/{address}", params(("address" = String, Path), PageQuery),
    responses((status = OK, description = "The wallet", body = Wallet)))]
pub async fn wallet(
    Path(Address(wallet)): Path<Address>,
    Query(query): Query<PageQuery>,
    View { mut db, chain }: View,
) -> Reply<Wallet> {
    let pager = Pager::<Pubkey>::new(query.limit, query.cursor.as_deref())?;
    let holdings: Vec<(Raw<Pubkey>, Packed<Device>, Packed<Holding>)> = query_as(
        "SELECT positions.device, devices.state, positions.state
         FROM positions JOIN devices ON devices.address = positions.device
         WHERE positions.holder = $1 AND positions.device > $2 ORDER BY positions.device LIMIT $3",
    )
    .bind(Raw(wallet))
    .bind(pager.after_address())
    .bind(pager.rows())
    .fetch_all(&mut *db)
    .await?;
    let mut positions = Vec::new();
    for (Raw(address), Packed(device), Packed(holding)) in holdings {
        positions.push((address, position(&address, &device, &wallet, holding, chain.now)?));
    }

    let claimant: Option<(Raw<Pubkey>, Amount)> =
        query_as("SELECT destination, claimed FROM claimants WHERE wallet = $1")
            .bind(Raw(wallet))
            .fetch_optional(&mut *db)
            .await?;
    let (destination, claimed) =
        claimant.map_or((None, 0), |(Raw(account), Amount(claimed))| (Some(account.to_string()), claimed));
    let claim = history::claim(&mut db, chain.newest_matured().map(|root| root.hour), &wallet).await?;
    let (hour, proof) = claim.map_or((None, None), |(hour, proof)| (Some(hour), proof));
    let lifetime = proof.as_ref().map_or(0, |proof| proof.lifetime);
    Ok(Json(Wallet {
        address: wallet.to_string(),
        hour,
        lifetime: io(lifetime),
        claimed: io(claimed),
        claimable: io(lifetime.saturating_sub(claimed)),
        proof,
        destination,
        positions: pager.page(positions),
    }))
}

pub fn position(
    address: &Pubkey,
    device: &Device,
    holder: &Pubkey,
    holding: Holding,
    now: i64,
) -> anyhow::Result<Position> {
    let pools = device.stake.at(now)?;
    Ok(Position {
        device: address.to_string(),
        device_name: device.name.clone(),
        holder: holder.to_string(),
        active: io(pools.active.value_floor(holding.shares)?),
        cooling: io(pools.cooling.value_floor(holding.cooling_shares)?),
        free_at: moment(holding.free_at),
    })
}
