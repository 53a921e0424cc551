//! A wallet's emission over time.

use axum::Json;
use ionet_client::api::Page;
use ionet_client::economics::hours::hour_start;
use ionet_client::epoch::WalletLine;
use serde::Deserialize;
use utoipa::IntoParams;

use super::device::before;
use super::error::Reply;
use super::input::{Address, Pager, Path, Query};
use super::totals::Step;
use crate::epochs::{WalletDay, history};
use crate::replies::{WalletReward, io};
use crate::view::View;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RewardQuery {
    /// `hour`, which is the default, or `day`.
    #[param(inline)]
    step: Option<Step>,
    limit: Option<u32>,
    /// The last page's `next`.
    cursor: Option<String>,
}

/// What a wallet earned in each matured hour or day within the retention, newest first. Those in which
/// it earned nothing are left out.
#[utoipa::path(get, path = "/v1/wallets/{address}/rewards", params(("address" = String, Path), RewardQuery),
    responses((status = OK, description = "A page of rewards", body = Page<WalletReward>)))]
pub async fn wallet_rewards(
    Path(Address(wallet)): Path<Address>,
    Query(query): Query<RewardQuery>,
    View { mut db, chain }: View,
) -> Reply<Page<WalletReward>> {
    let (pager, step) =
        (Pager::<u32>::new(query.limit, query.cursor.as_deref())?, query.step.unwrap_or_default());
    let newest = chain.newest_matured().map_or(0, |root| root.hour).div_ceil(step.hours());
    let span = before([1, newest], pager.after);
    let reward = |number: u32, earned, lifetime| WalletReward {
        number,
        starts_at: hour_start(chain.network.launched_at, (number - 1) * step.hours() + 1),
        earned: io(earned),
        lifetime: io(lifetime),
    };
    Ok(Json(match step {
        Step::Hour => {
            let mut hours = history::hours::<WalletLine>(&mut db, wallet, span, pager.most()).await?;
            hours.entries.retain(|(_, line)| line.earned > 0);
            hours.page(|(hour, line)| reward(hour, line.earned, line.lifetime))
        }
        Step::Day => {
            let days = history::days::<WalletDay>(&mut db, wallet, span, pager.most()).await?;
            days.page(|(day, sums)| reward(day, sums.earned, sums.lifetime))
        }
    }))
}
