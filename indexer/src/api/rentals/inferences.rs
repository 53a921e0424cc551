use axum::Json;
use ionet_client::api::Page;
use ionet_client::market::state::Receipts;
use ionet_client::{Pubkey, Signature};
use serde::Deserialize;
use utoipa::IntoParams;

use super::cluster_or_device;
use crate::api::error::Reply;
use crate::api::input::{Address, Pager, Query};
use crate::api::select::{Key, Select};
use crate::database::{Packed, Raw};
use crate::replies::{InferenceBatch, Order};
use crate::view::View;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct InferenceQuery {
    #[param(value_type = Option<String>)]
    cluster: Option<Address>,
    #[param(value_type = Option<String>)]
    device: Option<Address>,
    limit: Option<u32>,
    /// The last page's `next`.
    cursor: Option<String>,
}

/// The batches of inference receipts that checkpoints have anchored, newest first.
#[utoipa::path(get, path = "/v1/inferences", params(InferenceQuery),
    responses((status = OK, description = "A page of batches", body = Page<InferenceBatch>)))]
pub async fn inferences(Query(query): Query<InferenceQuery>, mut view: View) -> Reply<Page<InferenceBatch>> {
    type Row = (i64, Raw<Pubkey>, Raw<Pubkey>, Raw<Pubkey>, i64, Raw<Signature>, Packed<Receipts>);
    let pager = Pager::<i64>::new(query.limit, query.cursor.as_deref())?;
    let (group, device) = cluster_or_device(query.cluster, query.device);
    let rows: Vec<Row> = Select::new(
        "SELECT event, cluster, lease, device, anchored_at, signature, state FROM inference_batches",
    )
    .past(Order::Newest, group, &[Key::Number("event", pager.after.unwrap_or(i64::MAX))])
    .with_any("AND device = ?", device.map(Address::raw))
    .first(pager.rows())
    .rows(&mut view.db)
    .await?;
    let batch = |(event, cluster, lease, device, anchored_at, Raw(signature), Packed(receipts)): Row| {
        let [cluster, lease, device] = [cluster, lease, device].map(|Raw(address)| address.to_string());
        let (root, count, signature) = (hex::encode(receipts.root), receipts.count, signature.to_string());
        (event, InferenceBatch { cluster, lease, device, root, count, anchored_at, signature })
    };
    Ok(Json(pager.page(rows.into_iter().map(batch).collect())))
}
