//! How soon a Ray cluster is up and how soon it heals, and what its confinement and its mesh cost.

use std::fs::{self, File};
use std::path::PathBuf;
use std::thread;

use anyhow::{Context, Result, ensure};
use ionet_testkit::cluster_image;
use ionet_testkit::engine::{BUSYBOX, HUB, Lan};
use ionet_testkit::eventually;
use ionet_testkit::process::Process;
use serde_json::json;

use crate::testbed::measure::{self, PORT, ZEROS, connect_within, median, throughputs};
use crate::testbed::{Network, text};

const ROUNDS: usize = 3;
const NODES: usize = 3;
const PRIMES: &str = include_str!("../../examples/ray-core/primes.py");
const PRIMES_BELOW: &str = "4000000";
/// It starts only once every node has joined. Then one task takes up each node, and says when it began.
const HOLD: &str = r#"
import os, socket, time
os.environ["RAY_DEDUP_LOGS"] = "0"
import ray

def say(what):
    print(what, open("/proc/uptime").read(), end="", flush=True)

@ray.remote(num_cpus=2, max_retries=-1)
def hold():
    say(socket.gethostname())
    time.sleep(3600)

ray.init()
ray.get([hold.remote() for _ in range(3)])
"#;
/// As many nodes and CPUs as the cluster has. Its own process namespace takes Ray's daemons with it.
const BY_HAND: &str = r#"ray start --head --num-cpus=2 --node-ip-address=$HUB --object-store-memory=1000000000 >&2
for _ in 1 2; do ray start --address=$HUB:6379 --num-cpus=2 --node-ip-address=$HUB --object-store-memory=1000000000 >&2; done
sleep 5; python primes.py $LIMIT"#;

pub fn run(ionet: PathBuf) -> Result<()> {
    let lan = Lan::enter()?;
    eprintln!("The mesh...");
    let mut network = Network::start(ionet.clone(), Some((&lan, 2)))?;
    let (mesh, direct) = mesh_throughputs(&network, "direct")?;
    network.await_idle()?;
    // The first would otherwise remember the second's address.
    network.restart_worker(0, false)?;
    network.restart_worker(1, true)?;
    let (relay, direct_beside_relay) = mesh_throughputs(&network, "relay")?;
    drop(network);

    let (mut ready, mut heal, mut inside, mut bare) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    // Each round has a network of its own, so that nothing of ours runs while the bare Ray does.
    for round in 1..=ROUNDS {
        eprintln!("Round {round} of {ROUNDS}: Ray by hand, and then in a cluster...");
        bare.push(seconds_by_hand()?);
        let mut network = Network::start(ionet.clone(), Some((&lan, NODES + 1)))?;
        inside.push(seconds_in_a_cluster(&network)?);
        let (seconds_to_ready, seconds_to_heal) = start_and_heal(&mut network)?;
        ready.push(seconds_to_ready);
        heal.push(seconds_to_heal);
    }

    println!(
        "The optimised build, with the chain and every host on one machine of {} cores",
        thread::available_parallelism()?
    );
    println!("Each round: ready {ready:.1?}, heal {heal:.1?}, job {inside:.1?}, job by hand {bare:.1?}");
    let [ready, heal, inside, bare] = [ready, heal, inside, bare].map(median);
    let (job_vs_bare_ray, mesh_vs_direct, relay_vs_direct) =
        (bare / inside, mesh / direct, relay / direct_beside_relay);
    println!("ray_ready_seconds       {ready:.1}   target <= 30");
    println!("heal_seconds            {heal:.1}   target <= 60");
    println!("job_vs_bare_ray         {job_vs_bare_ray:.3}  {inside:.1} and {bare:.1} s; target >= 0.9");
    println!("mesh_vs_direct          {mesh_vs_direct:.3}  {mesh:.0} and {direct:.0} MB/s");
    println!("relayed_mesh_vs_direct  {relay_vs_direct:.3}  {relay:.0} and {direct_beside_relay:.0} MB/s");
    let figures = json!({
        "ray_ready_seconds": ready,
        "heal_seconds": heal,
        "job_vs_bare_ray": job_vs_bare_ray,
        "mesh_vs_direct": mesh_vs_direct,
        "relayed_mesh_vs_direct": relay_vs_direct,
        "mesh_mb_per_second": mesh,
        "relayed_mesh_mb_per_second": relay,
        "direct_mb_per_second": direct,
    });
    println!("{figures}");
    Ok(())
}

