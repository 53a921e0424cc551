//! Finding machines that match, are free on the chain, and answer.

mod budget;
pub mod filter;
pub(crate) mod hosts;
mod placement;

use std::collections::HashMap;
use std::time::Duration;

pub(crate) use budget::Budget;
use futures_util::future::join_all;
use ionet_client::api::{Api, Offer, OfferQuery};
use ionet_client::display::dollars;
use ionet_client::economics::Checked;
use ionet_client::economics::hours::{HOUR, after};
use ionet_client::{Offering, Pubkey, Request};
use ionet_job::topology::{MAX_NODES, Reach};
use ionet_job::{Size, Spec};
use tokio::time::Instant;

use crate::{Error, Event, PricedBooking, Renter, Result};

/// How many offers are looked through for those that take the token and the hours.
const SEARCH_DEPTH: usize = 10_000;
/// How many of the best are read from the chain at a time.
pub(crate) const CONSIDERED: usize = 200;
/// Each round drops the hosts that fail, and chooses again.
const MAX_ROUNDS: usize = 8;
/// How long a host that was silent, or that the chain refused, is left alone.
pub(crate) const SHORT_REST: Duration = Duration::from_secs(60);

/// A free device, and how its host is reached if it was asked.
pub(crate) type Placed = (Offering, Option<Reach>);

#[derive(Clone, Copy)]
pub(crate) enum Shape {
    /// One machine, for a job that needs no mesh.
    Alone,
    Cluster(Size),
    /// So many machines of any class, with no job.
    Held(u16),
}

pub(crate) struct Search {
    renter: Renter,
    query: OfferQuery,
    shape: Shape,
    /// Its `devices` are the renter's own choice, if it has any.
    pub request: Request,
    /// The most that an hour of all the machines may cost at their list prices, once the renter has agreed to a price.
    pub most_hourly: Option<u64>,
    budget: Option<Budget>,
    /// How long the machines must stay on offer. The request may fund less.
    pub hours: u32,
    /// Until when each device is left alone.
    resting: HashMap<Pubkey, Instant>,
}

impl Search {
    pub fn new(renter: &Renter, mut query: OfferQuery, shape: Shape, request: Request) -> Self {
        if matches!(shape, Shape::Cluster(Size::Gpus(_))) && query.class.is_none() {
            query.kind.get_or_insert_with(|| "gpu".into());
        }
        Self {
            renter: renter.clone(),
            query,
            shape,
            hours: request.hours,
            request,
            most_hourly: None,
            budget: None,
            resting: HashMap::new(),
        }
    }

    pub fn within(self, budget: Option<Budget>) -> Self {
        Self { budget, ..self }
    }

    pub fn leave_alone(&mut self, device: Pubkey, rest: Duration) {
        let until = Instant::now() + rest;
        self.resting.entry(device).and_modify(|old| *old = until.max(*old)).or_insert(until);
    }

    fn is_resting(&self, device: &Pubkey) -> bool {
        self.resting.get(device).is_some_and(|until| Instant::now() < *until)
    }

    /// Finds the machines, and prices their booking by what the chain said of them then.
    pub async fn priced(&mut self) -> Result<(Vec<Placed>, PricedBooking)> {
        let placed = self.find().await?;
        let devices = placed.iter().map(|(offering, _)| offering.device.address).collect();
        let mut request = Request { devices, ..self.request.clone() };
        // A machine on its own is never replaced, so a ceiling above its price would only tie up a larger deposit.
        if let (Shape::Alone, Some(ceiling)) = (self.shape, request.max_price) {
            let price = placed[0].0.price(request.committed_hours * HOUR)?.0;
            if price > ceiling {
                return Err(Error::AboveCeiling { price, ceiling });
            }
            request.max_price = None;
        }
        let hourly = list_hourly(&placed)?;
        if let Some(most) = self.most_hourly.filter(|&most| hourly > most) {
            let message = format!(
                "the price has risen to ${} an hour, and ${} was agreed",
                dollars(hourly),
                dollars(most)
            );
            return Err(Error::NotEnoughOffers(message));
        }
        // The listings are not read again, since a host could raise its price on being asked.
        let offerings = Vec::from_iter(placed.iter().map(|(offering, _)| offering.clone()));
        let priced = PricedBooking::new(&self.renter.client, request, &offerings).await?;
        self.budget
            .map_or(Ok(()), |budget| budget.require_room_for(priced.booking.args.order.hourly_budget))?;
        Ok((placed, priced))
    }

    /// The head comes first.
    pub async fn find(&mut self) -> Result<Vec<Placed>> {
        if !self.request.devices.is_empty() {
            return self.check_named().await;
        }
        // The machine that this renter has just given back is not on offer until the indexer has read that.
        let is_behind = self.renter.api()?.lacks_last_write(&self.renter.client).await;
        match self.among_offers().await {
            Err(Error::NotEnoughOffers(_) | Error::AboveCeiling { .. }) if is_behind => {
                self.renter.api()?.catch_up_with(&self.renter.client).await;
                self.among_offers().await
            }
            found => found,
        }
    }

