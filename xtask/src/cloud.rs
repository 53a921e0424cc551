//! What IO Cloud adds to a job's start, how busy it keeps machines, and how it answers with a long queue.

use std::net::TcpListener;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ionet_testkit::cloud::Api;
use ionet_testkit::engine::{BUSYBOX, ScratchEngine};
use ionet_testkit::{eventually, process};
use serde_json::{Value, json};

use crate::testbed::measure::{self, UPTIME, median, uptime};
use crate::testbed::{Network, text};

const MACHINES: usize = 8;
const STARTS: usize = 7;
const SWEEP_JOBS: usize = 100;
const JOB_SECONDS: u32 = 60;
const MANAGED_JOBS: usize = 10_000;
const CALLS: usize = 200;

struct Bench {
    network: Network,
    api: Api,
}

pub fn run(ionet: PathBuf) -> Result<()> {
    eprintln!("Starting a local network, a container engine and a cloud...");
    let engine = ScratchEngine::start()?;
    let network =
        Network::with(ionet, &format!("--workers {MACHINES} --engine {}", engine.socket().display()))?;
    let (address, added) =
        (TcpListener::bind("127.0.0.1:0")?.local_addr()?, network.run("cloud add-account bench")?);
    network.run(&format!("cloud grant {} 1000 --reference bench", text(&added["account"])?))?;
    // One client makes every call here, so only its rate is lifted.
    let cloud = network.spawn(&format!("cloud --listen {address} --rate-limit 0"))?;
    let bench = Bench {
        network,
        api: Api { url: format!("http://{address}"), key: text(&added["api_key"])?.into() },
    };
    eventually("the cloud answers", || bench.api.get("/healthz").is_ok());

    let starts = (0..STARTS)
        .map(|_| Ok((bench.start_in_cloud()?, bench.start_by_cli()?)))
        .collect::<Result<(Vec<_>, Vec<_>)>>()?;
    let (in_cloud, by_cli) = (median(starts.0), median(starts.1));
    println!(
        "added_start_seconds  {:.2}   {in_cloud:.2} s less the CLI's {by_cli:.2}; target <= 1",
        in_cloud - by_cli
    );
    let utilisation = bench.sweep_utilisation()?;
    println!("sweep_utilisation  {utilisation:.3}   target >= 0.9");
    let (managed, running, (route, p99)) = bench.with_a_long_queue()?;
    let peak_mib = process::peak_mib(cloud.id())?;
    ensure!(peak_mib <= 1024.0, "{managed} jobs took {peak_mib:.0} MiB");
    println!(
        "managed_jobs  {managed}   {running} of them running, at a peak of {peak_mib:.0} MiB; target >= {MANAGED_JOBS} in 1 GiB"
    );
    println!("api_p99_ms  {p99:.1}   {route}; target <= 50");
    let figures = json!({
        "added_start_seconds": in_cloud - by_cli,
        "sweep_utilisation": utilisation,
        "managed_jobs": managed,
        "running_jobs": running,
        "peak_rss_mib": peak_mib,
        "api_p99_ms": p99,
    });
    println!("{figures}");
    Ok(())
}

fn job(command: &str) -> Value {
    json!({"job": {"image": BUSYBOX, "hours": 1, "grace": "0s", "command": command}})
}

impl Bench {
    fn await_idle(&self) -> Result<()> {
        eventually("every machine is on offer", || {
            anyhow::Ok(self.network.run("offers")?.as_array().is_some_and(|all| all.len() == MACHINES))
        })
    }

    /// The machine's uptime, each time that the job printed it.
    fn uptimes(&self, job: &Value) -> Result<Vec<f64>> {
        let id = text(&job["id"])?;
        let ended = eventually("the job ends", || {
            anyhow::Ok(
                Some(self.api.get(&format!("/v1/jobs/{id}?wait=30"))?)
                    .filter(|job| !job["ended_at"].is_null()),
            )
        })?;
        ensure!(ended["state"] == "succeeded", "{ended}");
        let log = self.api.get(&format!("/v1/jobs/{id}/logs"))?;
        log["lines"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|line| line["stream"] == "stdout")
            .map(|line| uptime(text(&line["text"])?))
            .collect()
    }

    fn start_in_cloud(&self) -> Result<f64> {
        self.await_idle()?;
        let asked_at = measure::now()?;
        Ok(self.uptimes(&self.api.call("POST /v1/jobs", job(&format!("cat {UPTIME}")))?)?[0] - asked_at)
    }

