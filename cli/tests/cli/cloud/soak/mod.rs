//! Two clouds, one on SQLite and one of two processes on PostgreSQL and S3, are each killed a hundred times while hosts
//! die. `IONET_SOAK_KILLS` and `IONET_SOAK_SEED` set how often and when. The processes' own timing still varies.

mod books;
mod rig;

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use ionet_localnet::SimulatedStripe;
use ionet_testkit::cloud::Api;
use ionet_testkit::engine::{self, ScratchEngine};
use ionet_testkit::eventually;
use ionet_testkit::postgres::{self, Postgres};
use ionet_testkit::s3::{self, ScratchS3};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rig::{Rig, insist};
use serde_json::{Value, json};

use super::paying::transfer;
use super::{busybox, items, pay};
use crate::harness::{Network, User, text};
use crate::host::Host;
use crate::soak::setting;

const KILLS_A_HOST_DEATH: u32 = 25;
const LIVE_JOBS: usize = 2;
/// Each run's lines begin with a word of its own.
const SCRIPT: &str = "run=$(cat /proc/sys/kernel/random/uuid); echo $run | tee -a /data/runs > /out; \
                      for line in 1 2 3 4 5 6; do echo $run $line; sleep 0.4; done";

/// What a customer has done, by its own count. Amounts are in millionths of a dollar.
#[derive(Default)]
struct Done {
    jobs: usize,
    by_card: i64,
    by_transfer: i64,
}

#[test]
fn through_every_kill_each_job_has_one_result_and_the_money_adds_up() {
    if engine::is_missing() || postgres::is_missing() || s3::is_missing() {
        return;
    }
    let (kills, seed) = (setting("IONET_SOAK_KILLS", 100), setting("IONET_SOAK_SEED", 1));
    let (network, mut dice) = (Network::start(0), StdRng::seed_from_u64(seed.into()));
    let mut hosts =
        ["one", "two"].map(|supplier| Host::on(&network, supplier, ScratchEngine::start().unwrap()));
    let (postgres, s3, home) =
        (Postgres::start(&["fsync=off"]).unwrap(), ScratchS3::start().unwrap(), network.home().display());
    let mut rigs = [
        Rig::start(
            &network,
            "sqlite",
            1,
            &format!("sqlite://{home}/soak.db"),
            &format!("{home}/objects"),
            Vec::new(),
        ),
        Rig::start(&network, "postgres", 2, &postgres.url(), "s3://outputs/cloud", s3.variables().into()),
    ];
    let (before, is_over, sender) = (
        rigs.each_ref().map(|rig| rig.operator.balance("USDC")),
        AtomicBool::new(false),
        network.user("sender"),
    );
    let customers = rigs.each_ref().map(|rig| Customer {
        apis: rig.apis.clone(),
        stripe: rig.stripe.clone(),
        network: &network,
        sender: &sender,
    });
    let done = thread::scope(|scope| {
        let customers = customers.each_ref().map(|customer| scope.spawn(|| customer.keep_busy(&is_over)));
        for kill in 0..kills {
            // A host is given up only by a process that lives to miss it.
            let longest = if kill % KILLS_A_HOST_DEATH == 11 { 6_000..7_000 } else { 20..1_800 };
            thread::sleep(Duration::from_millis(dice.random_range(longest)));
            match kill % KILLS_A_HOST_DEATH {
                10 => {
                    let runs = |rig: &Rig| {
                        !items(rig.insist("GET /v1/jobs?state=running", "-", Value::Null)).is_empty()
                    };
                    eventually("a job runs", || rigs.iter().any(runs));
                    hosts.iter_mut().for_each(Host::kill);
                }
                13 => hosts.iter_mut().for_each(Host::restart),
                _ => {}
            }
            for rig in &mut rigs {
                rig.restart(dice.random_range(..rig.apis.len()));
            }
        }
        hosts.iter_mut().for_each(Host::restart);
        is_over.store(true, Ordering::Relaxed);
        customers.map(|customer| customer.join().unwrap())
    });
    for rig in &rigs {
        eventually("every job has ended", || {
            items(rig.insist("GET /v1/jobs?live=true", "-", Value::Null)).is_empty()
        });
    }
    // Past the deadline of any booking that was never sent, and the grace of any dead host's checkpoint.
    network.advance("40m");
    for ((rig, done), before) in rigs.iter().zip(done).zip(before) {
        books::check(rig, &done, before);
    }
    network.reconciled();
}

struct Customer<'a> {
    apis: Vec<Api>,
    stripe: SimulatedStripe,
    network: &'a Network,
    sender: &'a User,
}

impl Customer<'_> {
    fn keep_busy(&self, is_over: &AtomicBool) -> Done {
        let mut done = Done::default();
        for round in 0.. {
            self.pay(round, &mut done);
            let live = || items(insist(&self.apis, "GET /v1/jobs?live=true", "-", Value::Null)).len();
            eventually("a job ends", || is_over.load(Ordering::Relaxed) || live() < LIVE_JOBS);
            if is_over.load(Ordering::Relaxed) {
                break;
            }
            let mut job = busybox(SCRIPT);
            (job["hours"], job["retries"], job["outputs"], job["volume"]) =
                (json!(1 + round % 3), json!(20), json!("/out"), json!("/data"));
            let submitted = insist(
                &self.apis,
                "POST /v1/jobs",
                &format!("job-{round}"),
                json!({"job": job, "name": format!("soak-{round}")}),
            );
            assert!(submitted["id"].is_string(), "{submitted}");
            done.jobs += 1;
        }
        done
    }

    /// Each way of paying and of taking back comes in turn.
    fn pay(&self, round: usize, done: &mut Done) {
        let ask =
            |request: &str, key: &str, body| insist(&self.apis, request, &format!("{key}-{round}"), body);
        if round % 4 == 3 {
            let deposit = ask("POST /v1/deposit-address", "address", Value::Null);
            transfer(
                self.network,
                self.sender,
                &self.network.file["usdc_mint"],
                &deposit["address"],
                2_000_003,
            );
            done.by_transfer += 2_000_003;
            return;
        }
        let payment = eventually("no dispute stands", || {
            Some(ask("POST /v1/payments", "pay", json!({"amount": "10"})))
                .filter(|made| made["id"].is_string())
        });
        pay(&payment);
        let shows = |field: &str, value: &str| {
            let is_it = |one: &Value| one["id"] == payment["id"] && one[field] == value;
            eventually(&format!("the payment's {field} is {value}"), || {
                items(ask("GET /v1/payments", "-", Value::Null)).iter().any(is_it)
            });
        };
        shows("state", "paid");
        done.by_card += 10_000_000;
        match round % 4 {
            1 => {
                assert_eq!(
                    ask(
                        &format!("POST /v1/payments/{}/refund", text(&payment["id"])),
                        "refund",
                        json!({"amount": "3.33"})
                    )["refunded"],
                    "3.33"
                );
                done.by_card -= 3_330_000;
            }
            2 => {
                for (status, disputed) in [("needs_response", "10"), ("won", "0")] {
                    self.stripe.dispute(text(&payment["checkout_url"]), status).unwrap();
                    shows("disputed", disputed);
                }
            }
            _ => {}
        }
    }
}
