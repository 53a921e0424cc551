//! Amounts as people write them, with no floating point between text and base units.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecimalError {
    #[error("`{0}` is not an amount: write digits with at most one point, like 1234.5")]
    Malformed(String),
    #[error("`{text}` has more than {decimals} decimal places")]
    TooPrecise { text: String, decimals: u8 },
    #[error("`{0}` is too large")]
    TooLarge(String),
}

/// Reads whole tokens as base units. Nothing is rounded: too fine an amount is an error.
pub fn parse(text: &str, decimals: u8) -> Result<u64, DecimalError> {
    let trimmed = text.trim();
    let (whole, fraction) = trimmed.split_once('.').unwrap_or((trimmed, ""));
    let only_digits = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    if !only_digits || (whole.is_empty() && fraction.is_empty()) {
        return Err(DecimalError::Malformed(text.into()));
    }
    let (fraction, width) = (fraction.trim_end_matches('0'), usize::from(decimals));
    if fraction.len() > width {
        return Err(DecimalError::TooPrecise { text: text.into(), decimals });
    }
    format!("0{whole}{fraction:0<width$}").parse().map_err(|_| DecimalError::TooLarge(text.into()))
}

/// Writes base units as whole tokens, with no trailing zeros.
pub fn format(amount: impl Into<u128>, decimals: u8) -> String {
    let places = usize::from(decimals);
    let digits = format!("{:0>width$}", amount.into(), width = places.saturating_add(1));
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(places));
    match fraction.trim_end_matches('0') {
        "" => whole.into(),
        fraction => format!("{whole}.{fraction}"),
    }
}
