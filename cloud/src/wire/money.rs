//! The ledger, usage and payments.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Dollars;

named! {
    pub enum EntryKind {
        /// The operator gave credit.
        Grant = "grant",
        Transfer = "transfer",
        Card = "card",
        Refund = "refund",
        Dispute = "dispute",
        Hold = "hold",
        Release = "release",
        Charge = "charge",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LedgerEntry {
    pub number: i64,
    pub kind: EntryKind,
    /// The books are `credit`, `held`, `spent`, `operator`, `transfers` and `cards`.
    pub from: String,
    pub to: String,
    pub amount: Dollars,
    /// A cluster, a transaction's signature, a payment, or the operator's words.
    pub reference: String,
    pub job: Option<String>,
    /// For a charge, the explorer's page of its rental, with every payment's transaction.
    pub receipt_url: Option<String>,
    pub created_at: i64,
}

/// What is not grouped by is null.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    /// In UTC, like 2027-01-31.
    pub day: Option<String>,
    pub member: Option<String>,
    pub name: Option<String>,
    pub amount: Dollars,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DepositAddress {
    /// A wallet's address that is this account's alone. It needs no memo.
    pub address: String,
    pub tokens: Vec<DepositToken>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DepositToken {
    pub symbol: String,
    pub mint: String,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Amount {
    /// In whole cents.
    pub amount: Dollars,
}

named! {
    pub enum PaymentState {
        Open = "open",
        Paid = "paid",
        Expired = "expired",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Payment {
    pub id: String,
    pub amount: Dollars,
    pub state: PaymentState,
    pub refunded: Dollars,
    pub disputed: Dollars,
    pub created_at: i64,
    /// Stripe's page, on which it is paid. It is shown only when the payment is made.
    pub checkout_url: Option<String>,
}
