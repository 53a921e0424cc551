//! The oracle and the indexer, each in a process of its own, so that its memory is its own.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::future::join_all;
use ionet_client::epoch::Verdict;
use ionet_client::{Client, Commitment, Keypair, Pace, ProgramIds, Pubkey};
use ionet_indexer::Indexer;
use ionet_oracle::{Oracle, Paces, Timing};
use ionet_proof::Schedule;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::TcpListener;
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::epoch::copies;

/// The deadlines of a public network. An empty window ends at once, so that a day takes minutes.
pub const TIMING: Timing =
    Timing { schedule: Schedule { ends_phases_early: true, ..Schedule::STANDARD }, ..Timing::LOCAL };
const REST: Duration = Duration::from_secs(1);
const COMPARE_EVERY: Duration = Duration::from_secs(60);
const PATIENCE: Duration = Duration::from_secs(900);
const MADE_UP: Verdict =
    Verdict::Proven { memory_bytes_per_second: 1 << 40, compute_ops_per_second: 1 << 50 };

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    Oracle {
        rpc_url: String,
        key: String,
        folder: PathBuf,
    },
    Indexer {
        rpc_url: String,
        database_url: String,
    },
    CatchUp {
        time: i64,
    },
    Crank {
        time: i64,
    },
    /// Cuts short the rest between two passes, so that it is not measured.
    Hurry,
    /// Every idle device is proven without being asked.
    MakeUpVerdicts {
        from_hour: u32,
    },
    MakeUpDevices {
        like: Pubkey,
        count: u32,
    },
}

pub struct Service {
    pub url: String,
    process: Child,
    pipes: Mutex<(ChildStdin, Lines<BufReader<ChildStdout>>)>,
}

impl Service {
    /// It listens, and is told which service to be once the network exists.
    pub async fn spawn() -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        let mut process =
            command.arg("--serve").stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let (orders, replies) = process.stdin.take().zip(process.stdout.take()).context("it has no pipes")?;
        let mut replies = BufReader::new(replies).lines();
        let url = replies.next_line().await?.context("a service did not start")?;
        Ok(Self { url, process, pipes: Mutex::new((orders, replies)) })
    }

    /// Returns once it has been carried out.
    pub async fn order(&self, order: Order) -> Result<()> {
        let (orders, replies) = &mut *self.pipes.lock().await;
        orders.write_all(format!("{}\n", serde_json::to_string(&order)?).as_bytes()).await?;
        let reply =
            tokio::time::timeout(PATIENCE, replies.next_line()).await.context("a service is stuck")?;
        reply?.map(drop).context("a service failed")
    }

    pub fn peak_mib(&self) -> Result<f64> {
        ionet_testkit::process::peak_mib(self.process.id().context("a service has ended")?)
    }
}

/// The other end of a [`Service`]. It ends with its input.
pub async fn serve() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}", listener.local_addr()?);
    let mut orders = BufReader::new(tokio::io::stdin()).lines();
    let mut next =
        async || anyhow::Ok(orders.next_line().await?.map(|line| serde_json::from_str(&line)).transpose()?);
    let pace = |rest| Pace::new(rest, CancellationToken::new());
    // The cranks turn when they are told to, as the clock's skips would otherwise set how often.
    let cranks = pace(Duration::from_hours(24));

    let (paces, oracle) = match next().await? {
        Some(Order::Oracle { rpc_url, key, folder }) => {
            let client = Client::connect(&rpc_url, ProgramIds::default()).await?;
            let config =
                ionet_oracle::Config::new(Arc::new(Keypair::from_base58_string(&key)), folder, TIMING);
            let oracle = Oracle::new(client.clone(), config).await?;
            let paces = Paces { windows: pace(REST), quorum: pace(REST), cranks: cranks.clone() };
            tokio::spawn(oracle.clone().run(listener, paces.clone()));
            (vec![paces.windows, paces.quorum], Some((oracle, client)))
        }
        Some(Order::Indexer { rpc_url, database_url }) => {
            let config = ionet_indexer::Config {
                compare_every: COMPARE_EVERY,
                ..ionet_indexer::Config::new(database_url, Commitment::Finalized)
            };
            let (client, pace) = (Client::connect(&rpc_url, ProgramIds::default()).await?, pace(REST));
            tokio::spawn(Indexer::new(client, config).await?.run(listener, pace.clone()));
            (vec![pace], None)
        }
        order => bail!("{order:?} names no service"),
    };
    loop {
        println!("done");
        match (next().await?, &oracle) {
            (None, _) => return Ok(()),
            (Some(Order::CatchUp { time }), _) => {
                drop(join_all(paces.iter().map(|pace| pace.catch_up(time))).await)
            }
            (Some(Order::Crank { time }), Some(_)) => cranks.catch_up(time).await,
            (Some(Order::Hurry), _) => paces.iter().for_each(Pace::hurry),
            (Some(Order::MakeUpVerdicts { from_hour }), Some((oracle, _))) => {
                oracle.simulate(move |_, hour| (hour >= from_hour).then_some(MADE_UP)).await?;
            }
            (Some(Order::MakeUpDevices { like, count }), Some((oracle, client))) => {
                oracle.simulate_events(copies(client, like, count).await?).await?;
            }
            (order, _) => bail!("{order:?} is not for this service"),
        }
    }
}
