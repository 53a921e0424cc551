//! Signing up, in and out.

use axum::extract::State;
use axum::{Extension, Json};
use ionet_sql::Connection;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::gate::PasswordTries;
use super::input::{Given, Write};
use crate::accounts::{self, keys, people};
use crate::refusal::{Refusal, Reply, Result, require_room};
use crate::wire::{Empty, PasswordChange, Role, Session, SignIn, SignUp};
use crate::{Cloud, now};

const MAX_MEMBERS: i64 = 1_000;
const MAX_TEAMS: i64 = 100;

pub fn routes() -> OpenApiRouter<Cloud> {
    OpenApiRouter::new()
        .routes(routes!(sign_up))
        .routes(routes!(sign_in))
        .routes(routes!(sign_out))
        .routes(routes!(change_password))
}

/// Makes a team or joins one, and signs in. Sent again, it only signs in.
#[utoipa::path(post, path = "/v1/signup", request_body = SignUp, responses((status = OK, body = Session)))]
async fn sign_up(
    State(cloud): State<Cloud>,
    Extension(tries): Extension<PasswordTries>,
    Given(given): Given<SignUp>,
) -> Reply<Session> {
    let email = &people::valid_email(&given.email)?;
    if given.invitation.is_none() && !cloud.options.open_signup {
        return Err(Refusal::forbidden("people join this cloud only by invitation"));
    }
    tries.spend(email)?;
    let hash = people::hash_password(given.password.clone()).await?;
    let mut db = cloud.database.write().await?;
    if execute!(
        db,
        "INSERT INTO people (email, password_hash) VALUES ($1, $2) ON CONFLICT DO NOTHING",
        email,
        hash
    )? == 0
    {
        let known = people::password_hash_of(&mut db, email).await?;
        drop(db);
        let taken =
            |_| Refusal::conflict("EmailTaken", "someone has signed up with that email; give that password");
        people::require_password(given.password, known).await.map_err(taken)?;
        db = cloud.database.write().await?;
    }
    let team = given.team.as_deref().map(str::trim).filter(|team| !team.is_empty());
    let teams: Vec<(String, String)> = rows!(
        db,
        "SELECT account, name FROM members JOIN accounts ON accounts.id = account WHERE email = $1 ORDER BY joined_at DESC",
        email
    )?;
    let (count, known) =
        (teams.len() as i64, teams.into_iter().find(|(_, name)| team.is_none_or(|team| team == name)));
    let (account, role) = match (&given.invitation, known) {
        (Some(token), _) => accept(&mut db, token, email).await?,
        (None, Some((account, _))) => (account, None),
        (None, None) => {
            require_room(count + 1, MAX_TEAMS, "teams of one person")?;
            (accounts::create(&mut db, team.unwrap_or(email)).await?, Some(Role::Admin))
        }
    };
    if let Some(role) = role {
        let join = "INSERT INTO members (account, email, role, joined_at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        execute!(db, join, &account, email, role.name(), now())?;
        require_room(
            number!(db, "SELECT COUNT(*) FROM members WHERE account = $1", &account)?,
            MAX_MEMBERS,
            "members",
        )?;
    }
    let session = people::sign_in(&mut db, &account, email).await?;
    Ok(db.commit().await.map(|()| Json(session))?)
}

/// The account, and the role if they have not joined by this invitation before.
async fn accept(db: &mut Connection, token: &str, email: &str) -> Result<(String, Option<Role>)> {
    let take = "UPDATE invitations SET used_by = $2 WHERE hash = $1 AND used_by IS NULL AND expires_at > $3 RETURNING account, role";
    let taken: Option<(String, String)> = row!(db, take, keys::hash(token), email, now())?;
    if let Some((account, role)) = taken {
        return Ok((account, Some(role.parse()?)));
    }
    let sql = "SELECT account FROM invitations JOIN members USING (account) WHERE hash = $1 AND used_by = $2 AND email = $2";
    let joined: Option<(String,)> = row!(db, sql, keys::hash(token), email)?;
    joined.map(|(account,)| (account, None)).ok_or_else(|| {
        Refusal::forbidden("the invitation has been used, withdrawn, or has expired; ask for another")
    })
}

async fn latest_team(db: &mut Connection, email: &str, wanted: Option<&str>) -> Result<Option<String>> {
    let teams: Vec<(String,)> =
        rows!(db, "SELECT account FROM members WHERE email = $1 ORDER BY joined_at DESC", email)?;
    Ok(teams
        .into_iter()
        .map(|(account,)| account)
        .find(|account| wanted.is_none_or(|wanted| wanted == account)))
}

/// Gives a token for 30 days.
#[utoipa::path(post, path = "/v1/signin", request_body = SignIn, responses((status = OK, body = Session)))]
async fn sign_in(
    State(cloud): State<Cloud>,
    Extension(tries): Extension<PasswordTries>,
    Given(given): Given<SignIn>,
) -> Reply<Session> {
    let email = &people::valid_email(&given.email)?;
    tries.spend(email)?;
    let known = people::password_hash_of(&mut *cloud.database.read().await?, email).await?;
    people::require_password(given.password, known).await?;
    let mut db = cloud.database.write().await?;
    let account = latest_team(&mut db, email, given.account.as_deref()).await?;
    let account =
        account.ok_or_else(|| Refusal::forbidden("you are in no such team; ask for an invitation"))?;
    let session = people::sign_in(&mut db, &account, email).await?;
    Ok(db.commit().await.map(|()| Json(session))?)
}

/// Revokes the token or the key that asks.
#[utoipa::path(
    post, path = "/v1/signout", security(("key" = ["read"])),
    responses((status = OK, body = Empty))
)]
async fn sign_out(Write(turn, Empty {}): Write<Empty>) -> Reply<Empty> {
    let mut db = turn.begin().await?;
    execute!(db, "UPDATE keys SET revoked_at = $2 WHERE id = $1", &turn.caller.key, now())?;
    turn.finish(db, Empty {}).await
}

/// Changes the caller's password, and ends their other sign-ins.
#[utoipa::path(
    put, path = "/v1/password", security(("key" = ["read"])),
    request_body = PasswordChange, responses((status = OK, body = Empty))
)]
async fn change_password(
    Extension(tries): Extension<PasswordTries>,
    Write(turn, given): Write<PasswordChange>,
) -> Reply<Empty> {
    let email = &turn.caller.email;
    tries.spend(email)?;
    let known = people::password_hash_of(&mut *turn.cloud.database.read().await?, email).await?;
    people::require_password(given.password, known)
        .await
        .map_err(|_| Refusal::invalid("the present password is wrong"))?;
    let hash = people::hash_password(given.new_password).await?;
    let mut db = turn.begin().await?;
    people::set_password(&mut db, email, hash, &turn.caller.key).await?;
    turn.finish(db, Empty {}).await
}
