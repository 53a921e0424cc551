//! The filters that several lists share.

use ionet_client::api::OfferQuery;
use ionet_client::staking::state::{LinkTier, ProcessorKind};
use ionet_client::{class_names, driver, values};

use super::error::Refusal;
use crate::derived::search::Search;
use crate::replies::{kind_name, link_name};
use crate::view::Chain;

/// The class's name as the network spells it.
pub fn class_named(chain: &Chain, name: &str) -> Result<String, Refusal> {
    class_names::one(name, class_names_of(chain)).map(String::from).map_err(Refusal::BadRequest)
}

/// A card's name may stand for several sizes.
pub fn classes_named<'a>(chain: &'a Chain, name: &str) -> Result<Vec<&'a str>, Refusal> {
    class_names::some(name, class_names_of(chain)).map_err(Refusal::BadRequest)
}

pub fn class_names_of(chain: &Chain) -> impl Iterator<Item = &str> + Clone {
    chain.classes.values().map(|class| class.name.as_str())
}

/// The chain takes any two letters, so those are searched for even if they are no country's.
pub fn country_named(text: &str) -> Result<String, Refusal> {
    match values::country(text) {
        Ok(code) => Ok(String::from_utf8_lossy(&code).into()),
        Err(_) if text.len() == 2 && text.bytes().all(|byte| byte.is_ascii_alphabetic()) => {
            Ok(text.to_ascii_uppercase())
        }
        Err(fault) => Err(Refusal::BadRequest(format!("`country`: {fault}"))),
    }
}

pub fn kind_named(name: &str) -> Result<&'static str, Refusal> {
    let mut kinds = [ProcessorKind::Gpu, ProcessorKind::Cpu].map(kind_name).into_iter();
    kinds
        .find(|kind| *kind == name)
        .ok_or_else(|| Refusal::BadRequest("`kind` must be `gpu` or `cpu`".into()))
}

/// The test for `min_link`.
pub fn link_from(search: &mut Search, name: &str) -> Result<String, Refusal> {
    let mut tiers = [LinkTier::Low, LinkTier::Medium, LinkTier::High, LinkTier::Ultra].into_iter();
    let tier = tiers.find(|tier| link_name(*tier) == name);
    let tier = tier
        .ok_or_else(|| Refusal::BadRequest("`min_link` must be `low`, `medium`, `high` or `ultra`".into()))?;
    Ok(format!("link >= {}", search.integer(tier as u8)))
}

/// The test for `min_reliability`.
pub fn reliability_from(search: &mut Search, percent: u8) -> Result<String, Refusal> {
    let lapse = 100u8.checked_sub(percent);
    let lapse = lapse.ok_or_else(|| Refusal::BadRequest("`min_reliability` must be from 0 to 100".into()))?;
    Ok(format!("lapse <= {}", search.integer(lapse)))
}

/// The tests of the driver, RAM and disk. Each leaves out the zero of a device that claims nothing.
pub fn facts_within(search: &mut Search, query: &OfferQuery) -> Result<Vec<String>, Refusal> {
    let span = |name: &str, text: &Option<String>| {
        text.as_deref()
            .map(driver::span)
            .transpose()
            .map_err(|fault| Refusal::BadRequest(format!("`{name}`: {fault}")))
    };
    let oldest = span("min_driver", &query.min_driver)?.map(|span| driver::rank(*span.start()));
    let newest = span("max_driver", &query.max_driver)?.map(|span| driver::rank(*span.end()));
    let bounds = [
        ("driver", oldest, newest),
        ("ram_gb", query.min_ram_gb.map(i64::from), None),
        ("disk_gb", query.min_disk_gb.map(i64::from), None),
    ];
    let asked = bounds.into_iter().filter(|(_, least, most)| least.or(*most).is_some());
    let test = |(column, least, most): (&str, Option<i64>, Option<i64>)| {
        let [least, most] =
            [least.unwrap_or(0).max(1), most.unwrap_or(i64::MAX)].map(|bound| search.integer(bound));
        format!("{column} BETWEEN {least} AND {most}")
    };
    Ok(asked.map(test).collect())
}
