use std::fs;
use std::process::Command;

use ionet_testkit::cloud::Api;
use ionet_testkit::eventually;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::listener::Listener;
use super::{Local, busybox, dollars, items, new_key};
use crate::harness::{User, text};
use crate::host::job;

/// A computer with a key for the cloud, and no wallet or network file.
struct Laptop(TempDir, User);

impl Laptop {
    fn new(api: &Api) -> Self {
        let folder = TempDir::new().unwrap();
        let user = User::new(&folder.path().join("home"));
        fs::create_dir(&user.home).unwrap();
        assert!(
            user.command(&format!("login {}", api.url))
                .env("IONET_API_KEY", &api.key)
                .output()
                .unwrap()
                .status
                .success()
        );
        Self(folder, user)
    }

    fn ionet(&self, arguments: &str) -> Command {
        let mut command = self.1.command(arguments);
        command.current_dir(&self.0).env("MINE", "from the shell");
        command
    }

    /// The exit status, and what went to stdout.
    fn says(&self, arguments: &str) -> (i32, String) {
        let output = self.ionet(arguments).output().unwrap();
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
        (output.status.code().unwrap(), String::from_utf8_lossy(&output.stdout).into())
    }
}

fn until(api: &Api, job: &Value, state: &str) -> Value {
    eventually(&format!("the job is {state}"), || {
        let job = api.get(&format!("/v1/jobs/{}?wait=10&until={state}", text(&job["id"]))).unwrap();
        (job["state"] == state || !job["ended_at"].is_null()).then_some(job)
    })
}

impl Local {
    pub fn runs_a_job_with_files_a_secret_and_a_volume(&self) {
        let laptop = Laptop::new(&self.api);
        self.api.call("PUT /v1/secrets/OURS", json!({"value": "from the account"})).unwrap();
        fs::create_dir(laptop.0.path().join("code")).unwrap();
        for name in ["code/main", "code/.env"] {
            fs::write(laptop.0.path().join(name), "text").unwrap();
        }
        let script = r#"mkdir out; cp code/main out/; echo run >> /data/runs; ls -A code; echo "$MINE, $OURS"; wc -l < /data/runs; exit 3"#;
        let keys = format!(
            "name: files\nworkdir: /w\ninputs: code\noutputs: out\nvolume: /data\nsecrets: [MINE, OURS]\ncommand: {script}"
        );
        let run = format!("run {} --yes", job(laptop.0.path(), &keys));
        for runs in [1, 2] {
            assert_eq!(laptop.says(&run), (3, format!("main\nfrom the shell, from the account\n{runs}\n")));
        }

        let (other, ended) = (Laptop::new(&self.api), laptop.1.run("cluster status files"));
        assert!(other.says("cluster logs files").1.ends_with("\n2\n"));
        assert_eq!([other.says("cluster outputs files").0, other.says("volume cp files ./copy").0], [0, 0]);
        let read = |path: &str| fs::read_to_string(other.0.path().join(path)).unwrap();
        assert_eq!(
            [read(&format!("outputs/{}/out/main", text(&ended["id"]))), read("copy/runs")],
            ["text", "run\nrun\n"]
        );

        let charged: i64 = items(self.api.get("/v1/ledger?kind=charge").unwrap())
            .iter()
            .map(|entry| dollars(&entry["amount"]))
            .sum();
        let usage = self.api.send("GET /v1/usage?by=name&format=csv", None, b"").unwrap().body;
        let account = laptop.1.run("account");
        assert_eq!((dollars(&account["credit"]), &account["held"]), (1_000_000_000 - charged, &json!("0")));
        assert!(charged == 0 || String::from_utf8(usage).unwrap().contains("\"files\","));
        let on_chain = &self.network.api(&format!("/v1/clusters/{}", text(&ended["cluster"])))["cluster"];
        assert!(text(&ended["receipt_url"]).ends_with(text(&on_chain["address"])));
    }

    pub fn is_reached_and_stopped(&self) {
        let laptop = Laptop::new(&new_key(&self.api, json!({"name": "laptop", "scope": "run"})));
        let run = format!(
            "run {} --detach --wait",
            job(laptop.0.path(), "name: box\ngrace: 0s\ncommand: [sleep, '3600']")
        );
        assert_eq!(laptop.1.run(&run)["state"], "running");
        laptop.1.fails(&run, "AlreadyRunning");
        assert_eq!(laptop.says("cluster cp box job.yaml :/tmp/sent").0, 0);
        assert_eq!(laptop.says("ssh box -- grep -c sleep /tmp/sent"), (0, "1\n".into()));
        assert_eq!(laptop.says("ssh --config").0, 0);
        let stock = Command::new("ssh")
            .arg("-F")
            .arg(laptop.1.home.join(".ssh/config"))
            .args(["box", "echo $((6 * 7))"])
            .output();
        assert_eq!(stock.unwrap().stdout, b"42\n");
        assert_eq!(until(&self.api, &laptop.1.run("cluster stop box"), "stopped")["state"], "stopped");
        laptop.1.fails("ssh box", "NotRunning");
    }

