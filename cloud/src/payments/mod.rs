//! Where credit comes from. None is ever paid out as tokens, since it may have come from a stolen card.

pub mod cards;
mod stripe;
pub mod transfers;

pub use stripe::Stripe;
