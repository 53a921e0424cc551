//! Keeping each card payment's credit equal to what Stripe holds of it.
//!
//! Stripe's events come late, twice and in any order. So an event only says which payment to look at, and the ledger
//! is then set to what Stripe says at that moment.

use anyhow::{Context, Result};
use ionet_sql::Connection;

use super::stripe::{Refused, Reversal, Stripe};
use crate::ledger::Entry;
use crate::wire::{Dollars, EntryKind, Payment, PaymentState};
use crate::{Cloud, jobs, now, run_all};

pub const CENT: i64 = 10_000;
pub const SESSION_SECONDS: i64 = 3_600;
/// An open payment is looked at this often too, in case no event comes.
pub const RECHECK_SECONDS: i64 = 30;
const AT_ONCE: usize = 4;
/// In any other state of a dispute, the bank has taken the money.
const NOT_WITHDRAWN: [&str; 5] =
    ["won", "prevented", "warning_needs_response", "warning_under_review", "warning_closed"];

record! {
    pub struct PaymentRow {
        id: String,
        account: String,
        amount: i64,
        state: String,
        session: Option<String>,
        intent: Option<String>,
        credited: i64,
        /// With a pending refund.
        refunded: i64,
        disputed: i64,
        pending_refund: Option<String>,
        pending_amount: i64,
        signs: i64,
        created_at: i64,
    }
}

impl PaymentRow {
    pub async fn read(db: &mut Connection, account: &str, id: &str) -> sqlx::Result<Option<Self>> {
        row!(db, "SELECT * FROM payments WHERE id = $1 AND account = $2", id, account)
    }

    pub fn shown(self) -> Result<Payment> {
        let [amount, refunded, disputed] = [self.amount, self.refunded, self.disputed].map(Dollars);
        Ok(Payment {
            id: self.id,
            amount,
            state: self.state.parse()?,
            refunded,
            disputed,
            created_at: self.created_at,
            checkout_url: None,
        })
    }
}

pub async fn pass(cloud: &Cloud) -> Result<()> {
    let Some(stripe) = &cloud.stripe else { return Ok(()) };
    let due: Vec<PaymentRow> = rows!(
        cloud.database.read().await?,
        "SELECT * FROM payments WHERE due_at <= $1 ORDER BY due_at LIMIT 100",
        now()
    )?;
    let looks = due.into_iter().map(|payment| async move {
        let outcome = look_at(cloud, stripe, &payment).await.with_context(|| payment.id.clone());
        if outcome.is_err() {
            let mut db = cloud.database.write().await?;
            execute!(
                db,
                "UPDATE payments SET due_at = $2 WHERE id = $1",
                &payment.id,
                now() + RECHECK_SECONDS
            )?;
            db.commit().await?;
        }
        outcome
    });
    run_all(Vec::from_iter(looks), AT_ONCE).await
}

async fn look_at(cloud: &Cloud, stripe: &Stripe, payment: &PaymentRow) -> Result<()> {
    let intent = match (&payment.intent, &payment.session) {
        (Some(intent), _) => intent.clone(),
        // Its page was never shown to anyone.
        (None, None) => return unpaid(cloud, payment, now() > payment.created_at + SESSION_SECONDS).await,
        (None, Some(session)) => {
            let session = stripe.session(session).await?;
            let Some(intent) = session.payment_intent.filter(|_| session.payment_status == "paid") else {
                return unpaid(cloud, payment, session.status == "expired").await;
            };
            // It is kept before the lists are read, so that an event that comes after them finds the payment.
            let mut db = cloud.database.write().await?;
            execute!(db, "UPDATE payments SET intent = $2 WHERE id = $1", &payment.id, &intent)?;
            db.commit().await.map(|()| intent)?
        }
    };
    let (mut refunds, disputes) =
        tokio::try_join!(stripe.reversals("refunds", &intent), stripe.reversals("disputes", &intent))?;
    // Stripe forgets an idempotency key after a day, so the list says whether the refund was made.
    if let Some(id) = payment
        .pending_refund
        .as_ref()
        .filter(|id| !refunds.iter().any(|refund| refund.is_refund_of_ours(id)))
    {
        match stripe.refund(&intent, payment.pending_amount / CENT, id).await {
            Err(error) if error.is::<Refused>() => tracing::warn!("{} keeps its credit: {error}", payment.id),
            refund => refunds.push(refund?),
        }
    }
    let sum = |all: &[Reversal], counts: fn(&str) -> bool| {
        let cents = all
            .iter()
            .filter(|one| counts(&one.status))
            .fold(0i64, |sum, one| sum.saturating_add(one.amount));
        cents.saturating_mul(CENT).clamp(0, payment.amount)
    };
    let refunded = sum(&refunds, |status| !["failed", "canceled"].contains(&status));
    // A dispute can be for the whole of a payment that was refunded in part.
    let disputed = sum(&disputes, |status| !NOT_WITHDRAWN.contains(&status)).min(payment.amount - refunded);
    settle(cloud, payment, refunded, disputed).await
}

async fn unpaid(cloud: &Cloud, payment: &PaymentRow, is_expired: bool) -> Result<()> {
    let (state, due_at) = if is_expired {
        (PaymentState::Expired, None)
    } else {
        (PaymentState::Open, Some(now() + RECHECK_SECONDS))
    };
    let mut db = cloud.database.write().await?;
    execute!(
        db,
        "UPDATE payments SET state = $2, due_at = $3 WHERE id = $1 AND signs = $4",
        &payment.id,
        state.name(),
        due_at,
        payment.signs
    )?;
    Ok(db.commit().await?)
}

async fn settle(cloud: &Cloud, seen: &PaymentRow, refunded: i64, disputed: i64) -> Result<()> {
    let (mut db, account) = (cloud.database.lock(&seen.account).await?, &*seen.account);
    let payment = PaymentRow::read(&mut db, account, &seen.id).await?.context("the payment is gone")?;
    // A refund has been asked for meanwhile, so the payment is due again.
    if payment.pending_refund != seen.pending_refund {
        return Ok(());
    }
    for (kind, amount) in [
        (EntryKind::Card, payment.amount - payment.credited),
        (EntryKind::Refund, refunded - payment.refunded),
        (EntryKind::Dispute, disputed - payment.disputed),
    ] {
        Entry { account, kind, amount, reference: &payment.id, job: None }.post(&mut db).await?;
    }
    execute!(
        db,
        "UPDATE payments SET state = 'paid', credited = amount, refunded = $2, disputed = $3, pending_refund = NULL,
         pending_amount = 0, due_at = CASE WHEN signs = $4 THEN NULL ELSE due_at END WHERE id = $1",
        &payment.id, refunded, disputed, seen.signs,
    )?;
    jobs::stop_all_if_in_debt(cloud, &mut db, account).await?;
    Ok(db.commit().await?)
}