    async fn among_offers(&mut self) -> Result<Vec<Placed>> {
        let Self { renter: Renter { client, .. }, request, .. } = &*self;
        let (network, now) = tokio::try_join!(client.fetch_network(), client.now())?;
        let until = after(now, network.params().start_window + self.hours * HOUR);
        let mut offers = offers_until(self.renter.api()?, &self.query, &request.mint, until).await?;
        let listed = offers.len();
        offers.retain(|offer| !offer.simulated);
        if offers.is_empty() && listed > 0 {
            return Err(Error::NotEnoughOffers(
                "every device that matches is simulated, and runs nothing".into(),
            ));
        }
        let (matching, cheapest) = (offers.len(), offers.first().map(|offer| offer.price));
        offers.retain(|offer| self.is_within_price(offer));
        if let (Shape::Alone, Some((price, ceiling))) = (self.shape, cheapest.zip(request.max_price))
            && offers.is_empty()
            && price > ceiling
        {
            return Err(Error::AboveCeiling { price, ceiling });
        }
        self.keep_within_budget(&mut offers)?;
        let too_dear = matching - offers.len();
        let placed = match self.shape {
            Shape::Alone | Shape::Held(1) => self.best_one(&offers).await?,
            _ => self.best_set(offers.clone()).await?,
        };
        placed.ok_or_else(|| self.shortage(&offers, too_dear))
    }

    fn is_within_price(&self, offer: &Offer) -> bool {
        // A delegate's replacement is held to the list price. Other jobs may come under the ceiling by a discount.
        let has_discount = self.request.committed_hours > 0 && !matches!(self.shape, Shape::Cluster(_));
        let is_under = |ceiling: u64| offer.price <= ceiling || has_discount;
        self.request.max_price.is_none_or(is_under)
            && self.most_hourly.is_none_or(|most| placement::hourly(offer) <= u128::from(most))
    }

    /// Offers are sorted by a processor's price, so a small machine that fits may come after a large one that does not.
    fn keep_within_budget(&self, offers: &mut Vec<Offer>) -> Result<()> {
        // An offer does not show the discount that a commitment gets.
        let is_list_price = matches!(self.shape, Shape::Alone) && self.request.committed_hours == 0;
        let Some(budget) = self.budget.filter(|_| is_list_price) else { return Ok(()) };
        let hourly = |offer: &Offer| offer.price.saturating_mul(offer.processors.into());
        offers.iter().map(hourly).min().map_or(Ok(()), |cheapest| budget.require_room_for(cheapest))?;
        offers.retain(|offer| budget.require_room_for(hourly(offer)).is_ok());
        Ok(())
    }

    async fn check_named(&mut self) -> Result<Vec<Placed>> {
        let offerings = self.renter.client.offerings(&self.request.devices).await?;
        if let Some(taken) = offerings.iter().find(|offering| offering.listing.occupant.is_some()) {
            return Err(Error::DeviceOccupied { device: taken.device.address });
        }
        // A hold needs no tunnel, and its host has until the deadline to take it up.
        if matches!(self.shape, Shape::Held(_)) {
            return Ok(offerings.into_iter().map(|offering| (offering, None)).collect());
        }
        let (needs_mesh, reaches) = (self.needs_mesh(), self.ask_all(&offerings).await?);
        let answered = |(offering, reach): Placed| match reach {
            Some(_) if !self.is_resting(&offering.device.address) => Ok((offering, reach)),
            _ => Err(Error::HostUnreachable { device: offering.device.address, needs_mesh }),
        };
        offerings.into_iter().zip(reaches).map(answered).collect()
    }

    async fn best_one(&mut self, offers: &[Offer]) -> Result<Option<Vec<Placed>>> {
        let devices = offers.iter().map(|offer| offer.device).filter(|device| !self.is_resting(device));
        let free = self.free_among(&devices.take(CONSIDERED).collect::<Vec<_>>()).await?;
        let best = hosts::best_that_answers(self.renter.tunnel().await?, &free, false).await;
        for silent in &free[..best.map_or(free.len(), |(place, _)| place)] {
            self.pass_over_silent(silent.device.address);
        }
        Ok(best.map(|(place, reach)| vec![(free[place].clone(), Some(reach))]))
    }

