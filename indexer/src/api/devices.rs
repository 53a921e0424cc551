use anyhow::Result;
use axum::Json;
use ionet_client::Pubkey;
use ionet_client::api::{Page, Reliability};
use ionet_client::economics::hours::{DAY, HOUR};
use ionet_client::epoch::DeviceLine;
use ionet_client::events::ListingChanged;
use ionet_client::market::state::EndReason;
use ionet_client::staking::state::{self, Holding, SlashCase};
use serde::Deserialize;
use sqlx::{query_as, query_scalar};
use utoipa::IntoParams;

use super::error::{Refusal, Reply};
use super::input::{Address, PageQuery, Pager, Path, Query, Ranked};
use super::wallets::position;
use crate::database::{Amount, Connection, Packed, Raw, Utf8};
use crate::replies::*;
use crate::view::{Chain, View};

const RELIABILITY_SPAN: u32 = 30 * DAY;
const RECENT_HOURS: i64 = 24;

/// An address, its device, and when that closed.
type Row = (Raw<Pubkey>, Packed<state::Device>, Option<i64>);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DeviceQuery {
    #[param(value_type = Option<String>)]
    owner: Option<Address>,
    /// A class's name. One that the network does not have is an error.
    class: Option<String>,
    /// ISO 3166-1 alpha-2.
    country: Option<String>,
    /// From 1 to 200. The default is 50.
    limit: Option<u32>,
    /// The last page's `next`.
    cursor: Option<String>,
}

/// Every device ever registered, newest first.
#[utoipa::path(get, path = "/v1/devices", params(DeviceQuery),
    responses((status = OK, description = "A page of devices", body = Page<Device>)))]
pub async fn devices(Query(query): Query<DeviceQuery>, View { mut db, chain }: View) -> Reply<Page<Device>> {
    let pager = Pager::<Ranked<i64>>::new(query.limit, query.cursor.as_deref())?;
    let class = query.class.map(|name| class_named(&chain, &name)).transpose()?;
    let country = query.country.as_deref().map(country_named).transpose()?;
    let Ranked(time, address) = pager.after_or(i64::MAX);
    let rows: Vec<Row> = query_as(
        "SELECT address, state, closed_at FROM devices
         WHERE (registered_at, address) < ($1, $2)
           AND ($3 IS NULL OR owner = $3) AND ($4 IS NULL OR class = $4) AND ($5 IS NULL OR country = $5)
         ORDER BY registered_at DESC, address DESC LIMIT $6",
    )
    .bind(time)
    .bind(Raw(address))
    .bind(query.owner.map(Address::raw))
    .bind(class)
    .bind(country)
    .bind(pager.rows())
    .fetch_all(&mut *db)
    .await?;
    let mut devices = Vec::new();
    for row in rows {
        let device = describe(&mut db, &chain, &row).await?;
        devices.push((Ranked(device.registered_at, row.0.0), device));
    }
    Ok(Json(pager.page(devices)))
}

/// One device, with its recent hours, its slashes and a page of its positions.
#[utoipa::path(get, path = "/v1/devices/{address}", params(("address" = String, Path), PageQuery),
    responses((status = OK, description = "The device", body = DeviceDetail)))]
pub async fn device(
    Path(Address(address)): Path<Address>,
    Query(query): Query<PageQuery>,
    View { mut db, chain }: View,
) -> Reply<DeviceDetail> {
    let pager = Pager::<Pubkey>::new(query.limit, query.cursor.as_deref())?;
    let row: Option<Row> = query_as("SELECT address, state, closed_at FROM devices WHERE address = $1")
        .bind(Raw(address))
        .fetch_optional(&mut *db)
        .await?;
    let row = row.ok_or_else(|| Refusal::NotFound(format!("there is no device at {address}")))?;
    let (_, Packed(stored), _) = &row;

    let holdings: Vec<(Raw<Pubkey>, Packed<Holding>)> = query_as(
        "SELECT holder, state FROM positions WHERE device = $1 AND holder > $2 ORDER BY holder LIMIT $3",
    )
    .bind(Raw(address))
    .bind(pager.after_address())
    .bind(pager.rows())
    .fetch_all(&mut *db)
    .await?;
    let mut positions = Vec::new();
    for (Raw(holder), Packed(holding)) in holdings {
        positions.push((holder, position(&address, stored, &holder, holding, chain.now)?));
    }
    Ok(Json(DeviceDetail {
        device: describe(&mut db, &chain, &row).await?,
        last_proof: lines(&mut db, &address, &stored.name, Some("proven"), 1).await?.pop(),
        hours: lines(&mut db, &address, &stored.name, None, RECENT_HOURS).await?,
        positions: pager.page(positions),
        slashes: slashes(&mut db, &address).await?,
    }))
}

/// The address of the class with this name.
pub fn class_named(chain: &Chain, name: &str) -> Result<Raw<Pubkey>, Refusal> {
    let class = chain.classes.values().find(|class| class.name.eq_ignore_ascii_case(name));
    class.map(|class| Raw(class.stamp.account)).ok_or_else(|| {
        let mut names: Vec<&str> = chain.classes.values().map(|class| class.name.as_str()).collect();
        names.sort_unstable();
        Refusal::BadRequest(format!("there is no class `{name}`; the classes are {}", names.join(", ")))
    })
}

pub fn country_named(code: &str) -> Result<Utf8, Refusal> {
    if code.len() != 2 || !code.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        return Err(Refusal::BadRequest("`country` must be a code of two letters, such as IN".into()));
    }
    Ok(Utf8(code.to_ascii_uppercase()))
}

