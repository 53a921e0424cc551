//! Each account's money, by double entry. Every function here needs the account's lock.
//!
//! Money comes from the books `operator`, `transfers` and `cards` into `credit`. Before a deposit is sent, the most
//! that it can take moves to `held`. What the chain bills moves on to `spent`, and the rest goes back.

use anyhow::{Context, Result, ensure};
use ionet_client::display::time;
use ionet_sql::Connection;
use serde_json::json;

use crate::database::take_numbers;
use crate::wire::{Dollars, EntryKind};
use crate::{now, webhooks};

const CREDIT: &str = "the account's credit";
const KEY_LIMIT: &str = "the key's spending limit";
const BUDGET: &str = "the sweep's budget";
/// The hour that runs, and the two that are funded ahead.
const KEPT_HOURS: i64 = 3;

pub struct Entry<'a> {
    pub account: &'a str,
    pub kind: EntryKind,
    /// A negative one moves the other way.
    pub amount: i64,
    pub reference: &'a str,
    pub job: Option<&'a str>,
}

impl Entry<'_> {
    pub async fn post(self, db: &mut Connection) -> Result<()> {
        let Self { account, kind, amount, reference, job } = self;
        if amount == 0 {
            return Ok(());
        }
        let (from, to) = match kind {
            EntryKind::Grant => ("operator", "credit"),
            EntryKind::Transfer => ("transfers", "credit"),
            EntryKind::Card => ("cards", "credit"),
            EntryKind::Refund | EntryKind::Dispute => ("credit", "cards"),
            EntryKind::Hold => ("credit", "held"),
            EntryKind::Release => ("held", "credit"),
            EntryKind::Charge => ("held", "spent"),
        };
        let (from, to, amount) = if amount < 0 {
            (to, from, amount.checked_neg().context("it overflows")?)
        } else {
            (from, to, amount)
        };
        let before = Balance::read(db, account).await?;
        let after = |book, balance: i64| {
            let change = if to == book {
                amount
            } else if from == book {
                -amount
            } else {
                0
            };
            balance
                .checked_add(change)
                .filter(|sum| sum.abs() < i64::MAX / 2)
                .context("the balance would overflow")
        };
        let (credit, held) = (after("credit", before.credit)?, after("held", before.held)?);
        ensure!(held >= 0, "more than is held would leave account {account}");
        execute!(db, "UPDATE accounts SET credit = $2, held = $3 WHERE id = $1", account, credit, held)?;
        let number = take_numbers(db, account, 1).await?;
        execute!(
            db,
            "INSERT INTO ledger (account, number, kind, from_book, to_book, amount, reference, job, created_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            account, number, kind.name(), from, to, amount, reference, job, now(),
        )?;
        if credit + held < before.low_credit && before.credit + before.held >= before.low_credit {
            webhooks::send(
                db,
                account,
                "credit.low",
                json!({"credit": Dollars(credit), "held": Dollars(held)}),
            )
            .await?;
        }
        Ok(())
    }
}

record! {
    pub struct Balance {
        credit: i64,
        held: i64,
        low_credit: i64,
    }
}

impl Balance {
    pub async fn read(db: &mut Connection, account: &str) -> Result<Self> {
        row!(db, "SELECT credit, held, low_credit FROM accounts WHERE id = $1", account)?
            .with_context(|| format!("there is no account {account}"))
    }
}

/// Why a job cannot have an amount.
pub struct Shortfall {
    pub name: &'static str,
    pub message: String,
}

record! {
    /// What a job's spending counts against.
    pub struct Purse {
        job: String,
        account: String,
        email: String,
        name: Option<String>,
        credit: i64,
        api_key: String,
        key_room: Option<i64>,
        batch: String,
        batch_room: Option<i64>,
    }
}

impl Purse {
    pub async fn of_job(db: &mut Connection, job: &str) -> Result<Self> {
        let purse = row!(
            db,
            "SELECT jobs.id AS job, jobs.account, jobs.email, jobs.name, credit, api_key, batch,
                    spending_limit - keys.committed AS key_room, budget - batches.committed AS batch_room
             FROM jobs JOIN accounts ON accounts.id = jobs.account JOIN keys ON keys.id = api_key
             JOIN batches ON batches.id = batch WHERE jobs.id = $1",
            job,
        )?;
        purse.with_context(|| format!("there is no job {job}"))
    }

    pub fn shortfall(&self, amount: i64) -> Option<Shortfall> {
        let limits = [
            ("OutOfCredit", CREDIT, Some(self.credit)),
            ("KeyLimitReached", KEY_LIMIT, self.key_room),
            ("OverBudget", BUDGET, self.batch_room),
        ];
        limits.into_iter().find_map(|(name, what, room)| {
            let room = Dollars(room.filter(|&room| amount > room.max(0))?);
            Some(Shortfall {
                name,
                message: format!(
                    "the next deposit takes ${}, and ${room} is left of {what}",
                    Dollars(amount)
                ),
            })
        })
    }

