use anyhow::Result;
use axum::Json;
use ionet_client::api::Page;
use ionet_client::economics::decimal;
use ionet_client::market::state::{self, Receipts};
use ionet_client::staking::state::Device;
use ionet_client::{Pubkey, Signature};
use serde::Deserialize;
use sqlx::query_as;
use utoipa::IntoParams;

use super::error::{Refusal, Reply};
use super::input::{Address, PageQuery, Pager, Path, Query, Ranked};
use crate::database::{Packed, Raw, Utf8};
use crate::replies::{Cluster, ClusterDetail, InferenceBatch, Lease, RentalState, dollars, moment};
use crate::view::{Chain, View};

/// An address, its cluster, the transaction that opened it, and when it opened and closed.
type ClusterRow = (Raw<Pubkey>, Packed<state::Cluster>, Raw<Signature>, i64, Option<i64>);
/// An address, its lease, why it was declined, when it closed, and its device.
type LeaseRow = (Raw<Pubkey>, Packed<state::Lease>, Option<Utf8>, Option<i64>, Option<Packed<Device>>);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ClusterQuery {
    #[param(value_type = Option<String>)]
    renter: Option<Address>,
    /// Only clusters that have leased this device.
    #[param(value_type = Option<String>)]
    device: Option<Address>,
    /// From 1 to 200. The default is 50.
    limit: Option<u32>,
    /// The last page's `next`.
    cursor: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct InferenceQuery {
    #[param(value_type = Option<String>)]
    cluster: Option<Address>,
    #[param(value_type = Option<String>)]
    device: Option<Address>,
    /// From 1 to 200. The default is 50.
    limit: Option<u32>,
    /// The last page's `next`.
    cursor: Option<String>,
}

/// Every cluster ever opened, newest first.
#[utoipa::path(get, path = "/v1/clusters", params(ClusterQuery),
    responses((status = OK, description = "A page of clusters", body = Page<Cluster>)))]
pub async fn clusters(
    Query(query): Query<ClusterQuery>,
    View { mut db, chain }: View,
) -> Reply<Page<Cluster>> {
    let pager = Pager::<Ranked<i64>>::new(query.limit, query.cursor.as_deref())?;
    let Ranked(time, address) = pager.after_or(i64::MAX);
    let rows: Vec<ClusterRow> = query_as(
        "SELECT address, state, signature, opened_at, closed_at FROM clusters
         WHERE (opened_at, address) < ($1, $2) AND ($3 IS NULL OR renter = $3)
           AND ($4 IS NULL OR address IN (SELECT cluster FROM leases WHERE device = $4))
         ORDER BY opened_at DESC, address DESC LIMIT $5",
    )
    .bind(time)
    .bind(Raw(address))
    .bind(query.renter.map(Address::raw))
    .bind(query.device.map(Address::raw))
    .bind(pager.rows())
    .fetch_all(&mut *db)
    .await?;
    let mut clusters = Vec::new();
    for row in rows {
        let (Raw(address), cluster) = (row.0, describe_cluster(&chain, row)?);
        clusters.push((Ranked(cluster.opened_at, address), cluster));
    }
    Ok(Json(pager.page(clusters)))
}

/// One cluster, with a page of its leases.
#[utoipa::path(get, path = "/v1/clusters/{address}", params(("address" = String, Path), PageQuery),
    responses((status = OK, description = "The cluster", body = ClusterDetail)))]
pub async fn cluster(
    Path(address): Path<Address>,
    Query(query): Query<PageQuery>,
    View { mut db, chain }: View,
) -> Reply<ClusterDetail> {
    let pager = Pager::<Ranked<i64>>::new(query.limit, query.cursor.as_deref())?;
    let row: Option<ClusterRow> =
        query_as("SELECT address, state, signature, opened_at, closed_at FROM clusters WHERE address = $1")
            .bind(address.raw())
            .fetch_optional(&mut *db)
            .await?;
    let row = row.ok_or_else(|| Refusal::NotFound(format!("there is no cluster at {}", address.0)))?;
    let Ranked(time, lease) = pager.after_or(i64::MIN);
    let rows: Vec<LeaseRow> = query_as(
        "SELECT leases.address, leases.state, leases.decline_text, leases.closed_at, devices.state
         FROM leases LEFT JOIN devices ON devices.address = leases.device
         WHERE leases.cluster = $1 AND (leases.reserved_at, leases.address) > ($2, $3)
         ORDER BY leases.reserved_at, leases.address LIMIT $4",
    )
    .bind(address.raw())
    .bind(time)
    .bind(Raw(lease))
    .bind(pager.rows())
    .fetch_all(&mut *db)
    .await?;
    let mut leases = Vec::new();
    for lease in rows {
        let (Raw(address), lease) = (lease.0, describe_lease(&chain, &row.1.0, lease)?);
        leases.push((Ranked(lease.reserved_at, address), lease));
    }
    Ok(Json(ClusterDetail { cluster: describe_cluster(&chain, row)?, leases: pager.page(leases) }))
}

