//! Hardware classes by the names that people, vendors and other clouds give their cards.

use ionet_support::suggest::closest;

use crate::hardware;

/// Words that tell no two classes apart.
const NOISE: [&str; 8] = ["nvidia", "geforce", "tesla", "sxm4", "sxm5", "sxm", "rtx", "gb"];

fn essence(name: &str) -> String {
    let squeezed: String = name.to_lowercase().chars().filter(char::is_ascii_alphanumeric).collect();
    NOISE.iter().fold(squeezed, |rest, word| rest.replace(word, ""))
}

/// Those of `known` that the text could mean, in order: `RTX 4090` and `4090` are `rtx4090`, and `A100` is both sizes.
pub fn matching<'a>(text: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let (mut known, text, wanted) = (Vec::from_iter(known), text.trim(), essence(text));
    known.sort_unstable();
    let nvml_names = |class: &str| {
        hardware::named(class).and_then(|one| one.card.as_ref()).map_or(&[][..], |card| &card.nvml_names)
    };
    let tests: [&dyn Fn(&str) -> bool; 6] = [
        &|class| class == text,
        &|class| class.eq_ignore_ascii_case(text),
        // The driver calls both sizes of some cards by one name.
        &|class| nvml_names(class).iter().any(|name| name.eq_ignore_ascii_case(text)),
        &|class| essence(class) == wanted,
        &|class| nvml_names(class).iter().any(|name| essence(name) == wanted),
        &|class| class.split_once('-').is_some_and(|(family, _)| essence(family) == wanted),
    ];
    let found =
        tests.into_iter().map(|test| Vec::from_iter(known.iter().copied().filter(|class| test(class))));
    found.into_iter().find(|classes| !classes.is_empty() && !text.is_empty()).unwrap_or_default()
}

/// As [`matching`], where none is an error.
pub fn some<'a>(
    text: &str,
    known: impl IntoIterator<Item = &'a str> + Clone,
) -> Result<Vec<&'a str>, String> {
    Some(matching(text, known.clone())).filter(|classes| !classes.is_empty()).ok_or_else(|| {
        let mut names = Vec::from_iter(known);
        names.sort_unstable();
        let hint = closest(&text.to_lowercase(), names.iter().copied())
            .map(|meant| format!("did you mean `{meant}`?"));
        format!(
            "`{text}` is not a hardware class; {}",
            hint.unwrap_or_else(|| format!("the classes are {}", names.join(", ")))
        )
    })
}

pub fn one<'a>(text: &str, known: impl IntoIterator<Item = &'a str> + Clone) -> Result<&'a str, String> {
    match some(text, known)?[..] {
        [only] => Ok(only),
        ref several => Err(format!("`{text}` could be {}; say which", several.join(" or "))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_is_found_by_any_of_its_usual_names() {
        let known = || hardware::CLASSES.iter().map(|one| one.class.as_str());
        for (typed, classes) in [
            ("RTX_4090", "rtx4090"),
            (" RTX 4090 ", "rtx4090"),
            ("4090", "rtx4090"),
            ("NVIDIA GeForce RTX 4090", "rtx4090"),
            ("H100 SXM", "h100"),
            ("H100_PCIE", "h100-pcie"),
            ("NVIDIA H100 80GB HBM3", "h100"),
            ("A100", "a100-40 a100-80"),
            ("A100-80GB", "a100-80"),
            ("RTX A6000", "a6000"),
            ("Tesla T4", "t4"),
            ("NVIDIA GeForce RTX 4060 Ti", "rtx4060ti rtx4060ti-16"),
            ("4060 Ti 16GB", "rtx4060ti-16"),
            ("RTX", ""),
            ("409", ""),
        ] {
            assert_eq!(matching(typed, known()).join(" "), classes, "{typed}");
        }
        assert_eq!(one("A100", known()).unwrap_err(), "`A100` could be a100-40 or a100-80; say which");
    }
}
