use anyhow::Result;
use axum::Json;
use ionet_client::api::Page;
use ionet_client::economics::decimal;
use ionet_client::market::state::{self, Receipts};
use ionet_client::staking::state::Device;
use serde::Deserialize;
use sqlx::query_as;
use utoipa::IntoParams;

use super::error::{Refusal, Reply};
use super::input::{Address, PageQuery, Pager, Path, Query, Ranked};
use crate::database::Packed;
use crate::replies::{Cluster, ClusterDetail, InferenceBatch, Lease, RentalState, dollars, moment};
use crate::view::{Chain, View};

/// An address, its cluster, the transaction that opened it, and when it opened and closed.
type ClusterRow = (String, Packed<state::Cluster>, String, i64, Option<i64>);
/// An address, its lease, why it was declined, when it closed, and its device.
type LeaseRow = (String, Packed<state::Lease>, Option<String>, Option<i64>, Option<Packed<Device>>);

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
    .bind(address)
    .bind(query.renter.map(Address::text))
    .bind(query.device.map(Address::text))
    .bind(pager.rows())
    .fetch_all(&mut *db)
    .await?;
    let mut clusters = Vec::new();
    for row in rows {
        let cluster = describe_cluster(&chain, row)?;
        clusters.push((Ranked(cluster.opened_at, cluster.address.clone()), cluster));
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
            .bind(address.text())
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
    .bind(address.text())
    .bind(time)
    .bind(lease)
    .bind(pager.rows())
    .fetch_all(&mut *db)
    .await?;
    let mut leases = Vec::new();
    for lease in rows {
        let lease = describe_lease(&chain, &row.1.0, lease)?;
        leases.push((Ranked(lease.reserved_at, lease.address.clone()), lease));
    }
    Ok(Json(ClusterDetail { cluster: describe_cluster(&chain, row)?, leases: pager.page(leases) }))
}

/// The batches of inference receipts that checkpoints have anchored, newest first.
#[utoipa::path(get, path = "/v1/inferences", params(InferenceQuery),
    responses((status = OK, description = "A page of batches", body = Page<InferenceBatch>)))]
pub async fn inferences(Query(query): Query<InferenceQuery>, mut view: View) -> Reply<Page<InferenceBatch>> {
    type Row = (String, String, String, String, i64, String, Packed<Receipts>);
    let pager = Pager::<Ranked<i64>>::new(query.limit, query.cursor.as_deref())?;
    let Ranked(time, id) = pager.after_or(i64::MAX);
    let rows: Vec<Row> = query_as(
        "SELECT id, cluster, lease, device, anchored_at, signature, state FROM inference_batches
         WHERE (anchored_at, id) < ($1, $2) AND ($3 IS NULL OR cluster = $3) AND ($4 IS NULL OR device = $4)
         ORDER BY anchored_at DESC, id DESC LIMIT $5",
    )
    .bind(time)
    .bind(id)
    .bind(query.cluster.map(Address::text))
    .bind(query.device.map(Address::text))
    .bind(pager.rows())
    .fetch_all(&mut *view.db)
    .await?;
    let batch = |(id, cluster, lease, device, anchored_at, signature, Packed(receipts)): Row| {
        let (root, count) = (hex::encode(receipts.root), receipts.count);
        (
            Ranked(anchored_at, id),
            InferenceBatch { cluster, lease, device, root, count, anchored_at, signature },
        )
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
    let (address, Packed(cluster), signature, opened_at, closed_at) = row;
    let (token, status, funds) = (chain.token(&cluster.mint)?, &cluster.status, &cluster.funds);
    let tokens = |amount: u64| decimal::format(amount, token.decimals);
    Ok(Cluster {
        address,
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
        signature,
    })
}

fn describe_lease(chain: &Chain, cluster: &state::Cluster, row: LeaseRow) -> Result<Lease> {
    let (address, Packed(lease), decline_text, closed_at, device) = row;
    let (terms, status) = (&lease.terms, &lease.status);
    Ok(Lease {
        address,
        device: lease.device.to_string(),
        device_name: device.map(|Packed(device)| device.name).unwrap_or_default(),
        payee: lease.payee.to_string(),
        state: rental_state(lease.metered_from(cluster).is_some(), status.end.is_some(), closed_at),
        end_reason: status.end.map(Into::into),
        decline_text,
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
