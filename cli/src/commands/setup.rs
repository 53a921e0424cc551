//! `worker setup`: from the self-test to a listed device, for someone with one machine.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use ionet_client::Client;
use ionet_client::api::OfferQuery;
use ionet_client::display::{dollars, io};
use ionet_client::economics::MicroUsd;
use ionet_client::staking::state::{HardwareClass, HostFacts, MAX_PROCESSORS};
use ionet_sandbox::{Card, Engine, Settings};
use ionet_worker::inventory::Inventory;
use ionet_worker::selftest::{Class, Report};
use ionet_worker::{Share, cards};
use serde_json::json;
use tokio::task::spawn_blocking;

use super::device::{Emission, Facts, Register};
use super::owner_key::OwnerKey;
use super::selftest;
use super::worker::EngineOption;
use crate::context::{Context, find_class};
use crate::failure::invalid;
use crate::output::Output;
use crate::values;

/// The price suggested is the middle one of this many of the cheapest offers.
const OFFERS_COMPARED: usize = 50;

#[derive(clap::Args)]
pub struct Setup {
    /// Where the host is, like IN or US
    #[arg(long, value_parser = values::country)]
    country: [u8; 2],
    #[arg(long, default_value = "")]
    city: String,
    /// It is public
    #[arg(long, default_value = "my-pc")]
    name: String,
    /// Dollars a processor-hour [default: what the class's cheaper offers ask]
    #[arg(long, value_parser = values::dollars)]
    price: Option<u64>,
    /// [default: the one that the GPUs match, or else cpu]
    #[arg(long)]
    class: Option<String>,
    /// [default: all that this host has, less the cards of its other devices]
    #[arg(long, value_parser = clap::value_parser!(u8).range(1..=i64::from(MAX_PROCESSORS)))]
    processors: Option<u8>,
    #[command(flatten)]
    facts: Facts,
    #[command(flatten)]
    engine: EngineOption,
}

impl Setup {
    pub async fn run(self, context: &Context) -> Result<Output> {
        // What is missing shows before the test, which takes half a minute.
        let (client, owner) = (&context.client().await?, context.wallet()?);
        super::device::require_new_name(client, &owner, self.name.trim()).await?;
        let host = spawn_blocking(Inventory::read).await?;
        let inventory = host.clone().with_only(&cards::unclaimed(&context.home(), &host)?);
        // Every card may be claimed by a device that has left, and the test shows whether they are free.
        let inventory = if inventory.gpus.is_empty() { host.clone() } else { inventory };
        let name = match (self.class, Report::survey(inventory.clone(), None, None)) {
            (Some(name), _) | (None, Report { class: Some(Class { name, .. }), .. }) => name,
            (None, unmatched) => return selftest::conclude(selftest::show(&unmatched)?, &unmatched),
        };
        let class = find_class(client, &name).await?.account;
        let price = match self.price {
            Some(price) => price,
            None => going_price(context, client, &class).await?,
        };

        let (terms, schedule) =
            (Class::new(&class.name, &class.terms), super::oracle::timing(context)?.schedule);
        let report = selftest::test(inventory, Some(terms), self.processors, schedule, 1).await?;
        let tested = selftest::conclude(selftest::show(&report)?, &report)?;
        let (reward, rent) = (
            Emission::read(client).await?.hourly(&class.terms, report.processors, price, 0)?,
            MicroUsd(price).times(report.processors.into())?.0,
        );
        let share = Share::of(&host, host.clone().with_only(&report.uuids()).gpus, report.processors);
        let (whole, part) = (host.facts(), |gb: u32| share.part_of(gb.into()) as u32);
        let facts =
            self.facts.over(HostFacts { ram_gb: part(whole.ram_gb), disk_gb: part(whole.disk_gb), ..whole });
        OwnerKey::note_place(context)?;
        let owners_key = if context.is_local()? { None } else { OwnerKey::new(context, owner)?.find() };
        let jobs = job_outlook(self.engine.settings(&Default::default()), &share.cards(), owners_key).await;
        eprintln!(
            "{}\n\nRenters will see {} GB of RAM and {} GB of disk; --ram and --disk change that.\n\
             Idle, it would earn about {} IO an hour at today's fleet, and less as others join.\n\
             Rented, it earns ${} an hour instead. Nobody promises either.\n\n{jobs}\n",
            tested.text,
            facts.ram_gb,
            facts.disk_gb,
            io(reward),
            dollars(rent)
        );

        let register = Register::of_host(
            self.name,
            class.name,
            report.processors,
            self.country,
            self.city,
            facts.into(),
            price,
        );
        let mut output = register.run(context, client).await?;
        for (field, value) in [
            ("selftest", tested.json),
            ("jobs", json!(jobs)),
            ("price", json!(dollars(price))),
            ("hourly_reward", json!(io(reward))),
            ("hourly_rent", json!(dollars(rent))),
        ] {
            output.json[field] = value;
        }
        Ok(output)
    }
}

/// Whether renters' jobs can run here. Idle hours earn without them, so this never stops the setup.
async fn job_outlook(settings: Settings, cards: &[Card], owners_key: Option<PathBuf>) -> String {
    let engine = match usable_engine(settings, cards).await {
        Ok(engine) => engine,
        Err(error) => return format!("Renters' jobs cannot run here yet: {error:#}."),
    };
    match (owners_key.filter(|_| !engine.isolates_root()), engine.limitation()) {
        (Some(key), _) => format!(
            "With this container engine a job's root is the host's. So the worker declines jobs until you have \
             moved {} to another computer, or changed to Podman or to Docker's userns-remap.",
            key.display()
        ),
        (None, Some(limitation)) => format!("A container engine is ready, but {limitation}."),
        (None, None) => "A container engine is ready for renters' jobs.".into(),
    }
}

/// It starts a container as a renter's would be, and asks CUDA in there for the cards.
async fn usable_engine(settings: Settings, cards: &[Card]) -> Result<Engine> {
    let engine = Engine::connect(settings).await?;
    engine.try_container(cards).await?;
    if !cards.is_empty() {
        let cure = "CUDA does not work in a container. Run `nvidia-modprobe -u -c 0`, and make the CDI file again, as a new driver needs";
        let shown =
            engine.try_program(&std::env::current_exe()?, &["worker", "probe"], cards).await.context(cure)?;
        let (shown, own) = (
            BTreeSet::from_iter(shown.lines()),
            BTreeSet::from_iter(cards.iter().map(|card| card.uuid.as_str())),
        );
        ensure!(
            shown == own,
            "a container gets other cards than its own, {shown:?}; make the CDI file again"
        );
    }
    Ok(engine)
}

async fn going_price(context: &Context, client: &Client, class: &HardwareClass) -> Result<u64> {
    let query = OfferQuery { class: Some(class.name.clone()), ..OfferQuery::default() };
    let (offers, ceiling) =
        (context.api(client).await?.offers(&query, OFFERS_COMPARED).await?, class.terms.price_ceiling);
    let none = || {
        invalid(format!(
            "no {} is on offer to go by; pass --price, up to {} to earn emission",
            class.name,
            dollars(ceiling)
        ))
    };
    Ok(offers.get(offers.len() / 2).ok_or_else(none)?.price.min(ceiling))
}