    /// The limit, if there is one, whose room live jobs may need before one more of `hours` should start. They get their
    /// next hours of the credit and of a key's limit, and all their hours of a sweep's budget, which nobody can add to.
    pub async fn needed_by_others(
        &self,
        db: &mut Connection,
        hourly: i64,
        hours: i64,
    ) -> Result<Option<&'static str>> {
        record! {
            struct Live {
                api_key: String,
                batch: String,
                hours: i64,
                hourly: Option<i64>,
                committed: Option<i64>,
            }
        }
        let live: Vec<Live> = rows!(
            db,
            "SELECT api_key, batch, hours, hourly, committed FROM jobs LEFT JOIN rentals ON rentals.cluster = jobs.cluster
             WHERE jobs.account = $1 AND state IN ('starting', 'running')",
            &self.account,
        )?;
        let is_short =
            |room: Option<i64>, most_hours: i64, own_hours: i64, counts: &dyn Fn(&str, &str) -> bool| {
                let others = live.iter().filter(|job| counts(&job.api_key, &job.batch));
                let needs = others.map(|job| {
                    (job.hourly.unwrap_or(hourly).saturating_mul(most_hours.min(job.hours))
                        - job.committed.unwrap_or(0))
                    .max(0)
                });
                let needed = needs
                    .reduce(i64::saturating_add)
                    .map(|needed| needed.saturating_add(hourly.saturating_mul(own_hours)));
                needed.zip(room).is_some_and(|(needed, room)| needed > room)
            };
        let limits = [
            (CREDIT, is_short(Some(self.credit), KEPT_HOURS, 1, &|_, _| true)),
            (KEY_LIMIT, is_short(self.key_room, KEPT_HOURS, 1, &|key, _| key == self.api_key)),
            (BUDGET, is_short(self.batch_room, i64::MAX, hours, &|_, batch| batch == self.batch)),
        ];
        Ok(limits.into_iter().find_map(|(limit, is_short)| is_short.then_some(limit)))
    }

    /// Whether something that counts against that limit is still held, and may come back.
    pub async fn may_regain(&self, db: &mut Connection, limit: &str) -> Result<bool> {
        let holds = number!(
            db,
            "SELECT COUNT(*) FROM rentals JOIN jobs ON jobs.id = job
             WHERE rentals.account = $1 AND closed_at IS NULL AND committed > charged
             AND ($2 <> 'KeyLimitReached' OR api_key = $3) AND ($2 <> 'OverBudget' OR batch = $4)",
            &self.account,
            limit,
            &self.api_key,
            &self.batch,
        )?;
        Ok(holds > 0)
    }

    /// Raises what a rental may take to `total`, unless that is too much. It is harmless to repeat.
    pub async fn hold(&self, db: &mut Connection, cluster: &str, total: u64) -> Result<Option<Shortfall>> {
        let committed =
            number!(db, "SELECT committed FROM rentals WHERE cluster = $1 AND closed_at IS NULL", cluster)?;
        let more = (i64::try_from(total)? - committed).max(0);
        if let Some(shortfall) = self.shortfall(more) {
            return Ok(Some(shortfall));
        }
        self.commit(db, cluster, EntryKind::Hold, more).await.map(|()| None)
    }

    /// Brings a rental's charges up to what the chain has billed. It is harmless to repeat.
    pub async fn charge(&self, db: &mut Connection, cluster: &str, billed: u64) -> Result<()> {
        let (billed, (committed, charged)) = (i64::try_from(billed)?, totals(db, cluster).await?);
        let amount = billed - charged;
        // The chain's sums only grow, so a smaller one is an older reading.
        if amount <= 0 {
            return Ok(());
        }
        self.commit(db, cluster, EntryKind::Hold, (billed - committed).max(0)).await?;
        self.entry(cluster, EntryKind::Charge, amount).post(db).await?;
        execute!(db, "UPDATE rentals SET charged = $2 WHERE cluster = $1", cluster, billed)?;
        execute!(db, "UPDATE jobs SET cost = cost + $2 WHERE id = $1", &self.job, amount)?;
        execute!(
            db,
            "INSERT INTO usage (account, day, email, name, amount) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (account, day, email, name) DO UPDATE SET amount = usage.amount + $5",
            &self.account,
            day(now()),
            &self.email,
            self.name.as_deref().unwrap_or_default(),
            amount,
        )?;
        Ok(())
    }

    /// Returns to the credit all that a rental holds and has not been charged.
    pub async fn release(&self, db: &mut Connection, cluster: &str) -> Result<()> {
        let (committed, charged) = totals(db, cluster).await?;
        self.commit(db, cluster, EntryKind::Release, committed - charged).await
    }

    async fn commit(&self, db: &mut Connection, cluster: &str, kind: EntryKind, amount: i64) -> Result<()> {
        if amount == 0 {
            return Ok(());
        }
        self.entry(cluster, kind, amount).post(db).await?;
        let change = if kind == EntryKind::Release { -amount } else { amount };
        execute!(db, "UPDATE rentals SET committed = committed + $2 WHERE cluster = $1", cluster, change)?;
        execute!(db, "UPDATE keys SET committed = committed + $2 WHERE id = $1", &self.api_key, change)?;
        execute!(db, "UPDATE batches SET committed = committed + $2 WHERE id = $1", &self.batch, change)?;
        Ok(())
    }

    fn entry<'a>(&'a self, cluster: &'a str, kind: EntryKind, amount: i64) -> Entry<'a> {
        Entry { account: &self.account, kind, amount, reference: cluster, job: Some(&self.job) }
    }
}

async fn totals(db: &mut Connection, cluster: &str) -> Result<(i64, i64)> {
    row!(db, "SELECT committed, charged FROM rentals WHERE cluster = $1", cluster)?
        .with_context(|| format!("there is no rental {cluster}"))
}

/// In UTC, like 2027-01-31.
pub fn day(seconds: i64) -> String {
    time(seconds)[.."YYYY-MM-DD".len()].into()
}
