//! People's passwords, sign-ins and invitations.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use axum::http::StatusCode;
use ionet_sql::Connection;
use ionet_support::printable::is_unprintable;
use tokio::sync::Semaphore;

use super::keys::{NewKey, new_secret};
use crate::refusal::{Refusal, Result};
use crate::retention::DAY;
use crate::wire::{Invitation, Role, Scope, Session};
use crate::{new_id, now};

const PASSWORD_CHARACTERS: std::ops::RangeInclusive<usize> = 10..=1_000;
const MAX_EMAIL_BYTES: usize = 254;
const SESSION_DAYS: i64 = 30;
const INVITATION_DAYS: i64 = 7;
/// Each takes 19 MB and a core.
static HASHING: Semaphore = Semaphore::const_new(2);

pub fn valid_email(typed: &str) -> Result<String> {
    let email = typed.trim().to_lowercase();
    let has_parts = email.split_once('@').is_some_and(|(name, host)| !name.is_empty() && !host.is_empty());
    if !has_parts
        || email.len() > MAX_EMAIL_BYTES
        || email.contains(|letter: char| letter.is_whitespace() || is_unprintable(letter))
    {
        return Err(Refusal::invalid("that is not an email address"));
    }
    Ok(email)
}

pub async fn hash_password(password: String) -> Result<String> {
    if !PASSWORD_CHARACTERS.contains(&password.chars().count()) {
        return Err(Refusal::invalid("a password takes 10 to 1,000 characters"));
    }
    let hash = slowly(move || {
        Argon2::default().hash_password_with_salt(password.as_bytes(), &rand::random::<[u8; 16]>())
    });
    Ok(hash.await?.map_err(|error| anyhow::anyhow!("cannot hash a password: {error}"))?.to_string())
}

pub async fn password_hash_of(db: &mut Connection, email: &str) -> Result<Option<String>> {
    Ok(row!(db, "SELECT password_hash FROM people WHERE email = $1", email)?.map(|(hash,)| hash))
}

/// It takes as long for someone who is not known.
pub async fn require_password(password: String, hash: Option<String>) -> Result<()> {
    let is_right = slowly(move || match hash.and_then(|hash| PasswordHash::new(&hash).ok()) {
        Some(hash) => Argon2::default().verify_password(password.as_bytes(), &hash).is_ok(),
        None => {
            std::hint::black_box(Argon2::default().hash_password_with_salt(password.as_bytes(), &[0; 16]))
                .is_ok_and(|_| false)
        }
    });
    if is_right.await? {
        Ok(())
    } else {
        Err(Refusal::new(StatusCode::UNAUTHORIZED, "WrongPassword", "the email or the password is wrong"))
    }
}

async fn slowly<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let turn = HASHING.acquire().await?;
    Ok(tokio::task::spawn_blocking(move || (work(), turn).0).await?)
}

/// It ends every sign-in of theirs but the one that is `kept`.
pub async fn set_password(db: &mut Connection, email: &str, hash: String, kept: &str) -> Result<bool> {
    execute!(
        db,
        "UPDATE keys SET revoked_at = $2 WHERE email = $1 AND expires_at IS NOT NULL AND revoked_at IS NULL AND id <> $3",
        email,
        now(),
        kept
    )?;
    Ok(execute!(db, "UPDATE people SET password_hash = $2 WHERE email = $1", email, hash)? == 1)
}

pub async fn sign_in(db: &mut Connection, account: &str, email: &str) -> Result<Session> {
    let expires_at = now() + SESSION_DAYS * DAY;
    let key = NewKey {
        account,
        email,
        name: "sign-in",
        scope: Scope::Admin,
        spending_limit: None,
        expires_at: Some(expires_at),
    };
    Ok(Session { token: key.insert(db).await?.1, expires_at })
}

/// The token is in the URL's fragment, which no server or proxy is sent.
pub async fn invite(
    db: &mut Connection,
    account: &str,
    role: Role,
    made_by: &str,
    public_url: &str,
) -> Result<Invitation> {
    let (id, (token, hash), expires_at) =
        (new_id("invitation"), new_secret(""), now() + INVITATION_DAYS * DAY);
    execute!(
        db,
        "INSERT INTO invitations (id, hash, account, role, made_by, expires_at) VALUES ($1, $2, $3, $4, $5, $6)",
        &id,
        hash,
        account,
        role.name(),
        made_by,
        expires_at,
    )?;
    Ok(Invitation { id, role, expires_at, url: Some(format!("{public_url}/join#{token}")) })
}
