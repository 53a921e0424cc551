//! Extending a running cluster, at its listings' present prices.

use futures_util::{StreamExt, stream};
use ionet_economics::hours::{HOUR, after};
use ionet_economics::{Bps, Checked, MicroUsd, mul_div_floor};
use ionet_market::instructions::Limits;
use ionet_market::state::{Cluster, Lease, PaymentToken, Quote, Supply};
use ionet_staking::state::HardwareClass;

use super::{Client, Offering};
use crate::{ClientError, Keyed, Keypair, Pubkey, Result, Signature, Signer};

/// So many fit in the transaction of the deposit, which is then made only if they all gain their time.
const LEASES_WITH_THE_DEPOSIT: usize = 3;
const CONCURRENT_LEASES: usize = 8;

/// An extension, priced. The program holds it to these figures.
#[derive(Clone, Debug)]
pub struct Renewal {
    pub cluster: Keyed<Cluster>,
    pub token: PaymentToken,
    pub total_hours: u32,
    /// What an hour of all nodes costs now, and will cost in the added time.
    pub hourly_before: MicroUsd,
    pub hourly: MicroUsd,
    pub deposit: u64,
    pub max_deposit: u64,
    /// New ceilings, if the present prices need them.
    pub limits: Option<Limits>,
    /// Each running lease, with its device's class and the price that the renter is shown.
    leases: Vec<(Keyed<Lease>, Pubkey, u64)>,
}

impl Renewal {
    /// The most that an hour can cost, if hosts raise their prices before the extension reaches them.
    pub fn most_hourly(&self) -> MicroUsd {
        let budget = self.limits.map_or(self.cluster.order.hourly_budget, |limits| limits.hourly_budget);
        if self.leases.len() > LEASES_WITH_THE_DEPOSIT { MicroUsd(budget) } else { self.hourly }
    }
}

impl Client {
    /// Prices an extension to `total_hours`, or gives the refusal that any of its nodes would meet.
    pub async fn plan_extension(
        &self,
        cluster: Keyed<Cluster>,
        total_hours: u32,
        slippage: Bps,
    ) -> Result<Renewal> {
        let (network, now) = (self.fetch_network().await?, self.now().await?);
        cluster.require_running(now)?;
        let hours = total_hours.saturating_sub(cluster.status.hours);
        let mut leases = self.leases_in(&cluster.address).await?;
        leases.retain(|lease| lease.status.end.is_none());
        let offerings = self.offerings(&Vec::from_iter(leases.iter().map(|lease| lease.device))).await?;

        // The program's own rules are played through on a copy.
        let mut after = cluster.account.clone();
        let (mut hourly_before, mut hourly, mut needed) = (0, 0, 0);
        for (lease, offering) in leases.iter().zip(&offerings) {
            let present = offering.hourly(0)?.0;
            hourly_before = lease.hourly_at(lease.status.served_seconds).plus(hourly_before)?;
            hourly = present.plus(hourly)?;
            // With room for both prices, the leases can take their parts in any order.
            needed = present.max(lease.latest_hourly()).plus(needed)?;
            after.order.max_price = after.order.max_price.max(offering.listing.terms.price);
        }
        after.order.hourly_budget = after.order.hourly_budget.max(needed);
        let token = self.fetch_token(&cluster.mint).await?;
        after.status.quote = self.price(&token).await?;
        let deposit = after.deposit_for(hours, after.status.quote)?;
        after.funds.free = after.funds.free.plus(deposit)?;

        let (classes, mut planned) = (self.all::<HardwareClass>().await?, Vec::new());
        for (lease, offering) in leases.into_iter().zip(&offerings) {
            let (device, listing) = (&offering.device, &offering.listing);
            let unknown = ClientError::AccountNotFound { kind: "HardwareClass", address: device.class };
            let class = classes.iter().find(|class| class.address == device.class).ok_or(unknown)?;
            Supply { network: &network, class, device, listing }
                .extend(&mut lease.account.clone(), &mut after, hours, now)
                .map_err(|refusal| ClientError::refusal(refusal).of_device(&device.address))?;
            planned.push((lease, device.class, listing.terms.price));
        }

        let with_slippage = |amount: u64| amount.plus(slippage.of_floor(amount)?);
        let hourly_cost = after.status.quote.price().cost_floor(MicroUsd(after.order.hourly_budget), HOUR)?;
        let limits = Limits {
            max_price: after.order.max_price,
            hourly_budget: after.order.hourly_budget,
            max_hourly_cost: with_slippage(hourly_cost)?,
        };
        Ok(Renewal {
            limits: (after.order != cluster.order).then_some(limits),
            cluster,
            token,
            total_hours,
            hourly_before: MicroUsd(hourly_before),
            hourly: MicroUsd(hourly),
            deposit,
            max_deposit: with_slippage(deposit)?,
            leases: planned,
        })
    }

