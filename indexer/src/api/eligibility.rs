//! A device's checklist: every condition, where its state names only the first that fails.

use anyhow::Result;

use super::profile::Profile;
use crate::replies::{Check, dollars, io};
use crate::view::Chain;

pub fn checklist(chain: &Chain, profile: &Profile) -> Result<Vec<Check>> {
    let (device, listing) = (&profile.accounts.device, profile.accounts.listing.as_ref());
    let (owned, required) = (device.stake.owner_stake(chain.now)?, chain.required_stake(device)?);
    let (price, ceiling) =
        (listing.map(|one| one.terms.price), chain.class(&device.class)?.terms.price_ceiling);
    let is_listed = listing.is_some_and(|listing| chain.is_on_offer(listing));
    let is_proven = chain.is_proven(listing, profile.proven_hour);
    let is_free = listing.is_none_or(|listing| listing.occupant.is_none());
    let either = |ok: bool, yes: &str, no: &str| (ok, String::from(if ok { yes } else { no }));

    let staked =
        (owned >= required, format!("The owner has staked {} IO of {} IO.", io(owned), io(required)));
    let listed = match listing {
        None => (false, "It has no listing.".into()),
        Some(_) => {
            either(is_listed, "It is listed.", "Its listing ends too soon, or takes no enabled token.")
        }
    };
    let within_ceiling = match price {
        None => (false, format!("It has no price; its class's ceiling is ${}.", dollars(ceiling))),
        Some(price) => (
            price <= ceiling,
            format!("It asks ${}; its class's ceiling is ${}.", dollars(price), dollars(ceiling)),
        ),
    };
    let proven = match (chain.newest_matured(), profile.proven_hour) {
        (None, _) => "No root has matured yet.".into(),
        (Some(root), None) => format!("Hour {}, the newest matured, does not vouch for it.", root.hour),
        (Some(_), Some(hour)) if is_proven => format!("It was proven in hour {hour}."),
        (Some(_), Some(hour)) if chain.is_proven(None, Some(hour)) => {
            format!("It was not ready for a lease after its proof in hour {hour}, and needs another.")
        }
        (Some(_), Some(hour)) => format!("Its proof in hour {hour} is too old."),
    };
    let checks = [
        ("in_service", true, true, either(!device.is_retired(), "It is in service.", "It has retired.")),
        ("staked", true, true, staked),
        ("listed", true, true, listed),
        ("within_ceiling", false, true, within_ceiling),
        ("proven", true, true, (is_proven, proven)),
        (
            "free",
            true,
            true,
            either(is_free, "It is free.", "A lease occupies it; while that runs, it earns rent instead."),
        ),
        (
            "network_open",
            true,
            true,
            either(chain.network.require_open().is_ok(), "The network is open.", "The network is paused."),
        ),
    ];
    let check = |(name, for_rental, for_emission, (ok, detail)): (&str, _, _, _)| Check {
        name: name.into(),
        ok,
        for_rental,
        for_emission,
        detail,
    };
    Ok(checks.map(check).into())
}
