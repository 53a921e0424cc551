//! The rows of the accounts of which there are many. A device, cluster or lease is stored as the
//! program's own account, less the few fields that no event carries, and stays after it closes.

use anyhow::Result;
use borsh::BorshDeserialize;
use ionet_client::events::{ListingChanged, LotChanged};
use ionet_client::market::state::{Cluster, EndReason, Lease};
use ionet_client::staking::state::Device;
use ionet_client::{Pubkey, Signature};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::tracked::Stored;
use crate::database::{Amount, Packed, Raw, Rows, Table, Utf8, fold_case};

fn state<T: BorshDeserialize>(row: &AnyRow) -> sqlx::Result<T> {
    row.try_get(1).map(|Packed(state)| state)
}

#[derive(Clone)]
pub struct DeviceRow {
    pub state: Device,
    pub closed_at: Option<i64>,
}

impl Stored for DeviceRow {
    const TABLE: Table<'static> = Table {
        name: "devices",
        key: &["address"],
        others: &[
            "owner",
            "class",
            "processors",
            "country",
            "registered_at",
            "retired_at",
            "closed_at",
            "state",
            "folded_name",
        ],
    };
    const READ: &'static str = "state, closed_at";

    fn read(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self { state: state(row)?, closed_at: row.try_get(2)? })
    }

    fn write(&self, address: &Pubkey, rows: &mut Rows) -> Result<()> {
        let Self { state, closed_at } = self;
        let Device { owner, class, processors, place, registered_at, .. } = state;
        let retired_at = state.is_retired().then_some(state.retired_at);
        rows.push(&[
            address,
            owner,
            class,
            processors,
            &place.country,
            registered_at,
            &retired_at,
            closed_at,
            &Packed(state),
            &fold_case(&state.name),
        ]);
        Ok(())
    }
}

/// Its key is its device.
impl Stored for ListingChanged {
    const TABLE: Table<'static> =
        Table { name: "listings", key: &["device"], others: &["price", "occupant", "state"] };
    const READ: &'static str = "state";

    fn read(row: &AnyRow) -> sqlx::Result<Self> {
        state(row)
    }

    fn write(&self, device: &Pubkey, rows: &mut Rows) -> Result<()> {
        rows.push(&[device, &Amount(self.terms.price), &self.occupant, &Packed(self)]);
        Ok(())
    }
}

#[derive(Clone)]
pub struct ClusterRow {
    pub state: Cluster,
    /// Of the transaction that opened it.
    pub signature: Signature,
    pub opened_at: i64,
    pub closed_at: Option<i64>,
}

impl Stored for ClusterRow {
    const TABLE: Table<'static> = Table {
        name: "clusters",
        key: &["address"],
        others: &["renter", "signature", "opened_at", "ended_at", "closed_at", "state"],
    };
    const READ: &'static str = "state, signature, opened_at, closed_at";

    fn read(row: &AnyRow) -> sqlx::Result<Self> {
        let Raw(signature) = row.try_get(2)?;
        Ok(Self { state: state(row)?, signature, opened_at: row.try_get(3)?, closed_at: row.try_get(4)? })
    }

    fn write(&self, address: &Pubkey, rows: &mut Rows) -> Result<()> {
        let Self { state, signature, opened_at, closed_at } = self;
        let ended_at = state.status.end.map(|_| state.status.ended_at);
        rows.push(&[address, &state.renter, signature, opened_at, &ended_at, closed_at, &Packed(state)]);
        Ok(())
    }
}

#[derive(Clone)]
pub struct LeaseRow {
    pub state: Lease,
    pub decline_text: Option<Utf8>,
    pub closed_at: Option<i64>,
}

impl Stored for LeaseRow {
    const TABLE: Table<'static> = Table {
        name: "leases",
        key: &["address"],
        others: &[
            "cluster",
            "device",
            "reserved_at",
            "ended_at",
            "end_reason",
            "decline_text",
            "closed_at",
            "state",
        ],
    };
    const READ: &'static str = "state, decline_text, closed_at";

    fn read(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self { state: state(row)?, decline_text: row.try_get(2)?, closed_at: row.try_get(3)? })
    }

    fn write(&self, address: &Pubkey, rows: &mut Rows) -> Result<()> {
        let Self { state, decline_text, closed_at } = self;
        let Lease { cluster, device, terms, status, .. } = state;
        let (ended_at, reason) = (status.end.map(|_| status.ended_at), status.end.map(EndReason::name));
        rows.push(&[
            address,
            cluster,
            device,
            &terms.reserved_at,
            &ended_at,
            &reason,
            decline_text,
            closed_at,
            &Packed(state),
        ]);
        Ok(())
    }
}

impl Stored for LotChanged {
    const TABLE: Table<'static> = Table { name: "lots", key: &["address"], others: &["state"] };
    const READ: &'static str = "state";

    fn read(row: &AnyRow) -> sqlx::Result<Self> {
        state(row)
    }

    fn write(&self, address: &Pubkey, rows: &mut Rows) -> Result<()> {
        rows.push(&[address, &Packed(self)]);
        Ok(())
    }
}

/// Its key is its wallet.
#[derive(Clone, Copy)]
pub struct ClaimantRow {
    pub destination: Pubkey,
    pub claimed: u64,
}

impl Stored for ClaimantRow {
    const TABLE: Table<'static> =
        Table { name: "claimants", key: &["wallet"], others: &["destination", "claimed"] };
    const READ: &'static str = "destination, claimed";

    fn read(row: &AnyRow) -> sqlx::Result<Self> {
        let (Raw(destination), Amount(claimed)) = (row.try_get(1)?, row.try_get(2)?);
        Ok(Self { destination, claimed })
    }

    fn write(&self, wallet: &Pubkey, rows: &mut Rows) -> Result<()> {
        rows.push(&[wallet, &self.destination, &Amount(self.claimed)]);
        Ok(())
    }
}

/// The number of an account's last event, where the account's own row does not keep it for good.
#[derive(Clone, Copy)]
pub struct Sequence(pub u64);

impl Stored for Sequence {
    const TABLE: Table<'static> = Table { name: "sequences", key: &["account"], others: &["sequence"] };
    const READ: &'static str = "sequence";

    fn read(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self(row.try_get::<i64, _>(1)?.try_into().map_err(sqlx::Error::decode)?))
    }

    fn write(&self, account: &Pubkey, rows: &mut Rows) -> Result<()> {
        rows.push(&[account, &i64::try_from(self.0)?]);
        Ok(())
    }
}
