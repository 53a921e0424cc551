//! The search language of `ionet offers`: `gpu=h100 gpus>=8 price<3 country=IN vram>=80`.
//!
//! Anything that it does not understand is an error, never a wider search.

use ionet_client::api::OfferQuery;
use ionet_client::display::dollars;
use ionet_client::{driver, values};
use ionet_support::number;
use ionet_support::suggest::closest;

const KEYS: [&str; 14] = [
    "gpu",
    "gpus",
    "class",
    "processors",
    "vram",
    "driver",
    "ram",
    "disk",
    "price",
    "country",
    "near",
    "link",
    "reliability",
    "proof_age",
];
const OPERATORS: [&str; 6] = [">=", "<=", "==", "=", ">", "<"];
const MAX_BYTES: usize = 1_000;
const MIB: u64 = 1 << 20;
const GB_DECIMALS: u8 = 9;

#[derive(Default)]
struct Bounds {
    min: Option<u64>,
    max: Option<u64>,
}

impl Bounds {
    fn narrow(&mut self, operator: &str, value: u64) -> Result<(), String> {
        self.narrow_by_span(operator, value, value)
    }

    /// For a value that stands for all from `first` to `last`.
    fn narrow_by_span(&mut self, operator: &str, first: u64, last: u64) -> Result<(), String> {
        let (min, max) = match operator {
            ">=" => (Some(first), None),
            ">" => (Some(last.saturating_add(1)), None),
            "<=" => (None, Some(last)),
            "<" => (None, Some(first.checked_sub(1).ok_or("nothing is below 0")?)),
            _ => (Some(first), Some(last)),
        };
        self.min = self.min.max(min);
        self.max = self.max.into_iter().chain(max).min();
        Ok(())
    }
}

#[derive(Default)]
struct Terms {
    query: OfferQuery,
    processors: Bounds,
    price: Bounds,
    vram_bytes: Bounds,
    driver: Bounds,
    ram_gb: Bounds,
    disk_gb: Bounds,
    link: Bounds,
    reliability: Bounds,
    proof_age: Bounds,
}

pub fn parse(text: &str) -> Result<OfferQuery, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("a filter holds at most {MAX_BYTES} bytes"));
    }
    let (mut terms, mut rest) = (Terms::default(), text.trim());
    // A filter that begins with a card's name alone means that card.
    let named = format!("gpu={rest}");
    if !rest.is_empty() && !begins_a_term(rest) {
        rest = &named;
    }
    while !rest.is_empty() {
        let (key, operator, value);
        (key, operator, value, rest) = split_term(rest)?;
        terms.add(&key.to_lowercase().replace('-', "_"), operator, value)?;
    }
    terms.into_query()
}

impl Terms {
    fn add(&mut self, key: &str, operator: &str, value: &str) -> Result<(), String> {
        if matches!(key, "gpu" | "gpus" | "vram") {
            self.query.kind = Some("gpu".into());
        }
        let country = || values::country(value).map(|code| String::from_utf8_lossy(&code).into());
        let whole = |text: &str, what: &str| text.parse().map_err(|_| format!("`{value}` is not {what}"));
        match (key, &operator[..1]) {
            ("gpu" | "class" | "country" | "near", "<" | ">") => Err(format!("`{key}` takes only =")),
            ("ram" | "disk" | "link" | "reliability", "<" | "=") => {
                Err(format!("`{key}` takes only >= or >"))
            }
            ("proof_age", ">" | "=") => Err(format!("`{key}` takes only <= or <")),
            ("vram", "=") => Err("cards report odd sizes, so give `vram` a bound, like vram>=80".into()),
            ("gpu" | "class", _) => {
                // SkyPilot and Modal write the count after a colon.
                let (name, count) =
                    value.split_once(':').map_or((value, None), |(name, count)| (name, Some(count)));
                count.map_or(Ok(()), |count| self.add("processors", "=", count.trim()))?;
                set_once(&mut self.query.class, key, name.trim().to_lowercase())
            }
            ("country", _) => set_once(&mut self.query.country, key, country()?),
            ("near", _) => set_once(&mut self.query.near, key, country()?),
            ("gpus" | "processors", _) => {
                self.processors.narrow(operator, whole(value, &format!("a count of {key}"))?)
            }
            ("price", _) => self.price.narrow(operator, values::dollars(value)?),
            ("vram", _) => {
                number::require_unambiguous(value)?;
                let bytes = values::amount(value.to_lowercase().trim_end_matches("gb"), GB_DECIMALS)?;
                self.vram_bytes.narrow(operator, bytes)
            }
            ("driver", _) => {
                let (first, last) = driver::span(value)?.into_inner();
                self.driver.narrow_by_span(
                    operator,
                    driver::rank(first).unsigned_abs(),
                    driver::rank(last).unsigned_abs(),
                )
            }
            ("ram", _) => self.ram_gb.narrow(operator, values::gigabytes(value)?.into()),
            ("disk", _) => self.disk_gb.narrow(operator, values::gigabytes(value)?.into()),
            ("link", _) => self.link.narrow(operator, values::link(value)? as u64),
            ("reliability", _) => {
                self.reliability.narrow(operator, whole(value.trim_end_matches('%'), "a whole percentage")?)
            }
            ("proof_age", _) => self.proof_age.narrow(operator, values::duration(value)?.into()),
            _ => Err(match closest(key, KEYS) {
                Some(meant) => format!("`{key}` is not a filter; did you mean `{meant}`?"),
                None => format!("`{key}` is not a filter; the filters are {}", KEYS.join(", ")),
            }),
        }
    }

