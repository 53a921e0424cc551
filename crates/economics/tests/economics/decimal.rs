use ionet_economics::decimal::{DecimalError, format, parse};
use num_bigint::BigUint;
use proptest::prelude::*;

use crate::{amounts, ten_to};

proptest! {
    #[test]
    fn writing_then_reading_changes_nothing(amount in amounts(64), decimals in 0..=18u8) {
        let text = format(amount, decimals);
        prop_assert!(!(text.contains('.') && text.ends_with(['0', '.'])), "{}", text);
        prop_assert_eq!(parse(&text, decimals), Ok(amount));
    }

    #[test]
    fn reading_is_exact_or_refused(whole in "[0-9]{1,14}", fraction in "[0-9]{0,11}", decimals in 0..=9u8) {
        let text = format!("{whole}.{fraction}");
        let scaled = format!("{whole}{fraction}").parse::<BigUint>()? * ten_to(decimals);
        let divisor = ten_to(fraction.len() as u8);
        let expected = if &scaled % &divisor == BigUint::ZERO {
            u64::try_from(scaled / divisor).map_err(|_| DecimalError::TooLarge(text.clone()))
        } else {
            Err(DecimalError::TooPrecise { text: text.clone(), decimals })
        };
        prop_assert_eq!(parse(&text, decimals), expected);
    }
}

#[test]
fn only_plain_digits_are_amounts() {
    for text in ["", ".", " ", "-1", "+1", "1e3", "1,000", "1_000", "1.2.3", "1 2", "0x10", "NaN", "١"] {
        assert_eq!(parse(text, 8), Err(DecimalError::Malformed(text.into())), "{text}");
    }
    assert_eq!([" 2 ", "2.", ".5", "002.500"].map(|text| parse(text, 1)), [20, 20, 5, 25].map(Ok));
}

#[test]
fn the_largest_amount_is_the_last_that_reads() {
    assert_eq!(parse("184467440737.09551615", 8), Ok(u64::MAX));
    assert!(matches!(parse("184467440737.09551616", 8), Err(DecimalError::TooLarge(_))));
    assert_eq!([0u64, 1, 100_000_000].map(|amount| format(amount, 8)), ["0", "0.00000001", "1"]);
}
