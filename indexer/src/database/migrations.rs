//! The schema's files.

use ionet_sql::Migrations;

pub const MIGRATIONS: Migrations = Migrations(&[
    // The events, and the accounts that they describe.
    include_str!("../../migrations/0001_index.sql"),
    // The epoch files, and what is derived.
    include_str!("../../migrations/0002_history.sql"),
    // Where the index begins, and how its writer fares.
    include_str!("../../migrations/0003_reading.sql"),
    // The indexes that only the API needs.
    include_str!("../../migrations/0004_api.sql"),
    // The inference receipts.
    include_str!("../../migrations/0005_receipts.sql"),
    // Roots that cover several hours, and roots that are discarded.
    include_str!("../../migrations/0006_covered_hours.sql"),
]);