fn seconds_by_hand() -> Result<f64> {
    let folder = tempfile::TempDir::with_prefix("ray-")?;
    fs::write(folder.path().join("primes.py"), PRIMES)?;
    let mut command = cluster_image::program("unshare");
    command.envs(["HOME", "RAY_TMPDIR"].map(|name| (name, folder.path())));
    command.env("RAY_AUTH_MODE", "token").env("RAY_AUTH_TOKEN", "in-a-namespace-of-its-own");
    command.env("HUB", HUB.to_string()).env("LIMIT", PRIMES_BELOW).current_dir(&folder);
    let output =
        command.args(["--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-ec", BY_HAND]).output()?;
    ensure!(output.status.success(), "Ray by hand: {}", String::from_utf8_lossy(&output.stderr));
    seconds_of_primes(&String::from_utf8(output.stdout)?)
}

fn seconds_in_a_cluster(network: &Network) -> Result<f64> {
    let cluster = start_ray(network, PRIMES, &format!("sleep 5; python job.py {PRIMES_BELOW}"))?.0;
    // Nothing asks after it meanwhile but the healer, as for any renter.
    network.spawn(&format!("watch {cluster}"))?.first_line()?;
    network.await_idle()?;
    seconds_of_primes(&logs(network, &cluster)?)
}

/// By the job's own clock.
fn seconds_of_primes(printed: &str) -> Result<f64> {
    let seconds = printed.split_once(&format!("primes below {PRIMES_BELOW} in ")).map(|(_, rest)| rest);
    measure::uptime(seconds.with_context(|| format!("the job failed: {printed}"))?)
}

fn start_and_heal(network: &mut Network) -> Result<(f64, f64)> {
    let (cluster, asked_at) = start_ray(network, HOLD, "echo ready $(cat /proc/uptime); python -u job.py")?;
    let _healer = network.spawn("watch")?;
    let times_of = |network: &Network, what: &str, count: usize| {
        let mut times = Vec::new();
        eventually(&format!("the job says {what}"), || {
            thread::sleep(std::time::Duration::from_secs(2));
            times = logs(network, &cluster)?
                .split(what)
                .skip(1)
                .filter_map(|rest| measure::uptime(rest).ok())
                .collect();
            Ok(times.len() >= count)
        })?;
        anyhow::Ok(times[count - 1])
    };
    let ready_at = times_of(network, "ready ", 1)?;
    ensure!(logs(network, &cluster)?.contains("3 of 3 nodes have joined Ray"), "a node did not join");
    for node in 0..NODES {
        times_of(network, &format!("node-{node} "), 1)?;
    }
    let device = network.run(&format!("cluster status {cluster}"))?["nodes"][1]["device"].clone();
    let killed_at = measure::now()?;
    network.kill(text(&device)?)?;
    Ok((ready_at - asked_at, times_of(network, "node-1 ", 2)? - killed_at))
}

fn start_ray(network: &Network, script: &str, command: &str) -> Result<(String, f64)> {
    fs::write(network.home.path().join("job.py"), script)?;
    let keys = format!("nodes: {NODES}\nray: true\nworkdir: /work\ninputs: [job.py]\ncommand: {command}");
    network.start_job(cluster_image::NAME, &keys)
}

fn logs(network: &Network, cluster: &str) -> Result<String> {
    let lines = network.run(&format!("cluster logs {cluster}"))?;
    lines.as_array().into_iter().flatten().map(|line| text(&line["text"])).collect()
}

/// From container to container, and from host to host.
fn mesh_throughputs(network: &Network, route: &str) -> Result<(f64, f64)> {
    let cluster = network.start_job(BUSYBOX, &format!("nodes: 2\ncommand: {ZEROS}"))?.0;
    let mut nodes = json!(null);
    eventually(&format!("the route is {route}"), || {
        nodes = network.run(&format!("cluster status {cluster}"))?["nodes"].take();
        Ok(nodes[0]["route"] == route && nodes[1]["route"] == route)
    })
    .with_context(|| format!("the nodes are {nodes}"))?;
    let [near, far] = [0, 1].map(|at| network.host(text(&nodes[at]["device"])?));
    let (near, far) = (near?, far?);
    let _server = Process::spawn(far.engine.on_host("busybox").args(ZEROS.split(' ')))?;
    let (job, host) = (near.namespace_of_job()?, File::open(near.engine.network_namespace())?);
    let (over_mesh, direct) = (
        text(&nodes[1]["address"])?.parse::<std::net::Ipv4Addr>()?,
        far.cable.as_ref().context("it has no cable")?.address,
    );
    let ways = (|| connect_within(&job, (over_mesh, PORT)), || connect_within(&host, (direct, PORT)));
    eventually("both servers listen", || Ok(ways.0().and(ways.1()).is_ok()))?;
    let rates = throughputs(ways.0, ways.1)?;
    network.run(&format!("cluster stop {cluster}"))?;
    Ok(rates)
}
