mod claimant_open;
mod distributor_create;
mod payout_set;
mod reward_claim;
mod root_post;
mod root_veto;

pub use claimant_open::*;
pub use distributor_create::*;
pub use payout_set::*;
pub use reward_claim::*;
pub use root_post::*;
pub use root_veto::*;
