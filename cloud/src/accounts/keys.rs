//! API keys and sign-ins, which are stored only as hashes.

use ionet_client::sha256;
use ionet_sql::Connection;

use crate::refusal::Result;
use crate::wire::{Role, Scope};
use crate::{new_id, now};

/// Who is asking, and for which account.
#[derive(Clone)]
pub struct Caller {
    pub account: String,
    pub key: String,
    /// It is empty for a key that the operator made.
    pub email: String,
    pub scope: Scope,
    pub is_signed_in: bool,
}

pub struct NewKey<'a> {
    pub account: &'a str,
    pub email: &'a str,
    pub name: &'a str,
    pub scope: Scope,
    pub spending_limit: Option<i64>,
    pub expires_at: Option<i64>,
}

/// A secret, and the hash that finds it. It is too random to be guessed, so a fast hash will do.
pub fn new_secret(prefix: &str) -> (String, Vec<u8>) {
    let secret = format!("{prefix}{}", bs58::encode(rand::random::<[u8; 32]>()).into_string());
    let hash = hash(&secret);
    (secret, hash)
}

pub fn hash(secret: &str) -> Vec<u8> {
    sha256(secret.trim().as_bytes()).into()
}

impl NewKey<'_> {
    /// Gives its id and its secret.
    pub async fn insert(self, db: &mut Connection) -> Result<(String, String)> {
        let (id, (secret, hash)) = (new_id("key"), new_secret("ionet_key_"));
        execute!(
            db,
            "INSERT INTO keys (id, hash, account, email, name, scope, spending_limit, created_at, expires_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            &id,
            hash,
            self.account,
            self.email,
            self.name,
            self.scope.name(),
            self.spending_limit,
            now(),
            self.expires_at,
        )?;
        Ok((id, secret))
    }
}

impl Caller {
    /// A key never has more scope than its member's role has now.
    pub async fn holding(db: &mut Connection, secret: &str) -> Result<Option<Self>> {
        record! {
            struct Found { id: String, account: String, email: String, scope: String, role: Option<String>, expires_at: Option<i64> }
        }
        let found: Option<Found> = row!(
            db,
            "SELECT id, keys.account, keys.email, scope, role, expires_at FROM keys
             LEFT JOIN members ON members.account = keys.account AND members.email = keys.email
             WHERE hash = $1 AND revoked_at IS NULL AND COALESCE(expires_at, $2) >= $2 AND (keys.email = '' OR role IS NOT NULL)",
            hash(secret), now(),
        )?;
        let Some(Found { id, account, email, scope, role, expires_at }) = found else { return Ok(None) };
        let most = role.map_or(Ok(Role::Admin), |role| role.parse())?.scope();
        Ok(Some(Self {
            account,
            key: id,
            email,
            scope: most.min(scope.parse()?),
            is_signed_in: expires_at.is_some(),
        }))
    }
}
