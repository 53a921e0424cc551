//! What the indexer knows of the whole network.

use anyhow::Result;
use clap::{Args, ValueEnum};
use ionet_client::api::{Api, OfferQuery};
use ionet_client::display::io;
use ionet_client::economics::hours::HOUR;
use ionet_rent::filter;
use serde_json::json;

use crate::context::Context;
use crate::failure::{failure, invalid};
use crate::output::{Output, table};

#[derive(Args)]
pub struct Offers {
    /// Terms that must all hold, like 'gpu=h100 gpus>=8 price<3 country=IN vram>=80'.
    /// `price` is in dollars a processor-hour, sizes are in GB, and `class=cpu` finds CPUs.
    /// The others are like 'driver>=550 ram>=256 disk>=2TB link>=high near=DE reliability>=99 proof_age<=3h'
    filter: Vec<String>,
    /// With `near`, the order within each country
    #[arg(long, default_value = "price", ignore_case = true)]
    sort: Sort,
    #[arg(long, default_value_t = 100)]
    limit: usize,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Sort {
    /// The cheapest processor-hour first
    Price,
    /// The most hours proven or served first
    Reliability,
    /// The most proven speed per dollar first
    Value,
}

impl Offers {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let sort = Some(format!("{:?}", self.sort).to_lowercase());
        let query = OfferQuery { sort, ..filter::parse(&self.filter.join(" ")).map_err(invalid)? };
        let api = match context.cloud()? {
            Some(cloud) => {
                Api::new(&cloud.get::<ionet_cloud::wire::Info>(&["info"], &[]).await?.explorer_url)
            }
            None => context.current_api(&context.client().await?).await?,
        };
        let offers = api.offers(&query, self.limit).await?;
        let (mut items, mut rows) = (Vec::new(), Vec::new());
        for offer in &offers {
            let (item, record) = (serde_json::to_value(offer)?, offer.reliability);
            let mut row = item.clone();
            row["reliability"] = format!("{}/{} h", record.good_hours, record.hours).into();
            row["failed_leases"] = (record.declined + record.unready + record.abandoned).into();
            row["proof_age"] = format!("{} h", offer.proof_age.div_ceil(HOUR)).into();
            row["gops/$"] = (u64::from(offer.proven_gops) * 1_000_000).checked_div(offer.price).into();
            for fact in ["driver", "ram_gb", "disk_gb"] {
                row[fact] = item["host"][fact].clone();
            }
            items.push(item);
            rows.push(row);
        }
        let mut columns = vec![
            "device",
            "name",
            "class",
            "processors",
            "price",
            "gops/$",
            "country",
            "reliability",
            "failed_leases",
        ];
        // The rest would make the table too wide, so each shows only when it is searched by.
        let searched = [
            ("distance_km", query.near.is_some()),
            ("link", query.min_link.is_some()),
            ("driver", query.min_driver.is_some() || query.max_driver.is_some()),
            ("ram_gb", query.min_ram_gb.is_some()),
            ("disk_gb", query.min_disk_gb.is_some()),
            ("proof_age", query.max_proof_age.is_some()),
        ];
        columns
            .extend(searched.into_iter().filter_map(|(column, is_searched)| is_searched.then_some(column)));
        Ok(Output { json: items.into(), ..Output::list(rows, &columns, "No device matches.") })
    }
}

pub async fn supply(context: &Context) -> Result<Output> {
    let api = context.current_api(&context.client().await?).await?;
    let (supply, reconciliation) = (api.supply().await?, api.reconciliation().await?);
    let vaults = reconciliation.vaults.iter().map(serde_json::to_value).collect::<Result<Vec<_>, _>>()?;
    let vaults = table(&vaults, &["kind", "symbol", "indexed", "chain", "donated", "ok"]);
    if !reconciliation.ok {
        let first = reconciliation.differences.first().map(ToString::to_string).unwrap_or_default();
        return Err(failure(
            "IndexMismatch",
            format!("the indexer disagrees with the chain; rebuild its database\n{first}\n{vaults}"),
        ));
    }
    let text = format!(
        "Total {} IO: {} circulating, {} staked. Emitted {}, burned {}.\n{vaults}\nThe indexer's totals equal the chain's balances.",
        io(supply.total),
        io(supply.circulating),
        io(supply.staked),
        io(supply.emitted),
        io(supply.burned),
    );
    let mut json = json!(supply);
    json["reconciliation"] = json!(reconciliation);
    Ok(Output::new(text, json))
}
