//! One box for any address, signature, hour or name.

use std::fmt::{self, Display};
use std::str::FromStr;

use anyhow::Result;
use axum::Json;
use ionet_client::Pubkey;
use ionet_client::api::Page;
use ionet_client::staking::state::Device;
use serde::Deserialize;
use sqlx::query_scalar;
use utoipa::IntoParams;

use super::error::{Refusal, Reply};
use super::events::ids_in;
use super::input::{Pager, Query, Ranked};
use super::select::Select;
use crate::database::{Connection, Packed, Raw, fold_case};
use crate::replies::{Match, MatchKind};
use crate::view::{Chain, View};

const MAX_QUERY_CHARS: usize = 100;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct SearchQuery {
    /// A whole address, signature or hour, or the start of a name in any case.
    #[param(min_length = 1, max_length = 100)]
    q: String,
    limit: Option<u32>,
    /// The last page's `next`.
    cursor: Option<String>,
}

/// The few matches that are not devices' names come first, by their count, and then those names.
enum Place {
    Other(usize),
    Name(Vec<u8>, Pubkey),
}

impl Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Other(count) => count.fmt(formatter),
            Self::Name(name, address) => Ranked(hex::encode(name), *address).fmt(formatter),
        }
    }
}

impl FromStr for Place {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        text.parse().map(Self::Other).or_else(|_| {
            let Ranked::<String>(name, address) = text.parse()?;
            Ok(Self::Name(hex::decode(name).map_err(drop)?, address))
        })
    }
}

/// What a text names: exact matches first, then classes and tokens, then devices by name.
#[utoipa::path(get, path = "/v1/search", params(SearchQuery),
    responses((status = OK, description = "A page of matches", body = Page<Match>)))]
pub async fn search(Query(query): Query<SearchQuery>, View { mut db, chain }: View) -> Reply<Page<Match>> {
    let (pager, text) = (Pager::<Place>::new(query.limit, query.cursor.as_deref())?, query.q.trim());
    if text.is_empty() || query.q.chars().count() > MAX_QUERY_CHARS {
        return Err(Refusal::BadRequest(format!(
            "`q` must have 1 to {MAX_QUERY_CHARS} characters, not all blank"
        )));
    }
    let prefix = fold_case(text);
    let (seen, name, address) = match &pager.after {
        None => (0, prefix.clone(), Vec::new()),
        Some(Place::Other(seen)) => (*seen, prefix.clone(), Vec::new()),
        Some(Place::Name(name, address)) if name.starts_with(&prefix) => {
            (usize::MAX, name.clone(), address.to_bytes().to_vec())
        }
        Some(Place::Name(..)) => return Err(Refusal::BadRequest("`cursor` is from another search".into())),
    };
    let others = exact(&mut db, &chain, text).await?.into_iter().chain(listed(&chain, text, &prefix));
    let mut matches: Vec<_> = (1..).map(Place::Other).zip(others).skip(seen).collect();

    // No UTF-8 has the byte 0xff, so it sorts after every name that has the prefix.
    let devices: Vec<(Vec<u8>, Raw<Pubkey>, Packed<Device>)> =
        Select::new("SELECT folded_name, address, state FROM devices")
            .with("WHERE (folded_name, address) > (?,", name)
            .with("?)", address)
            .with("AND folded_name < ?", [&prefix[..], &[0xff]].concat())
            .with("ORDER BY folded_name, address LIMIT ?", pager.rows())
            .rows(&mut db)
            .await?;
    matches.extend(devices.into_iter().map(|(folded, Raw(address), Packed(device))| {
        (Place::Name(folded, address), found(MatchKind::Device, address, Some(device.name)))
    }));
    Ok(Json(pager.page(matches)))
}

fn found(kind: MatchKind, id: impl ToString, name: Option<String>) -> Match {
    Match { kind, id: id.to_string(), name }
}

/// The classes and tokens with this address, or whose names have this prefix or are this card's.
fn listed(chain: &Chain, text: &str, prefix: &[u8]) -> Vec<Match> {
    let classes = chain.classes.iter().map(|(at, class)| (MatchKind::Class, at, class.name.clone()));
    let tokens = chain.tokens.iter().map(|(at, token)| (MatchKind::Token, at, token.terms.symbol()));
    let address = text.parse::<Pubkey>().ok();
    let cards = ionet_client::class_names::matching(text, super::filters::class_names_of(chain));
    let mut listed: Vec<_> = classes
        .chain(tokens)
        .filter(|(_, at, name)| {
            Some(**at) == address || fold_case(name).starts_with(prefix) || cards.contains(&name.as_str())
        })
        .map(|(kind, at, name)| found(kind, at, Some(name)))
        .collect();
    listed.sort_unstable_by(|one, other| (&one.name, &one.id).cmp(&(&other.name, &other.id)));
    listed
}

async fn exact(db: &mut Connection, chain: &Chain, text: &str) -> Result<Option<Match>> {
    if let Ok(address) = text.parse() {
        return account(db, chain, address).await;
    }
    if let Ok(signature) = text.parse() {
        return Ok(ids_in(db, signature)
            .await?
            .first()
            .map(|_| found(MatchKind::Transaction, signature, None)));
    }
    let Ok(hour) = text.parse::<u32>() else { return Ok(None) };
    let posted = query_scalar("SELECT hour FROM epochs WHERE hour = $1 LIMIT 1").bind(i64::from(hour));
    Ok(posted.fetch_optional(db).await?.map(|hour: i64| found(MatchKind::Epoch, hour, None)))
}

async fn account(db: &mut Connection, chain: &Chain, address: Pubkey) -> Result<Option<Match>> {
    let device = query_scalar("SELECT state FROM devices WHERE address = $1").bind(Raw(address));
    if let Some(Packed::<Device>(device)) = device.fetch_optional(&mut *db).await? {
        return Ok(Some(found(MatchKind::Device, address, Some(device.name))));
    }
    for (kind, sql) in [
        (MatchKind::Cluster, "SELECT address FROM clusters WHERE address = $1"),
        (MatchKind::Lease, "SELECT address FROM leases WHERE address = $1"),
        (MatchKind::Lot, "SELECT address FROM lots WHERE address = $1"),
    ] {
        if sqlx::query(sql).bind(Raw(address)).fetch_optional(&mut *db).await?.is_some() {
            return Ok(Some(found(kind, address, None)));
        }
    }
    // Any other address has a wallet's page, if only of zeros.
    let is_listed = chain.classes.contains_key(&address) || chain.tokens.contains_key(&address);
    Ok((!is_listed).then(|| found(MatchKind::Wallet, address, None)))
}
