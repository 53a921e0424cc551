//! What a worker is started with.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use ionet_client::staking::state::{Device, HardwareClass};
use ionet_client::{Client, Keyed, Keypair, Pubkey};
use ionet_gateway::WindowLimits;
use ionet_proof::{ImpostorProver, Prover};
use ionet_sandbox::Settings;
use ionet_tunnel::Paths;

use crate::cards::{self, Wanted};
use crate::inventory::Inventory;
use crate::selftest::{Class, prover_for_service};
use crate::{Allowance, Share, health, home};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Conduct {
    /// It proves with this host's hardware, and watches that hardware's health.
    Honest,
    /// The same, with the cards that the operator has named.
    HonestWith(Vec<String>),
    /// It makes up its answers, to show a cheat failing on a local network.
    Impostor,
}

pub struct Config {
    pub device: Pubkey,
    pub key: Arc<Keypair>,
    pub prover: Arc<dyn Prover>,
    pub window_limits: WindowLimits,
    /// The file of [`crate::pauses::Pauses`], which need not exist.
    pub pauses: PathBuf,
    /// Where it keeps this device's jobs.
    pub jobs: PathBuf,
    /// Where it keeps this device's inference receipts.
    pub receipts: PathBuf,
    /// The file in which it keeps the time that it has served and not yet billed.
    pub uptime: PathBuf,
    pub allowance: Allowance,
    pub share: Share,
    pub paths: Paths,
    /// Why the host is not what it is sold as. Every lease is declined with it.
    pub fault: health::Fault,
}

impl Config {
    /// The defaults for a public network, with the worker's files in `home`.
    pub async fn new(
        client: &Client,
        device: &Keyed<Device>,
        key: Keypair,
        home: &Path,
        conduct: Conduct,
    ) -> Result<Self> {
        let (prover, fault, share) = match conduct {
            Conduct::Honest => real_host(client, device, home, Vec::new()).await?,
            Conduct::HonestWith(cards) => real_host(client, device, home, cards).await?,
            Conduct::Impostor => {
                (Arc::new(ImpostorProver) as Arc<dyn Prover>, health::unwatched(), Share::default())
            }
        };
        let claimed_disk_bytes = u64::from(device.facts.disk_gb) * bytesize::GB;
        Ok(Self {
            device: device.address,
            key: Arc::new(key),
            prover,
            window_limits: WindowLimits::STRICT,
            pauses: home::pauses_path(home),
            jobs: home::jobs_path(home, &device.address),
            receipts: home::receipts_path(home, &device.address),
            uptime: home::uptime_path(home, &device.address),
            allowance: Allowance {
                engine: Settings { owner: device.address.to_string(), ..Settings::default() },
                memory_bytes: None,
                disk_bytes: Some(claimed_disk_bytes).filter(|bytes| *bytes > 0),
                mesh_port: None,
                find_owners_key: None,
            },
            share,
            paths: Paths::Any,
            fault,
        })
    }
}

type RealHost = (Arc<dyn Prover>, health::Fault, Share);

async fn real_host(
    client: &Client,
    device: &Keyed<Device>,
    home: &Path,
    named: Vec<String>,
) -> Result<RealHost> {
    let hardware = client.fetch::<HardwareClass>(&device.class).await?;
    let (class, processors) = (Class::new(&hardware.name, &hardware.terms), device.processors);
    let (home, address, terms) = (home.to_owned(), device.address.to_string(), class.clone());
    let look = move || {
        let host = Inventory::read();
        let wanted = Wanted { device: &address, class: &terms.name, count: processors.into(), named: &named };
        let uuids = if terms.is_gpu { cards::claim(&home, &host, &wanted)? } else { Vec::new() };
        let own = host.clone().with_only(&uuids);
        let share = Share::of(&host, own.gpus.clone(), processors);
        anyhow::Ok((prover_for_service(own, terms, processors), uuids, share))
    };
    let (prover, uuids, share) = tokio::task::spawn_blocking(look).await??;
    let share = Share { claimed_memory_bytes: u64::from(device.facts.ram_gb) * bytesize::GB, ..share };
    Ok((prover, health::watch(class, processors, uuids).await?, share))
}
