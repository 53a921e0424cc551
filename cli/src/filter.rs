//! The search language of `ionet offers`: `gpu=h100 gpus>=8 price<3 country=IN vram>=80`.
//!
//! Anything that it does not understand is an error, never a wider search.

use ionet_client::api::OfferQuery;

use crate::output::dollars;
use crate::values;

const KEYS: &str = "gpu, gpus, class, processors, price, vram and country";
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
        let (min, max) = match operator {
            ">=" => (Some(value), None),
            ">" => (Some(value.saturating_add(1)), None),
            "<=" => (None, Some(value)),
            "<" => (None, Some(value.checked_sub(1).ok_or("nothing is below 0")?)),
            _ => (Some(value), Some(value)),
        };
        self.min = self.min.max(min);
        self.max = self.max.into_iter().chain(max).min();
        Ok(())
    }
}

pub fn parse(text: &str) -> Result<OfferQuery, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("a filter holds at most {MAX_BYTES} bytes"));
    }
    let mut query = OfferQuery::default();
    let (mut processors, mut price, mut bytes) = (Bounds::default(), Bounds::default(), Bounds::default());
    let mut rest = text.trim();
    while !rest.is_empty() {
        let (key, operator, value);
        (key, operator, value, rest) = split_term(rest)?;
        let (key, is_equality) = (key.to_lowercase(), operator.starts_with('='));
        if matches!(key.as_str(), "gpu" | "gpus" | "vram") {
            query.kind = Some("gpu".into());
        }
        match key.as_str() {
            "gpu" | "class" | "country" if !is_equality => return Err(format!("`{key}` takes only =")),
            "gpu" | "class" => set_once(&mut query.class, &key, value.to_lowercase())?,
            "country" => {
                set_once(&mut query.country, &key, String::from_utf8_lossy(&values::country(value)?).into())?
            }
            "gpus" | "processors" => {
                processors.narrow(
                    operator,
                    value.parse().map_err(|_| format!("`{value}` is not a count of {key}"))?,
                )?;
            }
            "price" => price.narrow(operator, values::dollars(value)?)?,
            "vram" if is_equality => {
                return Err("cards report odd sizes, so give `vram` a bound, like vram>=80".into());
            }
            "vram" => bytes.narrow(
                operator,
                values::amount(value.to_lowercase().trim_end_matches("gb"), GB_DECIMALS)?,
            )?,
            _ => return Err(format!("`{key}` is not a filter; the filters are {KEYS}")),
        }
    }
    let (count, mib) =
        (|value: u64| value.min(u8::MAX.into()) as u8, |value: u64| value.min(u32::MAX.into()) as u32);
    Ok(OfferQuery {
        min_processors: processors.min.map(count),
        max_processors: processors.max.map(count),
        min_price: price.min.map(dollars),
        max_price: price.max.map(dollars),
        min_memory_mib: bytes.min.map(|bytes| mib(bytes.div_ceil(MIB))),
        max_memory_mib: bytes.max.map(|bytes| mib(bytes / MIB)),
        ..query
    })
}

/// The first term's key, operator and value, and the text after it.
fn split_term(text: &str) -> Result<(&str, &str, &str, &str), String> {
    let (key, rest) =
        text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
    let incomplete = || format!("cannot read `{text}`; write terms like gpu=h100 gpus>=8 price<3, in quotes");
    let rest = rest.trim_start();
    let operator =
        OPERATORS.into_iter().find(|operator| rest.starts_with(operator)).ok_or_else(incomplete)?;
    let rest = rest[operator.len()..].trim_start();
    let (value, rest) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    let value = value.trim_end_matches([',', ';']);
    if key.is_empty() || value.is_empty() {
        Err(incomplete())
    } else {
        Ok((key, operator, value, rest.trim_start()))
    }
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
    fn repeated_bounds_only_narrow() {
        let query = parse("price<=3 price<=5 price>=1 price>0.5").unwrap();
        assert_eq!((query.min_price.as_deref(), query.max_price.as_deref()), (Some("1"), Some("3")));
    }

    #[test]
    fn a_mistake_is_named_and_never_widens_the_search() {
        for (filter, cause) in [
            ("gpu=h100 prise<3", "`prise` is not a filter"),
            ("h100", "cannot read `h100`"),
            ("gpus>=", "cannot read"),
            ("gpus=>8", "`>8` is not a count"),
            ("price!=3", "cannot read"),
            ("price<2,49", "`2,49` is not an amount"),
            ("gpu>h100", "takes only ="),
            ("gpu=h100 gpu=t4", "cannot be both"),
            ("country=India", "two-letter"),
            ("vram=80", "give `vram` a bound"),
        ] {
            let error = parse(filter).unwrap_err();
            assert!(error.contains(cause), "{filter}: {error}");
        }
    }
}
