use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::str::FromStr;

use axum::Json;
use ionet_client::Pubkey;
use ionet_client::api::{Offer, OfferQuery, Page};
use ionet_client::economics::hours::{hour_start, seconds_between};
use ionet_client::economics::{MicroUsd, decimal};

use super::error::{Refusal, Reply};
use super::filters::{classes_named, country_named, facts_within, kind_named, link_from, reliability_from};
use super::input::{Pager, Query};
use super::profile::{Profile, profiles};
use super::proofs::kept_file;
use crate::countries;
use crate::database::Connection;
use crate::derived::census::{self, ALL};
use crate::derived::search::{BUDGET, Order, Search, Spot};
use crate::replies::{DeviceState, country_code, kind_name, link_name};
use crate::view::{Chain, View};

/// The most countries that one page looks in.
const COUNTRIES_PER_PAGE: usize = 16;

/// The devices that can be reserved now. With rare filters a page may be short, and still have a `next`.
#[utoipa::path(get, path = "/v1/offers", params(OfferQuery),
    responses((status = OK, description = "A page of offers", body = Page<Offer>)))]
pub async fn offers(Query(query): Query<OfferQuery>, View { mut db, chain }: View) -> Reply<Page<Offer>> {
    let pager = Pager::<Cursor>::new(query.limit, query.cursor.as_deref())?;
    let filter = Filter::new(&query, &chain)?;
    let root = chain.newest_matured().filter(|root| root.hour >= filter.proven_from);
    let Some(root) = root.filter(|_| chain.best_state() == filter.state) else {
        return Ok(Json(Page { items: Vec::new(), next: None }));
    };
    // Without that hour's file, an empty list would be a guess.
    kept_file(&mut db, root.hour).await?;

    // The search narrows, and the market's own checks decide.
    let (addresses, next) = filter.find(&mut db, pager.after.clone(), pager.most()).await?;
    let mut items = Vec::new();
    for profile in profiles(&mut db, &chain, &addresses).await? {
        items.extend(filter.offer(&chain, profile)?);
    }
    Ok(Json(Page { items, next: next.map(|next| next.to_string()) }))
}

/// A country to look in, with its distance, so that the nearest sort first.
type Area = (u32, String);

/// Where to go on from: after a spot in an area, or at the area's start.
#[derive(Clone)]
struct Cursor(Area, Option<Spot>);

impl Display for Cursor {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self((distance, country), spot) = self;
        write!(formatter, "{distance}.{}", country.trim_start_matches(ALL))?;
        spot.map_or(Ok(()), |Spot { rank, price, device }| write!(formatter, ".{rank}.{price}.{device}"))
    }
}

impl FromStr for Cursor {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let (distance, country, spot) = match Vec::from_iter(text.split('.'))[..] {
            [distance, country] => (distance, country, None),
            [distance, country, rank, price, device] => (
                distance,
                country,
                Some(Spot { rank: rank.parse()?, price: price.parse()?, device: device.parse()? }),
            ),
            _ => anyhow::bail!("it has the wrong number of parts"),
        };
        Ok(Self((distance.parse()?, if country.is_empty() { ALL } else { country }.into()), spot))
    }
}

struct Filter {
    search: Search,
    classes: BTreeSet<String>,
    country: Option<String>,
    near: Option<String>,
    price: [u64; 2],
    proven_from: u32,
    /// The state of a device that can be reserved.
    state: DeviceState,
}

impl Filter {
    fn new(query: &OfferQuery, chain: &Chain) -> Result<Self, Refusal> {
        let order = match query.sort.as_deref() {
            None | Some("price") => Order::Cheapest,
            Some("reliability") => Order::MostReliable,
            Some("value") => Order::BestValue,
            Some(_) => {
                return Err(Refusal::BadRequest("`sort` must be `price`, `reliability` or `value`".into()));
            }
        };
        let price = |name: &str, text: &Option<String>, default: u64| match text {
            Some(text) => decimal::parse(text, MicroUsd::DECIMALS)
                .map_err(|error| Refusal::BadRequest(format!("`{name}`: {error}"))),
            None => Ok(default),
        };
        let price =
            [price("min_price", &query.min_price, 0)?, price("max_price", &query.max_price, u64::MAX)?];
        let near = query.near.as_deref().map(str::to_ascii_uppercase);
        if near.as_deref().is_some_and(|near| countries::point(near).is_none()) {
            return Err(Refusal::BadRequest(
                "`near` must be a real country's code of two letters, such as IN".into(),
            ));
        }

        let mut search = Search::new(order);
        let (least, most) = (query.min_processors.unwrap_or(0), query.max_processors.unwrap_or(u8::MAX));
        let processors = format!("processors BETWEEN {} AND {}", search.integer(least), search.integer(most));
        let link = query.min_link.as_deref().map(|name| link_from(&mut search, name)).transpose()?;
        search.tests.extend(link.into_iter().chain([processors]));
        let reliability =
            query.min_reliability.map(|least| reliability_from(&mut search, least)).transpose()?;
        let priced =
            Some(format!("price BETWEEN {} AND {}", search.amount(price[0]), search.amount(price[1])));
        // Only the column that leads the order can cut a walk short.
        for (condition, leads) in [(priced, Order::Cheapest), (reliability, Order::MostReliable)] {
            let conditions = if order == leads { &mut search.bounds } else { &mut search.tests };
            conditions.extend(condition);
        }
        let facts = facts_within(&mut search, query)?;
        search.tests.extend(facts);
        // The earliest hour that began no longer ago than the age.
        let proven_from =
            query.max_proof_age.map_or(0, |age| chain.network.hour_at(chain.now - i64::from(age) - 1) + 1);
        if let Some(root) = chain.newest_matured().filter(|_| proven_from > 0) {
            let recent = format!("proof_lag <= {}", search.integer(root.hour.saturating_sub(proven_from)));
            search.tests.push(recent);
        }

        let class = query.class.as_deref().map(|name| classes_named(chain, name)).transpose()?;
        let kind = query.kind.as_deref().map(kind_named).transpose()?;
        let memory = query.min_memory_mib.unwrap_or(0)..=query.max_memory_mib.unwrap_or(u32::MAX);
        let classes = chain.classes.values().filter(|one| {
            class.as_ref().is_none_or(|names| names.contains(&one.name.as_str()))
                && kind.is_none_or(|kind| kind_name(one.terms.kind) == kind)
                && memory.contains(&one.terms.memory_mib)
        });
        let classes = classes.map(|class| class.name.clone()).collect();
        Ok(Self {
            search,
            classes,
            country: query.country.as_deref().map(country_named).transpose()?,
            near,
            price,
            proven_from,
            state: match query.replacement == Some(true) && chain.network.paused {
                true => DeviceState::Paused,
                false => DeviceState::Available,
            },
        })
    }

