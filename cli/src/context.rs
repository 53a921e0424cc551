//! What every command shares: the network to use, the key to sign with, and the home folder.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ionet_client::api::Api;
use ionet_client::staking::state::{Device, HardwareClass};
use ionet_client::{
    Client, ClientError, Instruction, Keyed, Keypair, NetworkFile, ProgramIds, Pubkey, Signature, Signer,
};
use ionet_support::printable;
use serde::Deserialize;

use crate::failure::{failure, invalid};
use crate::multisig::Unsigned;
use crate::nodes::Nodes;
use crate::{files, logs, secrets, values};

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// The RPC node: a URL, or mainnet-beta, devnet, testnet or localhost
    #[arg(long, short, global = true, env = "IONET_URL")]
    pub url: Option<String>,
    #[command(flatten)]
    pub nodes: Nodes,
    /// The key file that signs and pays [default: as in the Solana CLI]
    #[arg(long, short, global = true, value_name = "FILE", env = "IONET_KEYPAIR")]
    pub keypair: Option<PathBuf>,
    /// The Solana CLI's configuration file [default: ~/.config/solana/cli/config.yml]
    #[arg(long, short = 'C', global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The folder for ionet's state [default: ~/.ionet]
    #[arg(long, global = true, value_name = "DIR", env = "IONET_HOME")]
    pub home: Option<PathBuf>,
    /// The indexer [default: the one that the network names]
    #[arg(long, global = true, value_name = "URL", env = "IONET_API_URL")]
    pub api_url: Option<String>,
    /// Rent with the wallet, although there is a login or an API key for IO Cloud
    #[arg(long, global = true, env = "IONET_NO_CLOUD", value_parser = clap::builder::BoolishValueParser::new())]
    pub no_cloud: bool,
    /// Act for a multisig's vault: send nothing, and print what to import there
    #[arg(long, global = true, value_name = "VAULT", value_parser = values::address)]
    pub multisig: Option<Pubkey>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// How logs are written to stderr. RUST_LOG chooses which
    #[arg(long, global = true, value_name = "FORMAT", value_enum, default_value_t, env = "IONET_LOG_FORMAT")]
    pub log_format: logs::Format,
    /// Spend without asking
    #[arg(long, short, global = true)]
    pub yes: bool,
}

#[derive(Default, Deserialize)]
pub struct SolanaConfig {
    pub json_rpc_url: Option<String>,
    keypair_path: Option<String>,
}

#[derive(Clone)]
pub struct Context {
    pub globals: Globals,
}

fn user_home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

impl Context {
    pub fn home(&self) -> PathBuf {
        self.globals.home.clone().unwrap_or_else(|| user_home().join(".ionet"))
    }