    fn start_by_cli(&self) -> Result<f64> {
        self.await_idle()?;
        let (cluster, asked_at) = self.network.start_job(BUSYBOX, &format!("command: cat {UPTIME}"))?;
        self.network.run(&format!("cluster attach {cluster}"))?;
        Ok(uptime(text(&self.network.run(&format!("cluster logs {cluster}"))?[0]["text"])?)? - asked_at)
    }

    fn sweep(&self, command: &str, count: usize) -> Result<String> {
        let items = Vec::from_iter((0..count).map(|number| json!({"ITEM": number.to_string()})));
        Ok(text(&self.api.call("POST /v1/sweeps", json!({"each": job(command), "items": items}))?["id"])?
            .into())
    }

    /// The jobs' own time, over all machines' from the submission to the last job's end.
    fn sweep_utilisation(&self) -> Result<f64> {
        self.await_idle()?;
        let asked_at = measure::now()?;
        let sweep = self.sweep(&format!("cat {UPTIME}; sleep {JOB_SECONDS}; cat {UPTIME}"), SWEEP_JOBS)?;
        let (jobs, mut busy, mut last) =
            (self.api.get(&format!("/v1/jobs?sweep={sweep}&limit=1000"))?, 0.0, asked_at);
        for job in jobs["items"].as_array().into_iter().flatten().rev() {
            let [began, ended] = self.uptimes(job)?[..] else { anyhow::bail!("{job} did not run once") };
            (busy, last) = (busy + ended - began, last.max(ended));
        }
        Ok(busy / ((last - asked_at) * MACHINES as f64))
    }

    /// How many jobs are live and how many run, and the slowest route with its 99th percentile.
    fn with_a_long_queue(&self) -> Result<(i64, i64, (String, f64))> {
        let (ended, asked_at) = (self.api.get("/v1/jobs?limit=1")?["items"][0]["id"].clone(), Instant::now());
        let sweep = self.sweep("while true; do date; sleep 1; done", MANAGED_JOBS)?;
        eprintln!("A sweep of {MANAGED_JOBS} was taken in {:.2} s.", asked_at.elapsed().as_secs_f64());
        let count = |state: &str| {
            anyhow::Ok(self.api.get(&format!("/v1/sweeps/{sweep}"))?["counts"][state].as_i64().unwrap_or(0))
        };
        eventually("every machine is busy", || anyhow::Ok(count("running")? == MACHINES as i64))?;
        thread::sleep(Duration::from_secs(2));
        let (running, ended) =
            (self.api.get("/v1/jobs?state=running")?["items"][0]["id"].clone(), text(&ended)?);
        let (running, mut slowest) = (text(&running)?, (String::new(), 0.0));
        let lists = [
            "account",
            "jobs",
            "jobs?live=true",
            "jobs?state=running",
            "jobs?name=none",
            "ledger",
            "ledger?kind=charge",
            "usage",
            "keys",
            "members",
            "volumes",
        ];
        let of_one = [
            format!("jobs/{running}"),
            format!("jobs/{running}/logs"),
            format!("jobs/{running}/ports"),
            format!("jobs/{ended}/logs"),
            format!("jobs/{ended}/outputs"),
            format!("jobs?sweep={sweep}"),
            format!("sweeps/{sweep}"),
        ];
        let reads = lists
            .map(String::from)
            .into_iter()
            .chain(of_one)
            .map(|route| (format!("GET /v1/{route}"), Value::Null));
        let writes = [
            ("POST /v1/jobs".into(), job("true")),
            ("POST /v1/sweeps".into(), json!({"each": job("true"), "items": [{}, {}, {}]})),
            ("PUT /v1/secrets/TOKEN".into(), json!({"value": "secret"})),
            ("POST /v1/keys".into(), json!({"name": "key", "scope": "run"})),
            (format!("POST /v1/jobs/{ended}/stop"), Value::Null),
        ];
        for (request, body) in reads.chain(writes) {
            let mut times = Vec::new();
            for _ in 0..CALLS {
                let began = Instant::now();
                self.api.call(&request, body.clone())?;
                times.push(began.elapsed().as_secs_f64() * 1e3);
            }
            times.sort_by(f64::total_cmp);
            let p99 = times[CALLS * 99 / 100 - 1];
            eprintln!("{p99:7.1} ms  {request}");
            if p99 > slowest.1 {
                slowest = (request, p99);
            }
        }
        Ok((count("queued")? + count("starting")? + count("running")?, count("running")?, slowest))
    }
}
