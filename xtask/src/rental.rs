//! How soon a rented job runs, and how fast its ports are, as a user of the `ionet` binary finds them.

use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::path::PathBuf;
use std::thread;

use anyhow::{Result, ensure};
use ionet_testkit::engine::BUSYBOX;
use ionet_testkit::eventually;
use serde_json::json;

use crate::testbed::measure::{self, PORT, UPTIME, ZEROS, connect_within, median, uptime};
use crate::testbed::{Network, text};

const STARTS: usize = 5;
const TARGET_SECONDS: f64 = 5.0;
const DEAD_HOST_TARGET_SECONDS: f64 = 10.0;

pub fn run(ionet: PathBuf) -> Result<()> {
    eprintln!("Starting a local network and a container engine...");
    let mut network = Network::start(ionet, None)?;
    let starts = (0..STARTS).map(|_| seconds_to_running(&network)).collect::<Result<Vec<_>>>()?;
    let (slowest, seconds) = (starts.iter().copied().fold(0.0, f64::max), median(starts));

    let transfers = crate::transfers::run(&network)?;
    network.run("cluster stop box")?;

    network.add_dead_host()?;
    let detours = (0..STARTS).map(|_| seconds_to_running(&network)).collect::<Result<Vec<_>>>()?;
    let (slowest_detour, past_dead_host) = (detours.iter().copied().fold(0.0, f64::max), median(detours));

    let cluster = network.start_job(BUSYBOX, &format!("command: {ZEROS}"))?.0;
    let (tunnel, direct) = throughputs(&network, &cluster)?;
    network.restart_worker(0, true)?;
    let (relay, direct_beside_relay) = throughputs(&network, &cluster)?;
    let (tunnel_vs_direct, relay_vs_direct) = (tunnel / direct, relay / direct_beside_relay);

    println!(
        "The optimised build, with chain, relay, worker and renter on one machine of {} cores",
        thread::available_parallelism()?
    );
    println!(
        "seconds_to_running  {seconds:.2}   median of {STARTS}, slowest {slowest:.2}; target <= {TARGET_SECONDS}"
    );
    println!(
        "seconds_past_dead_host  {past_dead_host:.2}   the same with the cheapest host dead, slowest {slowest_detour:.2}; target <= {DEAD_HOST_TARGET_SECONDS}"
    );
    println!("tunnel_vs_direct    {tunnel_vs_direct:.3}  {tunnel:.0} and {direct:.0} MB/s");
    println!("relay_vs_direct     {relay_vs_direct:.3}  {relay:.0} and {direct_beside_relay:.0} MB/s");
    let mut figures = json!({
        "seconds_to_running": seconds,
        "slowest_seconds_to_running": slowest,
        "seconds_past_dead_host": past_dead_host,
        "tunnel_vs_direct": tunnel_vs_direct,
        "relay_vs_direct": relay_vs_direct,
        "tunnel_mb_per_second": tunnel,
        "relay_mb_per_second": relay,
        "direct_mb_per_second": direct,
    });
    transfers.into_iter().for_each(|(key, figure)| figures[key] = figure);
    println!("{figures}");
    Ok(())
}

/// By the job's own first act, so that no wait for logs is counted and no wait for the engine left out.
fn seconds_to_running(network: &Network) -> Result<f64> {
    let (cluster, asked_at) = network.start_job(BUSYBOX, &format!("command: cat {UPTIME}"))?;
    network.await_idle()?;
    let seconds = uptime(text(&network.run(&format!("cluster logs {cluster}"))?[0]["text"])?)? - asked_at;
    ensure!(seconds > 0.0, "the container's {UPTIME} is not the host's");
    Ok(seconds)
}

/// The median MB/s through `cluster forward` and directly, in alternating turns.
fn throughputs(network: &Network, cluster: &str) -> Result<(f64, f64)> {
    eventually("the worker answers", || {
        Ok(network.run(&format!("cluster status {cluster}"))?["job"]["stage"] == "running")
    })?;
    let mut forward = network.spawn(&format!("cluster forward {cluster} 0:{PORT}"))?;
    let local: SocketAddr = forward.first_line()?.split(' ').next().unwrap_or_default().parse()?;
    let namespace = network.hosts[0].namespace_of_job()?;
    let direct = || connect_within(&namespace, (Ipv4Addr::LOCALHOST, PORT));
    eventually("the job listens", || Ok(direct().is_ok()))?;
    measure::throughputs(|| Ok(TcpStream::connect(local)?), direct)
}