    /// A job's first hour holds $0.10302.
    pub fn keeps_a_sweep_within_its_width_and_budget(&self) {
        let sweep = |api: &Api, width: u32, budget: &str| {
            let each =
                json!({"job": busybox("cut -d' ' -f1 /proc/uptime; sleep 1; cut -d' ' -f1 /proc/uptime")});
            let id = api
                .call(
                    "POST /v1/sweeps",
                    json!({"each": each, "items": [{}, {}], "width": width, "budget": budget}),
                )
                .unwrap()["id"]
                .clone();
            eventually("the sweep has ended", || {
                api.get(&format!("/v1/sweeps/{}?wait=10", text(&id))).unwrap()["has_ended"] == true
            });
            items(api.get(&format!("/v1/jobs?sweep={}", text(&id))).unwrap())
        };
        let limited = new_key(&self.api, json!({"name": "small", "scope": "run", "spending_limit": "0.1"}));
        for (jobs, name) in
            [(sweep(&self.api, 2, "0.1"), "OverBudget"), (sweep(&limited, 2, "5"), "KeyLimitReached")]
        {
            assert!(jobs.iter().all(|job| job["error"]["name"] == name && job["cost"] == "0"), "{jobs:?}");
        }
        for jobs in [sweep(&self.api, 1, "5"), sweep(&self.api, 2, "0.15")] {
            let times = |job: &Value| {
                let lines =
                    self.api.get(&format!("/v1/jobs/{}/logs", text(&job["id"]))).unwrap()["lines"].clone();
                Vec::from_iter(
                    lines
                        .as_array()
                        .unwrap()
                        .iter()
                        .filter_map(|line| text(&line["text"]).trim().parse::<f64>().ok()),
                )
            };
            let (one, other) = (times(&jobs[0]), times(&jobs[1]));
            assert!(one[1] < other[0] || other[1] < one[0], "they ran at once: {one:?}, {other:?}");
        }
    }

    pub fn holds_a_job_to_the_price_that_was_shown(&self) {
        let job =
            self.api.call("POST /v1/jobs", json!({"job": busybox("true"), "most_hourly": "0.09"})).unwrap();
        let path = format!("/v1/jobs/{}", text(&job["id"]));
        let note =
            eventually("it has looked", || self.api.get(&path).unwrap()["note"].as_str().map(String::from));
        assert!(note.contains("within the agreed $0.09"), "{note}");
        assert_eq!(self.api.call(&format!("POST {path}/stop"), json!({})).unwrap()["state"], "stopped");
    }

    /// An hour costs $0.102, so the credit buys two.
    pub fn extends_a_job_until_its_credit_runs_out(&self) {
        let (team, listener) = (self.team("short@example.test", "0.25"), Listener::start());
        let webhook = team.call("POST /v1/webhooks", json!({"url": listener.url})).unwrap();
        team.call("PATCH /v1/account", json!({"low_credit": "0.2"})).unwrap();
        let mut keys = busybox("trap 'echo saved > /data/last; exit' TERM; sleep 99999 & wait");
        (keys["hours"], keys["name"], keys["volume"]) = (json!(24), json!("long"), json!("/data"));
        let job = until(&team, &team.call("POST /v1/jobs", json!({"job": keys})).unwrap(), "running");
        let events = |kind: &str| listener.events(kind, text(&webhook["secret"]));
        let warned = eventually("it is warned", || events("job.ending").pop());
        assert_eq!((&warned["job"], &warned["reason"]["name"]), (&job["id"], &json!("OutOfCredit")));

        self.network.advance("130m");
        let ended = eventually("it has ended", || events("job.ended").pop());
        assert_eq!(ended["error"]["name"], "OutOfCredit", "{ended}");
        eventually("it is settled", || team.get("/v1/account").unwrap()["held"] == "0");
        let cost = dollars(&team.get("/v1/jobs/long").unwrap()["cost"]);
        assert!((200_000..=204_002).contains(&cost), "{cost}");
        assert_eq!(dollars(&team.get("/v1/account").unwrap()["credit"]), 250_000 - cost);
        assert_eq!(items(team.get("/v1/volumes").unwrap())[0]["bytes"], "saved\n".len());
        assert_eq!((events("credit.low").len(), events("job.ending").len()), (1, 1));
    }
}