    fn distance(&self, country: &str) -> Option<u32> {
        countries::distance_km(self.near.as_deref()?, country)
    }

    /// Without `near`, the whole world is one area.
    async fn areas(&self, db: &mut Connection) -> anyhow::Result<BTreeSet<Area>> {
        if self.near.is_none() || self.country.is_some() {
            return Ok([(0, self.country.as_deref().unwrap_or(ALL).into())].into());
        }
        let class = self.classes.first().filter(|_| self.classes.len() == 1).map_or(ALL, String::as_str);
        let supplied =
            census::countries_of(db, class).await?.into_iter().filter(|(_, cell)| cell.available() > 0);
        Ok(supplied.map(|(key, _)| (self.distance(&key.country).unwrap_or(u32::MAX), key.country)).collect())
    }

    async fn find(
        &self,
        db: &mut Connection,
        from: Option<Cursor>,
        most: usize,
    ) -> anyhow::Result<(Vec<Pubkey>, Option<Cursor>)> {
        let Cursor(first, after) = from.unwrap_or(Cursor((0, String::new()), None));
        let (mut devices, mut walked) = (Vec::new(), 0);
        for (visited, area) in self.areas(db).await?.split_off(&first).into_iter().enumerate() {
            if devices.len() == most || walked >= BUDGET || visited == COUNTRIES_PER_PAGE {
                return Ok((devices, Some(Cursor(area, None))));
            }
            let (search, offers) = self.search_in(db, &area.1).await?;
            walked += offers;
            // The walk starts from the cursor, so one below the lowest price would make it long.
            let is_in_range = |spot: &Spot| search.order != Order::Cheapest || spot.price >= self.price[0];
            let after = after.filter(|spot| area == first && is_in_range(spot));
            let found = search.run(db, after, most - devices.len()).await?;
            devices.extend(found.matches.iter().map(|spot| spot.device));
            if found.next.is_some() {
                return Ok((devices, Some(Cursor(area, found.next))));
            }
        }
        Ok((devices, None))
    }

    /// The search of one country or of all, and how many offers lie on its way.
    async fn search_in(&self, db: &mut Connection, country: &str) -> anyhow::Result<(Search, u64)> {
        let (mut search, mut classes, mut offers) = (self.search.clone(), BTreeSet::new(), 0);
        for (key, cell) in census::classes_in(db, country).await? {
            if self.classes.contains(&key.class)
                && cell.lowest_price.is_some_and(|lowest| lowest <= self.price[1])
            {
                offers += cell.available();
                classes.insert(key.class);
            }
        }
        search.bounds.push("state = 'available'".into());
        if country != ALL {
            let country = format!("country = {}", search.bytes(country));
            search.bounds.push(country);
        }
        let classes = Vec::from_iter(classes.iter().map(|class| search.bytes(class)));
        search.lanes = if classes.len() > 1 && offers <= BUDGET {
            // So few are sorted sooner than a lane for each class is planned.
            vec![format!("class IN ({})", classes.join(", "))]
        } else {
            classes.iter().map(|class| format!("class = {class}")).collect()
        };
        Ok((search, offers))
    }

    /// `None` if the device has changed since the search's table last followed it.
    fn offer(&self, chain: &Chain, profile: Profile) -> anyhow::Result<Option<Offer>> {
        let (device, class) = (&profile.accounts.device, chain.class(&profile.accounts.device.class)?);
        let (Some(listing), Some(proven_hour)) = (&profile.accounts.listing, profile.proven_hour) else {
            return Ok(None);
        };
        let (price, country) = (listing.terms.price, country_code(&device.place));
        let matches = profile.state == self.state
            && (self.price[0]..=self.price[1]).contains(&price)
            && proven_hour >= self.proven_from
            && self.country.as_ref().is_none_or(|wanted| *wanted == country);
        Ok(matches.then(|| Offer {
            device: profile.address,
            name: device.name.clone(),
            simulated: chain.is_simulated(&profile.address),
            class: class.name.clone(),
            kind: kind_name(class.terms.kind).into(),
            processors: device.processors,
            memory_mib: class.terms.memory_mib,
            price,
            distance_km: self.distance(&country),
            country,
            link: link_name(device.place.link).into(),
            city: device.place.city.clone(),
            host: device.facts.into(),
            tokens: listing.terms.tokens.iter().map(Pubkey::to_string).collect(),
            available_until: listing.terms.available_until,
            proven_hour,
            proof_age: seconds_between(hour_start(chain.network.launched_at, proven_hour), chain.now),
            proven_gops: profile.record.proven_gops,
            reliability: profile.reliability,
        }))
    }
}
