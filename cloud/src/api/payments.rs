//! Adding credit by a transfer or a card, and taking a card's back.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use ionet_client::{Signer, associated_token_account};
use ionet_sql::Connection;
use serde_json::Value;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::input::{Id, Write, whole};
use crate::accounts::keys::Caller;
use crate::ledger::{Balance, Entry};
use crate::payments::cards::{CENT, PaymentRow, RECHECK_SECONDS, SESSION_SECONDS};
use crate::payments::{Stripe, transfers};
use crate::refusal::{Refusal, Reply, Result};
use crate::retention::DAY;
use crate::wire::{Amount, DepositAddress, DepositToken, Dollars, Empty, EntryKind, List, Payment};
use crate::{Cloud, new_id, now};

/// Stripe's fixed fee would take much of less.
const LEAST_PAYMENT: i64 = 500 * CENT;
const NEW_CARD_DAYS: i64 = 7;
const LIMIT_DAYS: i64 = 30;
const MAX_EVENT_BYTES: u64 = 1 << 20;

pub fn routes() -> OpenApiRouter<Cloud> {
    OpenApiRouter::new()
        .routes(routes!(deposit_address))
        .routes(routes!(payments, pay))
        .routes(routes!(refund))
        .routes(routes!(stripe_event))
}

/// The account's own address for USDC and $IO. Asking has it watched closely for an hour.
#[utoipa::path(
    post, path = "/v1/deposit-address", security(("key" = ["run"])),
    responses((status = OK, body = DepositAddress))
)]
async fn deposit_address(Write(turn, Empty {}): Write<Empty>) -> Reply<DepositAddress> {
    let (cloud, address) = (&turn.cloud, transfers::address_key(&turn.cloud, turn.account()).pubkey());
    let tokens = [cloud.token.clone(), cloud.client().fetch_token(&cloud.client().io_mint).await?];
    let mut db = turn.begin().await?;
    for token in &tokens {
        execute!(
            db,
            "INSERT INTO deposits (account, mint, token_account, shown_at) VALUES ($1, $2, $3, $4)
             ON CONFLICT (account, mint) DO UPDATE SET shown_at = $4",
            turn.account(),
            token.mint.to_string(),
            associated_token_account(&address, &token.mint, &token.token_program).to_string(),
            now(),
        )?;
    }
    let tokens = tokens
        .map(|token| DepositToken { symbol: token.terms.symbol(), mint: token.mint.to_string() })
        .into();
    turn.finish(db, DepositAddress { address: address.to_string(), tokens }).await
}

fn stripe(cloud: &Cloud) -> Result<&Stripe> {
    cloud
        .stripe
        .as_ref()
        .ok_or_else(|| Refusal::conflict("NoCards", "this cloud takes no cards; send USDC or $IO"))
}

fn whole_cents(Amount { amount }: Amount, least: i64) -> Result<i64> {
    let cents = Some(amount.0).filter(|&amount| amount >= least && amount % CENT == 0);
    cents.ok_or_else(|| {
        Refusal::invalid(format!("the amount is in whole cents, and at least ${}", Dollars(least)))
    })
}

/// The latest thousand card payments, the newest first.
#[utoipa::path(
    get, path = "/v1/payments", security(("key" = ["read"])),
    responses((status = OK, body = List<Payment>))
)]
async fn payments(State(cloud): State<Cloud>, caller: Caller) -> Reply<List<Payment>> {
    let sql = "SELECT * FROM payments WHERE account = $1 AND session IS NOT NULL ORDER BY created_at DESC, id LIMIT 1000";
    let rows: Vec<PaymentRow> = rows!(cloud.database.read().await?, sql, &caller.account)?;
    Ok(Json(rows.into_iter().map(PaymentRow::shown).collect::<anyhow::Result<_>>()?))
}

/// Begins a card payment, which is finished on Stripe's own page within an hour.
#[utoipa::path(
    post, path = "/v1/payments", security(("key" = ["admin"])),
    request_body = Amount, responses((status = OK, body = Payment))
)]
async fn pay(Write(turn, amount): Write<Amount>) -> Reply<Payment> {
    let (cloud, account, id) = (&turn.cloud, turn.account(), turn.lasting_id("payment"));
    let (stripe, amount) = (stripe(cloud)?, whole_cents(amount, LEAST_PAYMENT)?);
    let mut db = turn.begin().await?;
    let open = "INSERT INTO payments (id, account, amount, state, due_at, created_at) VALUES ($1, $2, $3, 'open', $4, $5) 
                ON CONFLICT (id) DO UPDATE SET state = 'open' WHERE payments.state = 'expired' AND payments.session IS NULL";
    if execute!(db, open, &id, account, amount, now() + RECHECK_SECONDS, now())? == 1 {
        require_within_limit(cloud, &mut db, account).await?;
    }
    let row =
        PaymentRow::read(&mut db, account, &id).await?.ok_or_else(|| Refusal::missing("such payment"))?;
    db.commit().await?;

    let session = stripe
        .open_session(
            &id,
            amount / CENT,
            &format!("{}/billing", cloud.public_url),
            row.created_at + SESSION_SECONDS,
        )
        .await;
    let mut db = turn.begin().await?;
    match session {
        Ok(session) => {
            execute!(
                db,
                "UPDATE payments SET session = $2, state = 'open', signs = signs + 1, due_at = $3 WHERE id = $1 AND session IS NULL",
                &id,
                session.id,
                now() + RECHECK_SECONDS
            )?;
            turn.finish(db, Payment { checkout_url: session.url, ..row.shown()? }).await
        }
        Err(error) => {
            tracing::warn!("api: {error:#}");
            // Nobody can pay it, so it must not count against the limit. The row stays for another try.
            execute!(
                db,
                "UPDATE payments SET state = 'expired', signs = signs + 1, due_at = NULL WHERE id = $1 AND session IS NULL",
                &id
            )?;
            db.commit().await?;
            Err(Refusal::unavailable("Stripe did not open the payment, and nothing was charged; try again"))
        }
    }
}