/// The batches of inference receipts that checkpoints have anchored, newest first.
#[utoipa::path(get, path = "/v1/inferences", params(InferenceQuery),
    responses((status = OK, description = "A page of batches", body = Page<InferenceBatch>)))]
pub async fn inferences(Query(query): Query<InferenceQuery>, mut view: View) -> Reply<Page<InferenceBatch>> {
    type Row = (i64, Raw<Pubkey>, Raw<Pubkey>, Raw<Pubkey>, i64, Raw<Signature>, Packed<Receipts>);
    let pager = Pager::<i64>::new(query.limit, query.cursor.as_deref())?;
    let rows: Vec<Row> = query_as(
        "SELECT event, cluster, lease, device, anchored_at, signature, state FROM inference_batches
         WHERE event < $1 AND ($2 IS NULL OR cluster = $2) AND ($3 IS NULL OR device = $3)
         ORDER BY event DESC LIMIT $4",
    )
    .bind(pager.after.unwrap_or(i64::MAX))
    .bind(query.cluster.map(Address::raw))
    .bind(query.device.map(Address::raw))
    .bind(pager.rows())
    .fetch_all(&mut *view.db)
    .await?;
    let batch = |(event, cluster, lease, device, anchored_at, Raw(signature), Packed(receipts)): Row| {
        let [cluster, lease, device] = [cluster, lease, device].map(|Raw(address)| address.to_string());
        let signature = signature.to_string();
        let (root, count) = (hex::encode(receipts.root), receipts.count);
        (event, InferenceBatch { cluster, lease, device, root, count, anchored_at, signature })
    };
    Ok(Json(pager.page(rows.into_iter().map(batch).collect())))
}

fn rental_state(has_started: bool, has_ended: bool, closed_at: Option<i64>) -> RentalState {
    match closed_at {
        Some(_) => RentalState::Closed,
        None if has_ended => RentalState::Ended,
        None if has_started => RentalState::Running,
        None => RentalState::Starting,
    }
}

fn describe_cluster(chain: &Chain, row: ClusterRow) -> Result<Cluster> {
    let (Raw(address), Packed(cluster), Raw(signature), opened_at, closed_at) = row;
    let (token, status, funds) = (chain.token(&cluster.mint)?, &cluster.status, &cluster.funds);
    let tokens = |amount: u64| decimal::format(amount, token.decimals);
    Ok(Cluster {
        address: address.to_string(),
        renter: cluster.renter.to_string(),
        payer: cluster.payer.to_string(),
        delegate: cluster.delegate.map(|delegate| delegate.to_string()),
        mint: cluster.mint.to_string(),
        symbol: token.terms.symbol(),
        state: rental_state(cluster.started_at().is_some(), status.end.is_some(), closed_at),
        end_reason: status.end.map(Into::into),
        nodes: cluster.order.nodes,
        active_nodes: status.active,
        hours: status.hours,
        hourly_budget: dollars(cluster.order.hourly_budget),
        opened_at,
        started_at: cluster.started_at(),
        expires_at: cluster.expires_at(),
        ended_at: moment(status.ended_at),
        closed_at,
        deposit: tokens(funds.deposited),
        earned: tokens(funds.earned),
        paid: tokens(funds.paid),
        fees: tokens(funds.fees),
        refund: tokens(funds.refunded),
        in_escrow: tokens(funds.owed()?),
        spec_hash: hex::encode(cluster.order.spec_hash),
        signature: signature.to_string(),
    })
}

fn describe_lease(chain: &Chain, cluster: &state::Cluster, row: LeaseRow) -> Result<Lease> {
    let (Raw(address), Packed(lease), decline_text, closed_at, device) = row;
    let (terms, status) = (&lease.terms, &lease.status);
    Ok(Lease {
        address: address.to_string(),
        device: lease.device.to_string(),
        device_name: device.map(|Packed(device)| device.name).unwrap_or_default(),
        payee: lease.payee.to_string(),
        state: rental_state(lease.metered_from(cluster).is_some(), status.end.is_some(), closed_at),
        end_reason: status.end.map(Into::into),
        decline_text: decline_text.map(|Utf8(text)| text),
        exit_status: (status.end == Some(state::EndReason::Finished)).then_some(status.exit_status),
        processors: terms.processors,
        hourly: dollars(terms.hourly),
        discount_bps: terms.discount_bps,
        reserved_at: terms.reserved_at,
        ready_at: moment(status.ready_at),
        metered_to: moment(status.metered_to),
        ended_at: moment(status.ended_at),
        served_seconds: status.served_seconds,
        inferences: status.inferences,
        cost: decimal::format(status.cost, chain.token(&cluster.mint)?.decimals),
    })
}
