//! What the operator does to the database directly, whether or not the cloud is running.

use anyhow::{Context, Result, ensure};
use ionet_client::Pubkey;
use serde::Serialize;

use crate::accounts::keys::{NewKey, new_secret};
use crate::accounts::{self, people};
use crate::database::Database;
use crate::ledger::{Balance, Entry};
use crate::refusal::Refusal;
use crate::wire::{Dollars, EntryKind, Role, Scope};

pub struct Operator(Database);

#[derive(Serialize)]
pub struct NewAccount {
    pub account: String,
    pub api_key: String,
    /// One person can join by it, as an admin.
    pub invitation_url: String,
}

/// Each book's sum over all accounts. The three sources equal the three uses.
#[derive(Serialize)]
pub struct Books {
    pub from_operator: Dollars,
    pub from_transfers: Dollars,
    pub from_cards: Dollars,
    pub credit: Dollars,
    pub held: Dollars,
    pub spent: Dollars,
    pub open_rentals: i64,
    /// The accounts whose balances or rentals differ from their ledger.
    pub unbalanced: Vec<String>,
}

impl Operator {
    pub async fn open(database_url: &str, wallet: &Pubkey) -> Result<Self> {
        Database::open(database_url, wallet).await.map(Self)
    }

    pub async fn add_account(&self, name: &str, public_url: &str) -> Result<NewAccount> {
        let mut db = self.0.write().await?;
        let add = async {
            let account = accounts::create(&mut db, name).await?;
            let key = NewKey {
                account: &account,
                email: "",
                name: "first key",
                scope: Scope::Admin,
                spending_limit: None,
                expires_at: None,
            };
            let (_, api_key) = key.insert(&mut db).await?;
            let invitation =
                people::invite(&mut db, &account, Role::Admin, "", public_url.trim_end_matches('/')).await?;
            Ok(NewAccount { account, api_key, invitation_url: invitation.url.unwrap_or_default() })
        };
        let added = add.await.map_err(Refusal::into_error)?;
        Ok(db.commit().await.map(|()| added)?)
    }

    /// Each one's id, name, credit and held money.
    pub async fn accounts(&self) -> Result<Vec<(String, String, i64, i64)>> {
        Ok(rows!(
            self.0.read().await?,
            "SELECT id, name, credit, held FROM accounts ORDER BY created_at, id"
        )?)
    }

    /// Gives the credit afterwards. One `reference` counts once, so it is harmless to repeat.
    pub async fn grant(&self, account: &str, Dollars(amount): Dollars, reference: &str) -> Result<Dollars> {
        let reference = &accounts::valid_name("the reference", reference).map_err(Refusal::into_error)?;
        let mut db = self.0.lock(account).await?;
        let earlier: Option<(i64, String)> = row!(
            db,
            "SELECT amount, to_book FROM ledger WHERE reference = $1 AND account = $2 AND kind = 'grant'",
            reference,
            account
        )?;
        match earlier.map(|(size, to)| if to == "credit" { size } else { -size }) {
            Some(earlier) => ensure!(
                earlier == amount,
                "`{reference}` already gave ${}; name another reference",
                Dollars(earlier)
            ),
            None => {
                Entry { account, kind: EntryKind::Grant, amount, reference, job: None }.post(&mut db).await?
            }
        }
        let credit = Balance::read(&mut db, account).await?.credit;
        Ok(db.commit().await.map(|()| Dollars(credit))?)
    }

    /// Gives the new password, and signs that person out everywhere.
    pub async fn reset_password(&self, email: &str) -> Result<String> {
        let (password, _) = new_secret("");
        let reset = async {
            let (email, hash) = (people::valid_email(email)?, people::hash_password(password.clone()).await?);
            let mut db = self.0.write().await?;
            let is_known = people::set_password(&mut db, &email, hash, "").await?;
            Ok(db.commit().await.map(|()| is_known)?)
        };
        reset
            .await
            .map_err(Refusal::into_error)?
            .then_some(password)
            .context("nobody has signed up with that email")
    }

    pub async fn books(&self) -> Result<Books> {
        let mut db = self.0.read().await?;
        let moves: Vec<(String, String, i64)> = rows!(
            db,
            "SELECT from_book, to_book, CAST(SUM(amount) AS BIGINT) FROM ledger GROUP BY from_book, to_book"
        )?;
        let gain = |book: &str| -> i64 {
            moves.iter().map(|(from, to, sum)| sum * (i64::from(to == book) - i64::from(from == book))).sum()
        };
        let unbalanced: Vec<(String,)> = rows!(
            db,
            "SELECT account FROM (
                 SELECT account, to_book AS book, amount FROM ledger
                 UNION ALL SELECT account, from_book, -amount FROM ledger
                 UNION ALL SELECT id, 'credit', -credit FROM accounts
                 UNION ALL SELECT id, 'held', -held FROM accounts
                 UNION ALL SELECT account, 'spent', -charged FROM rentals
                 UNION ALL SELECT id, 'rentals', held FROM accounts
                 UNION ALL SELECT account, 'rentals', charged - committed FROM rentals
             ) AS parts WHERE book IN ('credit', 'held', 'spent', 'rentals') GROUP BY account, book HAVING SUM(amount) <> 0",
        )?;
        Ok(Books {
            from_operator: Dollars(-gain("operator")),
            from_transfers: Dollars(-gain("transfers")),
            from_cards: Dollars(-gain("cards")),
            credit: Dollars(gain("credit")),
            held: Dollars(gain("held")),
            spent: Dollars(gain("spent")),
            open_rentals: number!(db, "SELECT COUNT(*) FROM rentals WHERE closed_at IS NULL")?,
            unbalanced: unbalanced.into_iter().map(|(account,)| account).collect(),
        })
    }
}