    fn into_query(self) -> Result<OfferQuery, String> {
        let (byte, word) =
            (|value: u64| value.min(u8::MAX.into()) as u8, |value: u64| value.min(u32::MAX.into()) as u32);
        let version = |rank: u64| format!("{}.{:02}.{:02}", rank >> 32, rank >> 16 & 0xffff, rank & 0xffff);
        let tier = |at: u64| values::LINK_TIERS.get(at as usize).ok_or("no link is faster than ultra");
        if self.reliability.min.is_some_and(|percent| percent > 100) {
            return Err("no reliability is over 100%".into());
        }
        Ok(OfferQuery {
            min_processors: self.processors.min.map(byte),
            max_processors: self.processors.max.map(byte),
            min_price: self.price.min.map(dollars),
            max_price: self.price.max.map(dollars),
            min_memory_mib: self.vram_bytes.min.map(|bytes| word(bytes.div_ceil(MIB))),
            max_memory_mib: self.vram_bytes.max.map(|bytes| word(bytes / MIB)),
            min_driver: self.driver.min.map(version),
            max_driver: self.driver.max.map(version),
            min_ram_gb: self.ram_gb.min.map(word),
            min_disk_gb: self.disk_gb.min.map(word),
            min_link: self.link.min.map(tier).transpose()?.map(|(name, _)| (*name).into()),
            min_reliability: self.reliability.min.map(byte),
            max_proof_age: self.proof_age.max.map(word),
            ..self.query
        })
    }
}

/// The first term's key, operator and value, and the text after it.
fn split_term(text: &str) -> Result<(&str, &str, &str, &str), String> {
    let (key, rest) = text
        .split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').unwrap_or(text.len()));
    let incomplete = || format!("cannot read `{text}`; write terms like gpu=h100 gpus>=8 price<3, in quotes");
    let rest = rest.trim_start();
    let operator =
        OPERATORS.into_iter().find(|operator| rest.starts_with(operator)).ok_or_else(incomplete)?;
    let rest = rest[operator.len()..].trim_start();
    // A name goes on over spaces, up to the next term.
    let is_name = ["gpu", "class", "country", "near"].iter().any(|known| key.eq_ignore_ascii_case(known));
    let mut ends = rest.char_indices().filter(|(_, letter)| letter.is_whitespace()).map(|(at, _)| at);
    let end = ends.find(|&at| !is_name || begins_a_term(&rest[at..])).unwrap_or(rest.len());
    let (value, rest) = rest.split_at(end);
    let value = value.trim_end_matches([',', ';', ' ']).trim_matches(['"', '\'']);
    if key.is_empty() || value.is_empty() {
        Err(incomplete())
    } else {
        Ok((key, operator, value, rest.trim_start()))
    }
}

