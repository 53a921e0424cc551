//! `cargo xtask bench indexer`: a simulated fleet on a real PostgreSQL, at two sizes.

mod indexer;
mod ingest;
mod recording;
mod routes;

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use indexer::Report;
use ingest::Ingest;
use ionet_bench::simulated::{Fleet, offline_client};
use ionet_testkit::postgres::Postgres;
use routes::{Latency, percentile};
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection, PgConnection, raw_sql};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

const SETTINGS: [&str; 3] = ["shared_buffers=4GB", "max_wal_size=1GB", "maintenance_work_mem=256MB"];
const MIB: f64 = (1 << 20) as f64;

#[derive(Parser)]
struct Options {
    /// The large fleet, in whole hundreds of thousands. The small one is a tenth of it
    #[arg(long, default_value_t = 1_000_000)]
    devices: u32,
    /// Also print the median of every form of request
    #[arg(long)]
    verbose: bool,
    /// Be the indexer of the database at this URL
    #[arg(long, hide = true, env = "IONET_BENCH_DATABASE")]
    index: Option<String>,
}

/// An indexer in a process of its own, so that its memory is its own.
struct Running {
    fleet: Fleet,
    report: Report,
    process: Child,
}

impl Running {
    async fn start(server: &Postgres, name: &str, fleet: Fleet) -> Result<Self> {
        eprintln!("indexing {} simulated devices", fleet.devices);
        execute(&server.url(), format!("CREATE DATABASE {name}")).await?;
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(["--devices", &fleet.devices.to_string()])
            .env("IONET_BENCH_DATABASE", server.url_of(name));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let output = process.stdout.take().context("it has no output")?;
        let line = BufReader::new(output).lines().next_line().await?.context("the indexer failed")?;
        Ok(Self { fleet, report: serde_json::from_str(&line)?, process })
    }

    /// Returns its peak resident memory, in MiB.
    async fn stop(&mut self) -> Result<f64> {
        let peak = ionet_testkit::process::peak_mib(self.process.id().context("it has ended")?)?;
        self.process.kill().await?;
        Ok(peak)
    }
}

async fn execute(url: &str, sql: String) -> Result<()> {
    let mut db = PgConnection::connect(url).await?;
    raw_sql(AssertSqlSafe(sql)).execute(&mut db).await?;
    Ok(db.close().await?)
}

#[tokio::main]
async fn main() -> Result<()> {
    let Options { devices, verbose, index } = Options::parse();
    if let Some(url) = index {
        return indexer::run(&url, Fleet { devices }).await;
    }
    ensure!(devices > 0 && devices.is_multiple_of(100_000), "--devices must be a multiple of 100000");
    let server = Postgres::start(&SETTINGS)?;
    let mut small = Running::start(&server, "small", Fleet { devices: devices / 10 }).await?;
    let mut large = Running::start(&server, "large", Fleet { devices }).await?;
    eprintln!("asking every route");
    execute(&server.url(), "CHECKPOINT".into()).await?;
    let latencies = routes::measure([(small.fleet, &small.report), (large.fleet, &large.report)]).await?;
    let peaks = [small.stop().await?, large.stop().await?];
    print_routes(&latencies, devices, verbose);

    let mut ingests = Vec::new();
    for name in ["small", "large"] {
        eprintln!("ingesting recorded transactions into the {name} fleet");
        // The database is about to be copied, and ingest touches none of this.
        execute(
            &server.url_of(name),
            "TRUNCATE hour_blocks, day_blocks, record_blocks, device_states".into(),
        )
        .await?;
        ingests.push(Ingest::measure(&server, name, &offline_client()).await?);
        execute(&server.url(), format!("DROP DATABASE {name} WITH (FORCE)")).await?;
    }

    let sizes = [&small, &large];
    let row = |name: &str, figure: &dyn Fn(usize) -> f64| {
        println!("{name:<48}{:>12.2}{:>12.2}", figure(0), figure(1));
        figure(1)
    };
    let report = |size: usize| &sizes[size].report;
    let each = |size: usize, bytes: u64| bytes as f64 / f64::from(sizes[size].fleet.devices);
    let median =
        |size, figure: fn([f64; 2]) -> f64| percentile(report(size).loads.iter().copied().map(figure), 50);
    println!("\n{:<48}{:>12}{devices:>12}", "Simulated devices", devices / 10);
    let events_per_second = row("Ingest, events a second", &|size| ingests[size].events_per_second());
    let ingest_vs_insert = row("Ingest against bare inserts", &|size| ingests[size].vs_insert());
    row("Deriving from all events, events a second", &|size| {
        f64::from(report(size).indexed.events) / report(size).first_derivation
    });
    row("Epoch file, MiB", &|size| report(size).file_bytes as f64 / MIB);
    row("Loading it, s", &|size| median(size, |[load, _]| load));
    row("A bare COPY of its rows, s", &|size| median(size, |[_, copy]| copy));
    let epoch_vs_copy = row("Loading against COPY", &|size| median(size, |[load, copy]| copy / load));
    row("Rolling it up, s", &|size| report(size).roll_up);
    row("Updating searches and totals after it, s", &|size| report(size).sweep);
    row("Longest wait of ingest meanwhile, s", &|size| report(size).longest_stall);
    row("Disk for a device's hour, bytes", &|size| each(size, report(size).hour_bytes));
    row("Disk for a device's day, bytes", &|size| each(size, report(size).day_bytes));
    row("Disk for a device's record, bytes", &|size| each(size, report(size).record_bytes));
    let peak_rss_mib = row("Peak memory of the indexer, MiB", &|size| peaks[size]);

    let worst = |figure: fn(&Latency) -> f64| latencies.iter().map(figure).fold(0.0, f64::max);
    let rounded = |figure: f64| (figure * 100.0).round() / 100.0;
    let figures = json!({
        "devices": devices,
        "ingest_vs_insert": rounded(ingest_vs_insert),
        "events_per_second": events_per_second.round(),
        "epoch_vs_copy": rounded(epoch_vs_copy),
        "worst_route_growth": rounded(worst(Latency::growth)),
        "worst_route_p99_ms": rounded(worst(|latency| latency.p99[1])),
        "peak_rss_mib": rounded(peak_rss_mib),
    });
    println!("{figures}");
    Ok(())
}

fn print_routes(latencies: &[Latency], devices: u32, verbose: bool) {
    println!("{:<48}{:>12}{devices:>12}{:>8}", "Route, p99 in ms", devices / 10, "Growth");
    for latency @ Latency { route, p99: [small, large], forms } in latencies {
        println!("{route:<48}{small:>12.2}{large:>12.2}{:>8.2}", latency.growth());
        for (form, [small, large]) in forms.iter().filter(|_| verbose) {
            println!("{:<48}{small:>12.2}{large:>12.2}{:>8.2}  {form}", "  median", large / small);
        }
    }
}