    /// Makes the deposit, and passes the time on to the leases; see [`Self::left_behind`]. It is harmless to repeat.
    pub async fn extend(&self, renewal: &Renewal, renter: &Keypair, funder: &Keypair) -> Result<Signature> {
        let Renewal { token, total_hours, max_deposit, limits, leases, .. } = renewal;
        let (cluster, signer) = (renewal.cluster.address, renter.pubkey());
        let mut instructions =
            Vec::from_iter(limits.map(|limits| self.cluster_reprice(signer, cluster, token, limits)));
        instructions.push(self.cluster_extend(
            signer,
            funder.pubkey(),
            cluster,
            token,
            *total_hours,
            *max_deposit,
        ));
        let first = leases.iter().take(LEASES_WITH_THE_DEPOSIT);
        instructions
            .extend(first.map(|(lease, class, price)| self.lease_extend(lease, *class, Some(*price))));
        let signature = self.send_all(&instructions, funder, &[renter]).await?;
        // The deposit is made, so a failure now must not invite a second. The crank passes on what is left.
        let rest = leases.iter().skip(LEASES_WITH_THE_DEPOSIT);
        let rest = Vec::from_iter(rest.map(|(lease, class, _)| self.lease_extend(lease, *class, None)));
        let send = |instruction| async move { drop(self.send(&[instruction], funder, &[]).await) };
        stream::iter(rest).for_each_concurrent(CONCURRENT_LEASES, send).await;
        Ok(signature)
    }

    /// Spends a full cluster's free funds on its leases that end early, and returns how many gained time.
    /// `key` is the renter's or the delegate's. A lease that cannot be lengthened is left as it is.
    pub async fn lengthen_leases(&self, address: &Pubkey, key: &Keypair) -> Result<usize> {
        let (mut count, now) = (0, self.now().await?);
        for lease in self.leases_in(address).await? {
            let cluster = self.fetch::<Cluster>(address).await?;
            let missing = cluster.funded_seconds().saturating_sub(lease.status.term_seconds);
            // The free funds of a cluster with an empty seat are for its replacement.
            if missing == 0 || !lease.is_running(&cluster, now) || cluster.status.active < cluster.order.nodes
            {
                continue;
            }
            let (token, network) = (self.fetch_token(&cluster.mint).await?, &self.fetch_network().await?);
            let (Offering { device, listing }, quote) =
                (&self.offerings(&[lease.device]).await?.remove(0), self.price(&token).await?);
            let class = &self.fetch::<HardwareClass>(&device.class).await?;
            let supply = Supply { network, class, device, listing };
            let expiry = after(cluster.status.started_at, lease.status.term_seconds);
            let allowed = supply.addable_seconds(&cluster, quote, expiry, now);
            let hourly_for = |seconds: u32| {
                let term = lease.status.term_seconds.plus(seconds)?;
                Ok(supply.hourly(&cluster, supply.lengthening_discount(&lease, &cluster, term))?)
            };
            let Ok((seconds, _)) = affordable_time(&cluster, quote, missing.min(allowed), hourly_for) else {
                continue;
            };
            // A limit that rolls forward would otherwise cost a transaction on every call.
            if seconds < (missing / 2).clamp(1, HOUR) {
                continue;
            }
            let term = lease.status.term_seconds.plus(seconds)?;
            match self
                .send(&[self.lease_lengthen(key.pubkey(), &lease, device.class, &token, term)], key, &[])
                .await
            {
                Err(error) if error.is_refusal() => {}
                sent => count += sent.map(|_| 1)?,
            }
        }
        Ok(count)
    }

    /// The devices whose leases an extension that has been sent did not reach.
    pub async fn left_behind(&self, renewal: &Renewal) -> Result<Vec<Pubkey>> {
        let addresses = Vec::from_iter(renewal.leases.iter().map(|(lease, ..)| lease.address));
        let pairs = renewal.leases.iter().zip(self.find_many::<Lease>(&addresses).await?);
        let unchanged = pairs.filter(|((before, ..), after)| {
            after.as_ref().is_none_or(|after| after.status.term_seconds == before.status.term_seconds)
        });
        Ok(unchanged.map(|((lease, ..), _)| lease.device).collect())
    }
}

/// How many of `wanted` seconds the cluster's free funds buy, and their hourly price. A shorter time may lose a
/// discount, so `hourly_for` is asked again until the time and its price agree.
pub fn affordable_time(
    cluster: &Cluster,
    quote: Quote,
    mut wanted: u32,
    hourly_for: impl Fn(u32) -> Result<MicroUsd>,
) -> Result<(u32, MicroUsd)> {
    loop {
        let hourly = hourly_for(wanted)?;
        let seconds = affordable_seconds(cluster, hourly, quote, wanted)?;
        if hourly_for(seconds)? == hourly {
            return Ok((seconds, hourly));
        }
        wanted = seconds;
    }
}

fn affordable_seconds(cluster: &Cluster, hourly: MicroUsd, quote: Quote, wanted: u32) -> Result<u32> {
    let needed = cluster.rules.fees.rates().quote(hourly, wanted, quote.price())?.total()?;
    if needed <= cluster.funds.free {
        return Ok(wanted);
    }
    // One second less absorbs the rounding of the cost and of the fee.
    Ok(mul_div_floor::<u32>(wanted.into(), cluster.funds.free.into(), needed.into())?.saturating_sub(1))
}

#[cfg(test)]
mod tests {
    use anchor_lang::AnchorDeserialize;

    use super::*;

    #[test]
    fn a_time_that_is_too_short_for_a_discount_is_priced_without_it() {
        let mut cluster = Cluster::deserialize(&mut &[0; 1_024][..]).unwrap();
        cluster.funds.free = 192_000_000;
        let a_dollar = Quote { mantissa: 1, places: 0, decimals: 6 };
        let hourly_for = |seconds| Ok(MicroUsd(if seconds >= 168 * HOUR { 1_600_000 } else { 2_000_000 }));
        let bought = affordable_time(&cluster, a_dollar, 240 * HOUR, hourly_for).unwrap();
        assert_eq!((bought.0.div_ceil(HOUR), bought.1), (96, MicroUsd(2_000_000)));
    }
}