    async fn best_set(&mut self, mut offers: Vec<Offer>) -> Result<Option<Vec<Placed>>> {
        let mut answered: HashMap<Pubkey, Placed> = HashMap::new();
        offers.retain(|offer| !self.is_resting(&offer.device));
        for _ in 0..MAX_ROUNDS {
            let chosen = match self.shape {
                Shape::Cluster(size) => placement::arrange(&offers, size),
                Shape::Held(nodes) => offers.get(..nodes.into()).map(|best| best.iter().collect()),
                Shape::Alone => None,
            };
            let Some(chosen) = chosen else { break };
            let hourly: u128 = chosen.iter().map(|offer| placement::hourly(offer)).sum();
            if self.most_hourly.is_some_and(|most| hourly > u128::from(most)) {
                break;
            }
            let devices: Vec<Pubkey> = chosen.iter().map(|offer| offer.device).collect();
            let new: Vec<Pubkey> =
                devices.iter().copied().filter(|one| !answered.contains_key(one)).collect();
            let free = self.free_among(&new).await?;
            let reaches = self.ask_all(&free).await?;
            for (offering, reach) in free.into_iter().zip(reaches) {
                match reach {
                    Some(_) => drop(answered.insert(offering.device.address, (offering, reach))),
                    None => self.pass_over_silent(offering.device.address),
                }
            }
            if let Some(placed) = devices.iter().map(|device| answered.get(device).cloned()).collect() {
                return Ok(Some(placed));
            }
            offers.retain(|offer| answered.contains_key(&offer.device) || !new.contains(&offer.device));
        }
        Ok(None)
    }

    /// The indexer lags the chain, so an offer may have been taken, withdrawn or raised in price.
    async fn free_among(&self, devices: &[Pubkey]) -> Result<Vec<Offering>> {
        let committed = self.request.committed_hours * HOUR;
        let is_free = |offering: &Offering| {
            let is_under = |ceiling| offering.price(committed).is_ok_and(|price| price.0 <= ceiling);
            offering.listing.occupant.is_none() && self.request.max_price.is_none_or(is_under)
        };
        Ok(self.renter.client.find_offerings(devices).await?.into_iter().flatten().filter(is_free).collect())
    }

    async fn ask_all(&self, offerings: &[Offering]) -> Result<Vec<Option<Reach>>> {
        let (tunnel, needs_mesh) = (self.renter.tunnel().await?, self.needs_mesh());
        let questions: Vec<_> =
            offerings.iter().map(|one| hosts::ask(tunnel, &one.device.worker, needs_mesh)).collect();
        Ok(join_all(questions).await)
    }

    fn needs_mesh(&self) -> bool {
        matches!(self.shape, Shape::Cluster(_))
    }

    fn pass_over_silent(&mut self, device: Pubkey) {
        if !self.resting.contains_key(&device) {
            let mesh = if self.needs_mesh() { ", or cannot join a mesh" } else { "" };
            self.renter.emit(Event::PassedOver { device, reason: format!("does not answer{mesh}") });
        }
        self.leave_alone(device, SHORT_REST);
    }

    fn shortage(&self, offers: &[Offer], too_dear: usize) -> Error {
        let wanted = match self.shape {
            Shape::Alone | Shape::Held(1) => "1 machine".into(),
            Shape::Held(nodes) => format!("{nodes} machines"),
            Shape::Cluster(Size::Nodes(nodes)) => format!("{nodes} nodes of one class"),
            Shape::Cluster(Size::Gpus(gpus)) => {
                format!("{gpus} GPUs of one class on at most {MAX_NODES} hosts")
            }
        };
        let matching = offers.len() + too_dear;
        let mut message =
            format!("you asked for {wanted}; {matching} devices match the job's machine, time and token");
        let failed = offers.iter().filter(|offer| self.is_resting(&offer.device)).count();
        if failed > 0 {
            let mesh = if self.needs_mesh() { ", cannot join a mesh" } else { "" };
            message += &format!(", but {failed} of them do not answer{mesh} or have failed");
        }
        match self.most_hourly {
            Some(most) if matching > failed => {
                message += &format!(". None is left free within the agreed ${} an hour", dollars(most));
            }
            None if too_dear > 0 => message += &format!(". {too_dear} cost more than the job allows"),
            _ => {}
        }
        Error::NotEnoughOffers(message)
    }
}

/// What an hour of these machines costs before any discount, in millionths of a dollar.
pub(crate) fn list_hourly(placed: &[Placed]) -> Result<u64> {
    Ok(placed.iter().try_fold(0u64, |sum, (offering, _)| sum.plus(offering.hourly(0)?.0))?)
}

/// A job's `machine`, narrowed to the hosts that claim its disk.
pub(crate) fn query_for(machine: &str, spec: &Spec) -> Result<OfferQuery> {
    let mut query = filter::parse(machine).map_err(|cause| Error::InvalidJob(format!("machine: {cause}")))?;
    let disk_gb = spec.disk_bytes.map(|bytes| bytes.div_ceil(bytesize::GB).try_into().unwrap_or(u32::MAX));
    query.min_disk_gb = query.min_disk_gb.max(disk_gb);
    Ok(query)
}

/// The offers that match, take that token, and stand until that time. The best come first.
pub(crate) async fn offers_until(
    api: &Api,
    query: &OfferQuery,
    mint: &Pubkey,
    until: i64,
) -> Result<Vec<Offer>> {
    let (mint, mut offers) = (mint.to_string(), api.offers(query, SEARCH_DEPTH).await?);
    offers.retain(|offer| {
        offer.available_until >= until && (offer.tokens.is_empty() || offer.tokens.contains(&mint))
    });
    Ok(offers)
}
