//! Supply and prices, by class and by country.

use axum::Json;
use ionet_client::api::{Page, choices};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::error::Reply;
use super::filters::{class_named, country_named, kind_named};
use super::input::{Pager, Query};
use crate::countries;
use crate::derived::census::{self, ALL, Cell, Key};
use crate::replies::{ByState, DeviceState, Segment, dollars};
use crate::view::{Chain, View};

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Grouping {
    #[default]
    Class,
    Country,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct MarketQuery {
    /// A row for each `class`, which is the default, or for each `country` and kind.
    #[param(inline)]
    by: Option<Grouping>,
    /// A class's name. One that the network does not have is an error.
    class: Option<String>,
    #[param(value_type = Option<choices::ProcessorKind>, inline)]
    kind: Option<String>,
    /// ISO 3166-1 alpha-2.
    country: Option<String>,
    limit: Option<u32>,
    /// The last page's `next`.
    cursor: Option<String>,
}

/// How many devices and processors are in each state, and what the available ones ask.
#[utoipa::path(get, path = "/v1/market", params(MarketQuery),
    responses((status = OK, description = "A page of segments", body = Page<Segment>)))]
pub async fn market(Query(query): Query<MarketQuery>, View { mut db, chain }: View) -> Reply<Page<Segment>> {
    let pager = Pager::<String>::new(query.limit, query.cursor.as_deref())?;
    let class = query.class.as_deref().map(|name| class_named(&chain, name)).transpose()?;
    let country = query.country.as_deref().map(country_named).transpose()?;
    let kind = query.kind.as_deref().map(kind_named).transpose()?;
    let by = query.by.unwrap_or_default();
    let cells = match by {
        Grouping::Class => census::classes_in(&mut db, country.as_deref().unwrap_or(ALL)).await?,
        Grouping::Country => census::countries_of(&mut db, class.as_deref().unwrap_or(ALL)).await?,
    };
    let mut rows = Vec::new();
    for (key, cell) in cells {
        let name = match by {
            Grouping::Class => &key.class,
            Grouping::Country => &key.country,
        };
        let place = format!("{}.{name}", key.kind);
        let is_wanted = class.as_ref().is_none_or(|class| key.class == *class)
            && country.as_ref().is_none_or(|country| key.country == *country)
            && kind.is_none_or(|kind| key.kind == kind);
        if is_wanted && pager.after.as_ref().is_none_or(|after| place > *after) {
            rows.push((place, segment(&chain, key, &cell)?));
        }
    }
    rows.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(Json(pager.page(rows)))
}

fn segment(chain: &Chain, key: Key, cell: &Cell) -> anyhow::Result<Segment> {
    let processors = by_state(chain, [cell.processors]);
    let mean = cell.price_sum.checked_div(processors.available.into()).map(u64::try_from).transpose()?;
    let point = countries::point(&key.country);
    Ok(Segment {
        kind: key.kind,
        class: Some(key.class).filter(|class| class != ALL),
        country: Some(key.country).filter(|country| country != ALL),
        latitude: point.map(|[latitude, _]| latitude.to_string()),
        longitude: point.map(|[_, longitude]| longitude.to_string()),
        devices: by_state(chain, [cell.devices]),
        processors,
        lowest_price: cell.lowest_price.filter(|_| mean.is_some()).map(dollars),
        mean_price: mean.map(dollars),
    })
}

/// Adds up the census's counts, and applies what affects all devices alike.
pub fn by_state(chain: &Chain, counts: impl IntoIterator<Item = [u64; 8]>) -> ByState {
    let mut sums = [0; 8];
    for (state, count) in counts.into_iter().flat_map(|counts| DeviceState::ALL.into_iter().zip(counts)) {
        sums[if state == DeviceState::Available { chain.best_state() } else { state } as usize] += count;
    }
    let [closed, rented, retired, understaked, unlisted, unproven, paused, available] = sums;
    ByState { available, rented, paused, unproven, unlisted, understaked, retired, closed }
}
