//! What the indexer knows of the whole network.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::context::Context;
use crate::failure::{failure, invalid};
use crate::filter;
use crate::output::{Output, io, table};

#[derive(Args)]
pub struct Offers {
    /// Terms that must all hold, like 'gpu=h100 gpus>=8 price<3 country=IN vram>=80'.
    /// `price` is in dollars a processor-hour, `vram` in GB, and `class=cpu` finds CPUs
    filter: Vec<String>,
    #[arg(long, default_value_t = 100)]
    limit: usize,
}

impl Offers {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let query = filter::parse(&self.filter.join(" ")).map_err(invalid)?;
        let offers = context.api(&context.client().await?).await?.offers(&query, self.limit).await?;
        let (mut items, mut rows) = (Vec::new(), Vec::new());
        for offer in &offers {
            let (item, record) = (serde_json::to_value(offer)?, offer.reliability);
            let mut row = item.clone();
            row["reliability"] = format!("{}/{} h", record.good_hours, record.hours).into();
            row["failed_leases"] = (record.declined + record.unready + record.abandoned).into();
            items.push(item);
            rows.push(row);
        }
        let columns =
            ["device", "name", "class", "processors", "price", "country", "reliability", "failed_leases"];
        Ok(Output { json: items.into(), ..Output::list(rows, &columns, "No device matches.") })
    }
}

pub async fn supply(context: &Context) -> Result<Output> {
    let api = context.api(&context.client().await?).await?;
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
