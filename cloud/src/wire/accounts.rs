//! Teams, people, keys, secrets and webhooks.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Dollars;

named! {
    /// Each allows all that those before it do.
    pub enum Scope {
        Read = "read",
        Run = "run",
        Admin = "admin",
    }
}

named! {
    /// A member's keys and sign-ins have at most the scope `read`, `run` or `admin`, in that order.
    pub enum Role {
        Viewer = "viewer",
        Member = "member",
        Admin = "admin",
    }
}

impl Role {
    pub fn scope(self) -> Scope {
        match self {
            Self::Viewer => Scope::Read,
            Self::Member => Scope::Run,
            Self::Admin => Scope::Admin,
        }
    }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SignUp {
    pub email: String,
    /// At least 10 characters. Someone who is known already gives the one that they have.
    pub password: String,
    /// The new team's name. By default, the email.
    pub team: Option<String>,
    /// With this, they join that team and make none.
    pub invitation: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    pub email: String,
    pub password: String,
    /// By default, the team that they joined last.
    pub account: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Session {
    /// It is used as an API key is.
    pub token: String,
    pub expires_at: i64,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PasswordChange {
    pub password: String,
    pub new_password: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Account {
    pub id: String,
    pub name: String,
    /// What is free to spend. A disputed payment can make it negative.
    pub credit: Dollars,
    /// What is set aside for rentals. The part that they do not bill comes back.
    pub held: Dollars,
    /// The webhook `credit.low` is sent as the two together fall under this.
    pub low_credit: Dollars,
    /// Who is asking. It is null for a key that the operator made.
    pub email: Option<String>,
    pub scope: Scope,
    /// Every team of theirs, if they have signed in.
    pub teams: Vec<Team>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Team {
    pub id: String,
    pub name: String,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AccountChange {
    pub name: Option<String>,
    pub low_credit: Option<Dollars>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Member {
    pub email: String,
    pub role: Role,
    pub joined_at: i64,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RoleChoice {
    pub role: Role,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Invitation {
    pub id: String,
    pub role: Role,
    pub expires_at: i64,
    /// One person can join by it. It is shown only when it is made.
    pub url: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    pub name: String,
    pub scope: Scope,
    /// The most that its jobs may cost in all. Only a `run` key can have one.
    pub spending_limit: Option<Dollars>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Key {
    pub id: String,
    pub name: String,
    pub scope: Scope,
    pub email: Option<String>,
    pub spending_limit: Option<Dollars>,
    /// What its jobs have cost, and what is held for them.
    pub spent: Dollars,
    pub created_at: i64,
    /// It is shown only when the key is made.
    pub secret: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretValue {
    pub value: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Secret {
    pub name: String,
    pub updated_at: i64,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    pub url: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Webhook {
    pub id: String,
    /// Only the URL's origin, since its path is often a secret.
    pub origin: String,
    /// Why the last delivery failed, if it did.
    pub last_error: Option<String>,
    pub created_at: i64,
    /// It signs each delivery, and is shown only when the webhook is made.
    pub secret: Option<String>,
}