/// A thief can rent their own machine with a stolen card, and the dispute comes weeks later.
async fn require_within_limit(cloud: &Cloud, db: &mut Connection, account: &str) -> Result<()> {
    if number!(db, "SELECT COUNT(*) FROM payments WHERE account = $1 AND disputed > 0", account)? > 0 {
        return Err(Refusal::forbidden(
            "a payment of this account's is disputed, so it can add credit only by a transfer",
        ));
    }
    let old = "SELECT COUNT(*) FROM payments WHERE account = $1 AND state = 'paid' AND refunded = 0 AND created_at < $2";
    let is_new = number!(db, old, account, now() - NEW_CARD_DAYS * DAY)? == 0;
    let recent = "SELECT CAST(SUM(amount) AS BIGINT) FROM payments WHERE account = $1 AND state <> 'expired' AND created_at > $2";
    let (limit, when) = if is_new {
        (cloud.options.new_card_limit, "until its first payment is a week old")
    } else {
        (cloud.options.card_limit, "in 30 days")
    };
    let limit = Dollars(limit.try_into()?);
    if number!(db, recent, account, now() - LIMIT_DAYS * DAY)? > limit.0 {
        return Err(Refusal::conflict(
            "CardLimitReached",
            format!(
                "an account may pay ${limit} by card {when}, counting the payments opened in the last hour"
            ),
        ));
    }
    Ok(())
}

/// Returns unspent credit to the card that paid it.
#[utoipa::path(
    post, path = "/v1/payments/{id}/refund", security(("key" = ["admin"])),
    params(("id" = String, Path)), request_body = Amount, responses((status = OK, body = Payment))
)]
async fn refund(Id(id): Id, Write(turn, amount): Write<Amount>) -> Reply<Payment> {
    let (account, mut db) = (turn.account(), turn.begin().await?);
    let mut row =
        PaymentRow::read(&mut db, account, &id).await?.ok_or_else(|| Refusal::missing("such payment"))?;
    let amount = stripe(&turn.cloud).and_then(|_| whole_cents(amount, CENT))?;
    if row.pending_refund.is_some() {
        return Err(Refusal::conflict(
            "RefundPending",
            "a refund of this payment is under way; try again in a minute",
        ));
    }
    let most = (row.credited - row.refunded - row.disputed)
        .min(Balance::read(&mut db, account).await?.credit)
        .max(0);
    if amount > most {
        return Err(Refusal::conflict(
            "NotRefundable",
            format!("${} of this payment is unspent and can be refunded", Dollars(most / CENT * CENT)),
        ));
    }
    Entry { account, kind: EntryKind::Refund, amount, reference: &id, job: None }.post(&mut db).await?;
    row.refunded += amount;
    let sql = "UPDATE payments SET refunded = $2, pending_refund = $3, pending_amount = $4, signs = signs + 1, due_at = $5 WHERE id = $1";
    execute!(db, sql, &id, row.refunded, new_id("refund"), amount, now())?;
    turn.finish(db, row.shown()?).await
}

/// Where Stripe sends its `checkout.session.*`, `charge.*` and `refund.*` events.
#[utoipa::path(
    post, path = "/v1/stripe/events",
    request_body = Object, responses((status = OK, body = Empty))
)]
async fn stripe_event(State(cloud): State<Cloud>, headers: HeaderMap, body: Body) -> Reply<Empty> {
    let (body, signature) = (
        whole(body, MAX_EVENT_BYTES).await?,
        headers.get("stripe-signature").and_then(|value| value.to_str().ok()),
    );
    if !stripe(&cloud)?.has_signed(signature.unwrap_or_default(), &body, now()) {
        return Err(Refusal::invalid("the event's Stripe-Signature is wrong, or over five minutes old"));
    }
    let event: Value = serde_json::from_slice(&body).map_err(Refusal::invalid)?;
    let [payment, intent] = ["client_reference_id", "payment_intent"]
        .map(|field| event["data"]["object"][field].as_str().unwrap_or_default());
    let mut db = cloud.database.write().await?;
    execute!(
        db,
        "UPDATE payments SET signs = signs + 1, due_at = $3 WHERE id = $1 OR intent = $2",
        payment,
        intent,
        now()
    )?;
    Ok(db.commit().await.map(|()| Json(Empty {}))?)
}
