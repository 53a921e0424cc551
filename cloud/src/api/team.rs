//! The account, its members and its invitations.

use axum::Json;
use axum::extract::State;
use ionet_sql::Connection;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::input::{Id, Write};
use crate::accounts::keys::Caller;
use crate::accounts::{self, people};
use crate::refusal::{Refusal, Reply, Result, require_room};
use crate::wire::{Account, AccountChange, Dollars, Empty, Invitation, List, Member, Role, RoleChoice, Team};
use crate::{Cloud, now};

const MAX_INVITATIONS: i64 = 1_000;

pub fn routes() -> OpenApiRouter<Cloud> {
    OpenApiRouter::new()
        .routes(routes!(account, change_account))
        .routes(routes!(members))
        .routes(routes!(set_role, remove_member))
        .routes(routes!(invitations, invite))
        .routes(routes!(withdraw_invitation))
}

async fn shown(db: &mut Connection, caller: &Caller) -> Result<Account> {
    let found =
        row!(db, "SELECT name, credit, held, low_credit FROM accounts WHERE id = $1", &caller.account)?;
    let (name, credit, held, low_credit): (String, i64, i64, i64) =
        found.ok_or_else(|| Refusal::missing("row"))?;
    let mut teams: Vec<(String, String)> = Vec::new();
    if caller.is_signed_in {
        teams = rows!(
            db,
            "SELECT id, name FROM members JOIN accounts ON id = account WHERE email = $1 ORDER BY name",
            &caller.email
        )?;
    }
    Ok(Account {
        id: caller.account.clone(),
        name,
        credit: Dollars(credit),
        held: Dollars(held),
        low_credit: Dollars(low_credit),
        email: Some(caller.email.clone()).filter(|email| !email.is_empty()),
        scope: caller.scope,
        teams: teams.into_iter().map(|(id, name)| Team { id, name }).collect(),
    })
}

/// The account's credit, and who is asking.
#[utoipa::path(
    get, path = "/v1/account", security(("key" = ["read"])),
    responses((status = OK, body = Account))
)]
async fn account(State(cloud): State<Cloud>, caller: Caller) -> Reply<Account> {
    shown(&mut *cloud.database.read().await?, &caller).await.map(Json)
}

/// Renames the team, or sets when its credit counts as low.
#[utoipa::path(
    patch, path = "/v1/account", security(("key" = ["admin"])),
    request_body = AccountChange, responses((status = OK, body = Account))
)]
async fn change_account(Write(turn, given): Write<AccountChange>) -> Reply<Account> {
    let name = given.name.map(|name| accounts::valid_name("a team's name", &name)).transpose()?;
    let mut db = turn.begin().await?;
    let sql =
        "UPDATE accounts SET name = COALESCE($2, name), low_credit = COALESCE($3, low_credit) WHERE id = $1";
    execute!(db, sql, turn.account(), name, given.low_credit.map(|amount| amount.0))?;
    let account = shown(&mut db, &turn.caller).await?;
    turn.finish(db, account).await
}

/// Everyone in the team.
#[utoipa::path(
    get, path = "/v1/members", security(("key" = ["read"])),
    responses((status = OK, body = List<Member>))
)]
async fn members(State(cloud): State<Cloud>, caller: Caller) -> Reply<List<Member>> {
    let sql = "SELECT email, role, joined_at FROM members WHERE account = $1 ORDER BY email";
    let rows: Vec<(String, String, i64)> = rows!(cloud.database.read().await?, sql, &caller.account)?;
    rows.into_iter()
        .map(|(email, role, joined_at)| Ok(Member { email, role: role.parse()?, joined_at }))
        .collect::<Result<_>>()
        .map(Json)
}

/// Changes a member's role, and with it the most that their keys can do.
#[utoipa::path(
    put, path = "/v1/members/{email}", security(("key" = ["admin"])),
    params(("email" = String, Path)), request_body = RoleChoice, responses((status = OK, body = Empty))
)]
async fn set_role(Id(email): Id, Write(turn, given): Write<RoleChoice>) -> Reply<Empty> {
    let mut db = turn.begin().await?;
    change(&mut db, turn.account(), &email, Some(given.role)).await?;
    turn.finish(db, Empty {}).await
}