fn begins_a_term(text: &str) -> bool {
    let after_key =
        text.trim_start().trim_start_matches(|c: char| c.is_alphanumeric() || c == '_' || c == '-');
    after_key.trim_start().starts_with(['<', '>', '=', '!'])
}

fn set_once(field: &mut Option<String>, key: &str, value: String) -> Result<(), String> {
    match field.replace(value.clone()) {
        Some(earlier) if earlier != value => Err(format!("`{key}` cannot be both {earlier} and {value}")),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strict_bounds_become_inclusive_ones() {
        let query = parse("gpu=h100 gpus>=8 price<3 country=IN vram>80").unwrap();
        let expected = OfferQuery {
            class: Some("h100".into()),
            kind: Some("gpu".into()),
            min_processors: Some(8),
            max_price: Some("2.999999".into()),
            min_memory_mib: Some(76_294),
            country: Some("IN".into()),
            ..OfferQuery::default()
        };
        assert_eq!(query, expected);
        assert_eq!(parse(" GPU = H100,  gpus >= 8; Price<$3\tcountry==in vram>80GB\r\n").unwrap(), expected);
    }

    #[test]
    fn a_name_may_have_spaces_quotes_or_a_count() {
        let expected = parse("gpu=rtx 4090 gpus=8 country=GB").unwrap();
        assert_eq!((expected.class.as_deref(), expected.min_processors), (Some("rtx 4090"), Some(8)));
        for filter in ["gpu=\"RTX 4090\" gpus = 8 country=United Kingdom", "RTX 4090:8, country='UK'"] {
            assert_eq!(parse(filter).unwrap(), expected, "{filter}");
        }
    }

    #[test]
    fn claims_and_records_have_bounds() {
        let expected = OfferQuery {
            min_driver: Some("536.00.00".into()),
            max_driver: Some("570.86.65535".into()),
            min_ram_gb: Some(68),
            min_disk_gb: Some(1_501),
            min_link: Some("ultra".into()),
            min_reliability: Some(99),
            max_proof_age: Some(10_800),
            near: Some("DE".into()),
            ..OfferQuery::default()
        };
        let filter = "driver>535 driver<=570.86 ram>=64GiB disk>1.5tb link>High reliability>=99% proof-age<=3h near=de";
        assert_eq!(parse(filter).unwrap(), expected);
        let branch = parse("driver=550").unwrap();
        assert_eq!(
            [branch.min_driver, branch.max_driver].map(Option::unwrap),
            ["550.00.00", "550.65535.65535"]
        );
    }

    #[test]
    fn repeated_bounds_only_narrow() {
        let query = parse("price<=3 price<=5 price>=1 price>0.5").unwrap();
        assert_eq!((query.min_price.as_deref(), query.max_price.as_deref()), (Some("1"), Some("3")));
    }

    #[test]
    fn a_mistake_is_named_and_never_widens_the_search() {
        for (filter, cause) in [
            ("gpu=h100 prise<3", "`prise` is not a filter; did you mean `price`?"),
            ("colour=red", "the filters are gpu,"),
            ("driver>=new", "not a driver version"),
            ("ram>=lots", "not a size"),
            ("disk<100", "takes only >="),
            ("link>=fast", "not low, medium"),
            ("link>ultra", "no link is faster"),
            ("reliability>=0.99", "not a whole percentage"),
            ("reliability>100", "over 100%"),
            ("proof_age<3", "not a duration"),
            ("near=Pune", "is not a country"),
            ("price<3 h100", "cannot read `h100`"),
            ("gpu=h100:many", "not a count"),
            ("gpus>=", "cannot read"),
            ("gpus=>8", "`>8` is not a count"),
            ("price!=3", "cannot read"),
            ("price<2,49", "`2,49` is not an amount"),
            ("gpu>h100", "takes only ="),
            ("gpu=h100 gpu=t4", "cannot be both"),
            ("country=XX", "is not a country"),
            ("vram=80", "give `vram` a bound"),
        ] {
            let error = parse(filter).unwrap_err();
            assert!(error.contains(cause), "{filter}: {error}");
        }
    }
}