    /// The variables with which another `ionet`, started from any folder, has this one's home, key and network.
    pub fn as_variables(&self) -> Result<Vec<(&'static str, String)>> {
        let path = |path: PathBuf| anyhow::Ok(Some(std::path::absolute(path)?.display().to_string()));
        let Globals { url, nodes, api_url, config, .. } = &self.globals;
        let is_from_solana = config.is_some() && nodes.rpc.is_empty();
        let url = if is_from_solana { self.configured_urls()?.pop() } else { url.clone() };
        let variables = [
            ("IONET_NO_CLOUD", self.globals.no_cloud.then(|| "true".into())),
            ("IONET_HOME", path(self.home())?),
            ("IONET_KEYPAIR", path(self.key_path()?)?),
            ("IONET_URL", url),
            ("IONET_RPC", Some(nodes.rpc.join(" ")).filter(|urls| !urls.is_empty())),
            ("IONET_API_URL", api_url.clone()),
        ];
        Ok(variables.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
    }

    pub fn network_file(&self) -> Result<Option<NetworkFile>> {
        let file = NetworkFile::read(&self.home())?;
        Ok(file.inspect(|file| file.api_url.iter().for_each(|url| secrets::watch(url))))
    }

    /// The network file, unless `--url` or `--rpc` names another network.
    pub fn network_in_use(&self) -> Result<Option<NetworkFile>> {
        let named = || self.globals.url.iter().chain(&self.globals.nodes.rpc);
        Ok(self.network_file()?.filter(|file| named().all(|url| *url == file.rpc_url)))
    }

    pub fn is_local(&self) -> Result<bool> {
        Ok(self.network_in_use()?.is_some_and(|file| file.control_url.is_some()))
    }

    pub async fn client(&self) -> Result<Client> {
        let is_configured = !self.configured_urls()?.is_empty();
        let api_url = self.api_url()?;
        let client = Client::connect_over(self.endpoints()?, self.programs()?).await;
        client.map(|client| client.with_api_url(api_url)).map_err(|error| match error {
            ClientError::RpcUnreachable { .. } if !is_configured => {
                failure("RpcUnreachable", "no network is configured; run `ionet localnet`, or pass --url")
            }
            ClientError::AccountNotFound { .. } => {
                failure("NotDeployed", "ionet is not deployed on that chain; check --url and --home")
            }
            _ => error.into(),
        })
    }

    pub fn programs(&self) -> Result<ProgramIds> {
        Ok(self.network_file()?.map(|file| file.programs).unwrap_or_default())
    }

    /// It is None where the network's own is meant.
    pub fn api_url(&self) -> Result<Option<String>> {
        Ok(self.globals.api_url.clone().or(self.network_in_use()?.and_then(|file| file.api_url)))
    }

    /// As [`Self::api`], once the indexer has what the last command wrote.
    pub async fn current_api(&self, client: &Client) -> Result<Api> {
        let api = self.api(client).await?;
        api.catch_up_with(client).await;
        Ok(api)
    }

    pub async fn api(&self, client: &Client) -> Result<Api> {
        let url = match self.api_url()? {
            Some(url) => url,
            None => client.fetch_governance().await?.services.api_url,
        };
        if url.is_empty() {
            return Err(failure("ApiUnreachable", "the network names no indexer; pass --api-url"));
        }
        Ok(Api::new(&url))
    }

    pub fn key_path(&self) -> Result<PathBuf> {
        if let Some(path) = &self.globals.keypair {
            return Ok(path.clone());
        }
        let path = self.solana_config()?.keypair_path.unwrap_or_else(|| "~/.config/solana/id.json".into());
        secrets::watch(&path);
        Ok(path.strip_prefix("~/").map_or_else(|| PathBuf::from(&path), |rest| user_home().join(rest)))
    }

    /// The key, for a command that must sign by itself.
    pub fn key(&self) -> Result<Keypair> {
        if self.globals.multisig.is_some() {
            return Err(invalid("this command signs as it goes, so it cannot take --multisig"));
        }
        Ok(files::read_key(&self.key_path()?)?)
    }

    /// Who acts: the multisig's vault, or the key.
    pub fn wallet(&self) -> Result<Pubkey> {
        self.globals.multisig.map_or_else(|| Ok(self.key()?.pubkey()), Ok)
    }

    pub fn wallet_or(&self, named: Option<Pubkey>) -> Result<Pubkey> {
        named.map_or_else(|| self.wallet(), Ok)
    }

    /// Sends one transaction as [`Self::wallet`].
    pub async fn submit(&self, client: &Client, instructions: &[Instruction]) -> Result<Signature> {
        let Some(vault) = self.globals.multisig else {
            return Ok(client.send(instructions, &self.key()?, &[]).await?);
        };
        Err(Unsigned { vault, instructions: instructions.into() }.into())
    }

    pub fn is_multisig(&self) -> bool {
        self.globals.multisig.is_some()
    }

    /// Shows what will be spent, and goes on only if the user agrees.
    pub fn confirm(&self, what: &str) -> Result<()> {
        if self.globals.yes || self.globals.multisig.is_some() {
            return Ok(());
        }
        if agrees(&format!("{what}\nGo ahead?"))? {
            return Ok(());
        }
        Err(failure("NotConfirmed", "nothing was sent; answer yes, or pass --yes"))
    }

    /// As [`Self::confirm`], but it shows `what` even with `--yes`.
    pub fn show_and_confirm(&self, what: &str) -> Result<()> {
        if self.globals.yes {
            eprintln!("{}", printable::lines(what));
        }
        self.confirm(what)
    }

    /// A device by its address, or by its name among the wallet's own.
    pub async fn device(&self, client: &Client, name_or_address: &str) -> Result<Keyed<Device>> {
        if let Ok(address) = values::address(name_or_address) {
            return Ok(client.fetch(&address).await?);
        }
        let mut named = client.devices_of(&self.wallet()?).await?;
        named.retain(|device| device.name == name_or_address);
        if named.iter().any(|device| !device.is_retired()) {
            named.retain(|device| !device.is_retired());
        }
        match named.pop() {
            Some(device) if named.is_empty() => Ok(device),
            Some(_) => {
                Err(invalid(format!("you have several devices named `{name_or_address}`; give an address")))
            }
            None => Err(failure(
                "UnknownDevice",
                format!("you have no device `{name_or_address}`; see `ionet device list`"),
            )),
        }
    }

    /// Also that of a device that has closed.
    pub async fn device_address(&self, client: &Client, name_or_address: &str) -> Result<Pubkey> {
        match values::address(name_or_address) {
            Ok(address) => Ok(address),
            Err(_) => Ok(self.device(client, name_or_address).await?.address),
        }
    }

    pub fn solana_config(&self) -> Result<SolanaConfig> {
        let path =
            self.globals.config.clone().unwrap_or_else(|| user_home().join(".config/solana/cli/config.yml"));
        let unreadable = |cause: String| failure("UnreadableFile", format!("{}: {cause}", path.display()));
        match files::read_text(&path)? {
            // The parser's own words would quote the file, which may be a key.
            Some(text) => yaml_serde::from_str(&text).map_err(|error| {
                let line = error.location().map_or(1, |place| place.line());
                unreadable(format!("line {line} is not as the Solana CLI writes it"))
            }),
            None if self.globals.config.is_some() => Err(unreadable("there is no such file".into())),
            None => Ok(SolanaConfig::default()),
        }
    }
}

/// Asks on the terminal. Anything but a yes is a no.
pub fn agrees(question: &str) -> Result<bool> {
    eprint!("{} [y/N] ", printable::lines(question));
    std::io::stderr().flush()?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

pub async fn find_class(client: &Client, name: &str) -> Result<Keyed<HardwareClass>> {
    let classes = client.all::<HardwareClass>().await?;
    let known = classes.iter().map(|class| class.name.as_str());
    let name = ionet_client::class_names::one(name, known).map_err(|fault| failure("UnknownClass", fault))?;
    Ok(classes.iter().find(|class| class.name == name).expect("the name is one of theirs").clone())
}