/// Removes a member, and revokes their keys. Their jobs go on.
#[utoipa::path(
    delete, path = "/v1/members/{email}", security(("key" = ["admin"])),
    params(("email" = String, Path)), responses((status = OK, body = Empty))
)]
async fn remove_member(Id(email): Id, Write(turn, Empty {}): Write<Empty>) -> Reply<Empty> {
    let mut db = turn.begin().await?;
    change(&mut db, turn.account(), &email, None).await?;
    turn.finish(db, Empty {}).await
}

async fn change(db: &mut Connection, account: &str, email: &str, role: Option<Role>) -> Result<()> {
    let email = &email.trim().to_lowercase();
    let admins = "SELECT COUNT(*) FROM members WHERE account = $1 AND role = 'admin'";
    let had_an_admin = number!(db, admins, account)? > 0;
    let changed = match role {
        Some(role) => execute!(
            db,
            "UPDATE members SET role = $3 WHERE account = $1 AND email = $2",
            account,
            email,
            role.name()
        )?,
        None => execute!(db, "DELETE FROM members WHERE account = $1 AND email = $2", account, email)?,
    };
    if changed == 0 {
        return Err(Refusal::missing("such member"));
    }
    if had_an_admin && number!(db, admins, account)? == 0 {
        return Err(Refusal::conflict("LastAdmin", "a team needs an admin; make someone else one first"));
    }
    if role.is_none() {
        execute!(
            db,
            "UPDATE keys SET revoked_at = $3 WHERE account = $1 AND email = $2 AND revoked_at IS NULL",
            account,
            email,
            now()
        )?;
    }
    // Otherwise they could invite themselves back.
    if role != Some(Role::Admin) {
        execute!(
            db,
            "DELETE FROM invitations WHERE account = $1 AND made_by = $2 AND used_by IS NULL",
            account,
            email
        )?;
    }
    Ok(())
}

/// Those that can still be used.
#[utoipa::path(
    get, path = "/v1/invitations", security(("key" = ["admin"])),
    responses((status = OK, body = List<Invitation>))
)]
async fn invitations(State(cloud): State<Cloud>, caller: Caller) -> Reply<List<Invitation>> {
    let sql = "SELECT id, role, expires_at FROM invitations WHERE account = $1 AND used_by IS NULL AND expires_at > $2 ORDER BY expires_at";
    let rows: Vec<(String, String, i64)> = rows!(cloud.database.read().await?, sql, &caller.account, now())?;
    rows.into_iter()
        .map(|(id, role, expires_at)| Ok(Invitation { id, role: role.parse()?, expires_at, url: None }))
        .collect::<Result<_>>()
        .map(Json)
}

/// Makes a link by which one person can join within a week. The cloud sends no mail, so pass it on yourself.
#[utoipa::path(
    post, path = "/v1/invitations", security(("key" = ["admin"])),
    request_body = RoleChoice, responses((status = OK, body = Invitation))
)]
async fn invite(Write(turn, given): Write<RoleChoice>) -> Reply<Invitation> {
    let mut db = turn.begin().await?;
    let invitation =
        people::invite(&mut db, turn.account(), given.role, &turn.caller.email, &turn.cloud.public_url)
            .await?;
    require_room(
        number!(db, "SELECT COUNT(*) FROM invitations WHERE account = $1", turn.account())?,
        MAX_INVITATIONS,
        "invitations a week",
    )?;
    turn.finish(db, invitation).await
}

/// Withdraws an invitation.
#[utoipa::path(
    delete, path = "/v1/invitations/{id}", security(("key" = ["admin"])),
    params(("id" = String, Path)), responses((status = OK, body = Empty))
)]
async fn withdraw_invitation(Id(id): Id, Write(turn, Empty {}): Write<Empty>) -> Reply<Empty> {
    turn.remove("DELETE FROM invitations WHERE account = $1 AND id = $2", &id, "such invitation").await
}