/// Only hours with a line count, so an hour that the oracle missed costs no device anything.
pub async fn reliability(db: &mut Connection, chain: &Chain, device: &Pubkey) -> Result<Reliability> {
    let first_hour = chain.network.hour_at(chain.now).saturating_sub(RELIABILITY_SPAN / HOUR);
    let (hours, good_hours): (i64, i64) = query_as(
        "SELECT COUNT(*), COUNT(CASE WHEN verdict IN ('proven', 'rented') THEN 1 END)
         FROM epoch_lines WHERE device = $1 AND hour >= $2",
    )
    .bind(Raw(*device))
    .bind(i64::from(first_hour))
    .fetch_one(&mut *db)
    .await?;
    let endings: Vec<(String, i64)> = query_as(
        "SELECT end_reason, COUNT(*) FROM leases WHERE device = $1 AND ended_at >= $2 GROUP BY end_reason",
    )
    .bind(Raw(*device))
    .bind(chain.now - i64::from(RELIABILITY_SPAN))
    .fetch_all(db)
    .await?;
    let ended = |reason: EndReason| {
        u32::try_from(endings.iter().find(|(name, _)| name == reason.name()).map_or(0, |&(_, count)| count))
    };
    Ok(Reliability {
        hours: hours.try_into()?,
        good_hours: good_hours.try_into()?,
        declined: ended(EndReason::Declined)?,
        unready: ended(EndReason::Unready)?,
        abandoned: ended(EndReason::HostLost)?,
    })
}

async fn describe(db: &mut Connection, chain: &Chain, row: &Row) -> Result<Device> {
    let (Raw(address), Packed(device), closed_at) = row;
    let listing: Option<Packed<ListingChanged>> =
        query_scalar("SELECT state FROM listings WHERE device = $1")
            .bind(Raw(*address))
            .fetch_optional(&mut *db)
            .await?;
    let listing = listing.as_ref().map(|Packed(listing)| listing);
    let proven_hour: Option<Option<i64>> =
        query_scalar("SELECT attested_proven_hour FROM epoch_lines WHERE hour = $1 AND device = $2")
            .bind(chain.newest_matured().map(|root| i64::from(root.hour)))
            .bind(Raw(*address))
            .fetch_optional(&mut *db)
            .await?;
    let state = match closed_at {
        Some(_) => DeviceState::Closed,
        None => chain.state_of(device, listing, proven_hour.flatten().map(u32::try_from).transpose()?)?,
    };
    let (class, pools) = (chain.class(&device.class)?, device.stake.at(chain.now)?);
    let stake = Stake {
        owner: io(device.stake.owner_stake(chain.now)?),
        required: io(chain.required_stake(device)?),
        total: io(pools.total()?),
        active: io(pools.active.tokens),
        cooling: io(pools.cooling.tokens),
        stakers_share_bps: device.share.at(chain.now).0,
    };
    Ok(Device {
        address: address.to_string(),
        name: device.name.clone(),
        owner: device.owner.to_string(),
        worker: device.worker.to_string(),
        class: class.name.clone(),
        kind: kind_name(class.terms.kind).into(),
        processors: device.processors,
        country: country_code(&device.place),
        city: device.place.city.clone(),
        link: link_name(device.place.link).into(),
        state,
        registered_at: device.registered_at,
        retired_at: moment(device.retired_at),
        stake,
        price: listing.map(|listing| dollars(listing.terms.price)),
        available_until: listing.map(|listing| listing.terms.available_until),
        lease: listing.and_then(|listing| listing.occupant).map(|lease| lease.to_string()),
        latest: lines(db, address, &device.name, None, 1).await?.pop(),
        reliability: reliability(db, chain, address).await?,
    })
}

/// A device's newest lines, of one verdict or of any.
async fn lines(
    db: &mut Connection,
    device: &Pubkey,
    name: &str,
    verdict: Option<&str>,
    most: i64,
) -> Result<Vec<EpochLine>> {
    let rows: Vec<(i64, Packed<DeviceLine>)> = query_as(
        "SELECT hour, state FROM epoch_lines WHERE device = $1 AND ($2 IS NULL OR verdict = $2)
         ORDER BY hour DESC LIMIT $3",
    )
    .bind(Raw(*device))
    .bind(verdict)
    .bind(most)
    .fetch_all(db)
    .await?;
    rows.into_iter().map(|(hour, Packed(line))| Ok(EpochLine::new(hour.try_into()?, &line, name))).collect()
}

/// Cases are days apart, so they need no paging.
async fn slashes(db: &mut Connection, device: &Pubkey) -> Result<Vec<Slash>> {
    type Row = (Packed<SlashCase>, i64, Option<i64>, Option<Amount>);
    let rows: Vec<Row> = query_as(
        "SELECT state, opened_at, ended_at, burned FROM slashes WHERE device = $1 ORDER BY sequence DESC",
    )
    .bind(Raw(*device))
    .fetch_all(db)
    .await?;
    let slash = |(Packed(case), opened_at, ended_at, burned): Row| Slash {
        state: match (ended_at, &burned) {
            (None, _) => SlashState::Open,
            (_, None) => SlashState::Dismissed,
            (_, Some(_)) => SlashState::Executed,
        },
        amount: io(case.amount),
        burned: burned.map(|Amount(burned)| io(burned)),
        evidence_hash: hex::encode(case.evidence),
        opened_at,
        appeal_ends_at: case.appeal_ends_at,
        ended_at,
    };
    Ok(rows.into_iter().map(slash).collect())
}
