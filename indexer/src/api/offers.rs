use axum::Json;
use ionet_client::Pubkey;
use ionet_client::api::{Offer, OfferQuery, Page};
use ionet_client::economics::{MicroUsd, decimal};
use ionet_client::events::ListingChanged;
use ionet_client::staking::state::{Device, ProcessorKind};
use sqlx::query_as;

use super::devices::{class_named, country_named, reliability};
use super::error::{Refusal, Reply};
use super::input::{Pager, Query, Ranked};
use super::proofs::indexed_root;
use crate::database::{Amount, Connection, Packed, Raw, Utf8};
use crate::replies::{DeviceState, country_code, kind_name, link_name};
use crate::view::{Chain, View};

const CANDIDATES_PER_READ: u16 = 256;

/// A listing, its device, and the hour of the proof that the root vouches for.
type Candidate = (Packed<ListingChanged>, Packed<Device>, i64);

/// The devices that can be reserved now, cheapest first.
#[utoipa::path(get, path = "/v1/offers", params(OfferQuery),
    responses((status = OK, description = "A page of offers", body = Page<Offer>)))]
pub async fn offers(Query(query): Query<OfferQuery>, View { mut db, chain }: View) -> Reply<Page<Offer>> {
    let pager = Pager::<Ranked<u64>>::new(query.limit, query.cursor.as_deref())?;
    let filter = Filter::new(query, &chain)?;
    let Some(hour) = chain.newest_matured().map(|root| root.hour) else {
        return Ok(Json(pager.page(Vec::new())));
    };
    // Without that hour's file, an empty list would be a guess.
    indexed_root(&mut db, hour).await?;

    // SQL narrows the search, and the market's own checks decide.
    let (mut offers, mut after) = (Vec::new(), pager.after.clone().unwrap_or(Ranked(0, Pubkey::default())));
    loop {
        let candidates = filter.candidates(&mut db, hour, &after).await?;
        let is_last = candidates.len() < CANDIDATES_PER_READ.into();
        for (Packed(listing), Packed(device), proven_hour) in candidates {
            after = Ranked(listing.terms.price, listing.device);
            let proven_hour = u32::try_from(proven_hour)?;
            if chain.state_of(&device, Some(&listing), Some(proven_hour))? == DeviceState::Available {
                offers.push((after.clone(), offer(&mut db, &chain, device, &listing, proven_hour).await?));
            }
            if i64::try_from(offers.len())? == pager.rows() {
                return Ok(Json(pager.page(offers)));
            }
        }
        if is_last {
            return Ok(Json(pager.page(offers)));
        }
    }
}

struct Filter {
    class: Option<Raw<Pubkey>>,
    kind: Option<String>,
    country: Option<Utf8>,
    processors: [u8; 2],
    price: [u64; 2],
    memory_mib: [u32; 2],
}

impl Filter {
    fn new(query: OfferQuery, chain: &Chain) -> Result<Self, Refusal> {
        let kinds = [ProcessorKind::Gpu, ProcessorKind::Cpu].map(kind_name);
        if query.kind.as_deref().is_some_and(|kind| !kinds.contains(&kind)) {
            return Err(Refusal::BadRequest("`kind` must be `gpu` or `cpu`".into()));
        }
        let price = |name: &str, text: Option<String>, default: u64| match text {
            Some(text) => decimal::parse(&text, MicroUsd::DECIMALS)
                .map_err(|error| Refusal::BadRequest(format!("`{name}`: {error}"))),
            None => Ok(default),
        };
        Ok(Self {
            class: query.class.map(|name| class_named(chain, &name)).transpose()?,
            kind: query.kind,
            country: query.country.as_deref().map(country_named).transpose()?,
            processors: [query.min_processors.unwrap_or(0), query.max_processors.unwrap_or(u8::MAX)],
            price: [price("min_price", query.min_price, 0)?, price("max_price", query.max_price, u64::MAX)?],
            memory_mib: [query.min_memory_mib.unwrap_or(0), query.max_memory_mib.unwrap_or(u32::MAX)],
        })
    }

    async fn candidates(
        &self,
        db: &mut Connection,
        hour: u32,
        after: &Ranked<u64>,
    ) -> sqlx::Result<Vec<Candidate>> {
        query_as(
            "SELECT listings.state, devices.state, epoch_lines.attested_proven_hour
             FROM listings
             JOIN devices ON devices.address = listings.device
             JOIN classes ON classes.address = devices.class
             JOIN epoch_lines ON epoch_lines.hour = $1 AND epoch_lines.device = listings.device
             WHERE listings.occupant IS NULL AND epoch_lines.attested_proven_hour IS NOT NULL
               AND (listings.price, listings.device) > ($2, $3)
               AND ($4 IS NULL OR devices.class = $4)
               AND ($5 IS NULL OR classes.kind = $5)
               AND ($6 IS NULL OR devices.country = $6)
               AND devices.processors BETWEEN $7 AND $8
               AND listings.price BETWEEN $9 AND $10
               AND classes.memory_mib BETWEEN $11 AND $12
             ORDER BY listings.price, listings.device LIMIT $13",
        )
        .bind(i64::from(hour))
        .bind(Amount(after.0))
        .bind(Raw(after.1))
        .bind(self.class)
        .bind(&self.kind)
        .bind(&self.country)
        .bind(i64::from(self.processors[0]))
        .bind(i64::from(self.processors[1]))
        .bind(Amount(self.price[0]))
        .bind(Amount(self.price[1]))
        .bind(i64::from(self.memory_mib[0]))
        .bind(i64::from(self.memory_mib[1]))
        .bind(i64::from(CANDIDATES_PER_READ))
        .fetch_all(db)
        .await
    }
}

async fn offer(
    db: &mut Connection,
    chain: &Chain,
    device: Device,
    listing: &ListingChanged,
    proven_hour: u32,
) -> anyhow::Result<Offer> {
    let class = chain.class(&device.class)?;
    Ok(Offer {
        device: listing.device,
        name: device.name,
        class: class.name.clone(),
        kind: kind_name(class.terms.kind).into(),
        processors: device.processors,
        memory_mib: class.terms.memory_mib,
        price: listing.terms.price,
        country: country_code(&device.place),
        link: link_name(device.place.link).into(),
        city: device.place.city,
        tokens: listing.terms.tokens.iter().map(Pubkey::to_string).collect(),
        available_until: listing.terms.available_until,
        proven_hour,
        reliability: reliability(db, chain, &listing.device).await?,
    })
}
