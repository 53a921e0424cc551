//! The workers that run inside a local network's process, on this machine's CPU.

use std::sync::PoisonError;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use ionet_client::api::{Api, OfferQuery};
use ionet_client::files::{read_key, write_key};
use ionet_client::staking::instructions::DeviceRegisterArgs;
use ionet_client::staking::state::{Device, HardwareClass, HostFacts, LinkTier, Place};
use ionet_client::supply::{Supply, open_ended, seed_time};
use ionet_client::{ClientError, Keypair, Pubkey, Signer};
use ionet_gateway::WindowLimits;
use ionet_sandbox::Engine;
use ionet_worker::home::worker_key_path;
use ionet_worker::{Conduct, Config, Worker};
use solana_system_interface::instruction::transfer;

use crate::LocalNetwork;

const CONNECT_PATIENCE: Duration = Duration::from_secs(60);
/// This many checkpoint intervals make three hours.
const STEPS_TO_BE_PROVEN: usize = 18;
/// Ten cents an hour, in millionths of a dollar.
const PRICE: u64 = 100_000;
const WORKER_LAMPORTS: u64 = 50_000_000;

impl LocalNetwork {
    /// Registers this machine's CPU `count` times, and runs a worker for each.
    pub(crate) async fn add_workers(&self, count: u8) -> Result<()> {
        let supplier = self.new_user("supplier").await?;
        for number in 1..=count {
            let device = self.register_cpu(&supplier.key, format!("local-cpu-{number}")).await?;
            self.spawn_worker(device, Conduct::Honest).await?;
        }
        Ok(())
    }

    async fn register_cpu(&self, supplier: &Keypair, name: String) -> Result<Pubkey> {
        let client = self.client();
        let owner = supplier.pubkey();
        let class = client.fetch::<HardwareClass>(&client.class("cpu")).await?;
        let stake = class
            .terms
            .required_stake(client.fetch_network().await?.params(), 1)
            .map_err(ClientError::from)?;
        let worker_key = Keypair::new();
        let device = DeviceRegisterArgs {
            seed_time: seed_time(client.now().await?),
            name,
            worker: worker_key.pubkey(),
            processors: 1,
            stakers_share_bps: 0,
            place: Place { country: *b"ZZ", link: LinkTier::Low, city: String::new() },
            facts: HostFacts { ram_gb: 4, disk_gb: 10, ..HostFacts::default() },
        };
        let terms = open_ended(owner, PRICE);
        let mut instructions = client.payee_account_openings(&owner, &terms).await?;
        let supply = Supply { owner, class: class.address, device, stake, listing: Some(terms) };
        let address = supply.address(client);
        write_key(&worker_key_path(&self.home.state(), &address), &worker_key)?;
        instructions.extend(supply.instructions(client));
        instructions.push(transfer(&owner, &worker_key.pubkey(), WORKER_LAMPORTS));
        client.send_all(&instructions, supplier, &[]).await?;
        Ok(address)
    }

    /// Runs the worker of a device that one of the network's users registered, until it has reached the oracle.
    pub(crate) async fn spawn_worker(&self, device: Pubkey, conduct: Conduct) -> Result<()> {
        let client = self.client();
        let home = self.home.state();
        // The oracle admits a worker only once it has seen the device's registration.
        self.control.settle().await?;
        let key = read_key(&worker_key_path(&home, &device))?;
        let mut config =
            Config::new(client, &client.fetch::<Device>(&device).await?, key, &home, conduct).await?;
        config.window_limits = WindowLimits::LOCAL;
        config.allowance.engine.socket = self.engine.clone();
        // So a store or a web server on this computer can be tried. No one else may use the workers to reach it.
        config
            .allowance
            .engine
            .allowed_networks
            .extend(self.is_private.then(|| "127.0.0.1/32".parse::<ionet_sandbox::IpNet>()).transpose()?);
        self.worker_engines
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(config.allowance.engine.clone());

        let worker = Worker::new(client.clone(), config).await?;
        let pace = self.control.pace_for_worker(self.stop.clone());
        let responder = worker.responder();
        self.spawn(async move {
            worker.run(pace).await;
            Ok(())
        });
        let connected =
            tokio::time::timeout(CONNECT_PATIENCE, responder.wait_until(|status| status.connected)).await;
        connected.with_context(|| {
            format!("a worker cannot reach the oracle: {:?}", responder.status().connection_error)
        })
    }

    /// Moves the clock on until `count` CPUs can be rented.
    pub(crate) async fn prove_workers(&self, count: u8) -> Result<()> {
        let cpus = OfferQuery { kind: Some("cpu".into()), ..OfferQuery::default() };
        let api = Api::new(self.api_url());
        let interval = self.client().fetch_network().await?.params().checkpoint_interval;
        self.control.settle().await?;
        for _ in 0..STEPS_TO_BE_PROVEN {
            if api.offers(&cpus, count.into()).await?.len() == usize::from(count) {
                return Ok(());
            }
            self.control.advance(interval, false).await?;
        }
        bail!("the local workers did not pass a proof in three hours; is this machine overloaded?")
    }

    pub(crate) async fn remove_containers(&self) -> Result<()> {
        let engines = self.worker_engines.lock().unwrap_or_else(PoisonError::into_inner).clone();
        for settings in engines {
            let Ok(engine) = Engine::connect(settings).await else { break };
            for name in engine.sandboxes().await? {
                engine.sandbox(&name).remove().await?;
            }
        }
        Ok(())
    }
}
