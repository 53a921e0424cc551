//! ISO 3166's countries, by their codes and by the names that people use.

use ionet_support::suggest::closest;

/// The standard's own names are formal, and it has no code for Kosovo. `ZZ` is the usual code for nowhere in particular.
const USUAL_NAMES: [(&str, &str); 28] = [
    ("america", "US"),
    ("britain", "GB"),
    ("brunei", "BN"),
    ("czech republic", "CZ"),
    ("deutschland", "DE"),
    ("england", "GB"),
    ("great britain", "GB"),
    ("holland", "NL"),
    ("ivory coast", "CI"),
    ("korea", "KR"),
    ("kosovo", "XK"),
    ("laos", "LA"),
    ("macau", "MO"),
    ("north korea", "KP"),
    ("russia", "RU"),
    ("scotland", "GB"),
    ("south korea", "KR"),
    ("syria", "SY"),
    ("the netherlands", "NL"),
    ("turkey", "TR"),
    ("uae", "AE"),
    ("uk", "GB"),
    ("united kingdom", "GB"),
    ("united states", "US"),
    ("vietnam", "VN"),
    ("wales", "GB"),
    ("xk", "XK"),
    ("zz", "ZZ"),
];

pub fn country(text: &str) -> Result<[u8; 2], String> {
    let typed = text.replace('.', "").replace('_', " ").trim().to_lowercase();
    let mut names = Vec::from_iter(USUAL_NAMES.map(|(name, code)| (name.to_owned(), code)));
    for one in rust_iso3166::ALL {
        names.extend([one.alpha2, one.alpha3, one.name].map(|name| (name.to_lowercase(), one.alpha2)));
    }
    // `Bolivia (Plurinational State of)` is Bolivia, unless two countries would then share a name.
    let short = rust_iso3166::ALL
        .iter()
        .filter(|one| one.name.split(" (").next().is_some_and(|name| name.to_lowercase() == typed));
    let short = Some(Vec::from_iter(short)).filter(|found| found.len() == 1).map(|found| found[0].alpha2);
    let code = names.iter().find(|(name, _)| *name == typed).map(|&(_, code)| code).or(short);
    code.and_then(|code| code.as_bytes().try_into().ok()).ok_or_else(|| {
        let meant =
            closest(&typed, names.iter().map(|(name, _)| name.as_str()).filter(|name| name.len() > 3));
        let hint = meant.map_or("give its name, or a two-letter code like IN or US".into(), |name| {
            format!("did you mean {name}?")
        });
        format!("`{text}` is not a country; {hint}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_country_is_known_by_its_codes_and_names_and_a_made_up_one_is_not() {
        for (typed, code) in [
            ("in", "IN"),
            ("India", "IN"),
            ("DEU", "DE"),
            ("UK", "GB"),
            ("U.S.A.", "US"),
            ("south korea", "KR"),
            ("Taiwan", "TW"),
            ("Netherlands", "NL"),
        ] {
            assert_eq!(country(typed).unwrap(), code.as_bytes(), "{typed}");
        }
        assert!(["XX", "EU", "", "Virgin Islands"].iter().all(|typed| country(typed).is_err()));
        assert!(country("Germny").unwrap_err().contains("did you mean germany?"));
    }
}
