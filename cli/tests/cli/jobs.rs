//! An ML engineer's day, with real containers and a real S3 server.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Stdio;

use ionet_testkit::eventually;
use ionet_testkit::s3::ScratchS3;
use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{Network, Process, User, text, units};
use crate::host::{Host, example, job};
use crate::renting::ended;

struct Day<'a> {
    network: &'a Network,
    host: &'a Host,
    renter: User,
    laptop: &'a Path,
}

#[test]
fn an_engineer_runs_jobs_on_a_host_behind_nat() {
    if ionet_testkit::engine::is_missing() || ionet_testkit::s3::is_missing() {
        return;
    }
    let (network, laptop) = (Network::start(0), TempDir::new().unwrap());
    let host = Host::start(&network);
    let day = Day { network: &network, host: &host, renter: network.user("renter"), laptop: laptop.path() };
    day.sees_a_priced_plan();
    day.runs_the_batch_examples();
    day.gets_a_failed_jobs_exit_code();
    day.works_inside_a_server();
    day.leaves_a_job_to_store_its_outputs();
    day.pays_nothing_for_a_job_that_cannot_start();
    network.reconciled();
}

impl Day<'_> {
    /// An ended lease is off the market until the indexer has seen that.
    fn await_offer(&self) {
        self.host.await_wipe();
        eventually("the host is on offer", || self.renter.run("offers")[0]["device"] == *self.host.device);
    }

    fn assert_host_is_blameless(&self) {
        self.network.advance("0s");
        self.await_offer();
        let reliability = &self.renter.run("offers")[0]["reliability"];
        assert_eq!([&reliability["declined"], &reliability["unready"]], [0, 0]);
    }

    fn detach(&self, arguments: &str) -> String {
        self.await_offer();
        text(&self.renter.run(&format!("run {arguments} --detach"))["cluster"]).into()
    }

    /// Its exit status, stdout and stderr.
    fn terminal(&self, user: &User, arguments: &str, rest: &[&str], input: &[u8]) -> (i32, String, String) {
        let mut command = user.command(arguments);
        command.args(rest).env("SIGNATURE", "sesame").current_dir(self.laptop);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        (output.status.code().unwrap(), stdout, stderr)
    }

    fn sees_a_priced_plan(&self) {
        let plan =
            self.renter.run(&format!("run {} --dry-run", job(self.laptop, "hours: 10\nbudget: 1.836")));
        assert_eq!([&plan["device"], &plan["cost"], &plan["fees"]], [&self.host.device, "1.8", "0.036"]);
        let refused = |rest, name| self.renter.fails(&format!("run {}", job(self.laptop, rest)), name);
        assert!(refused("hours: 10\nbudget: 1.835", "OverBudget").contains("$1.836"));
        refused("max_price: 0.17", "AboveCeiling");
        refused("machine: gpu=h100", "NotEnoughOffers");
        assert!(refused("machine: cuntry=IN", "InvalidJob").contains("cuntry"));
        assert!(refused("comand: ls", "InvalidJob").contains("command"));
        assert_eq!(self.renter.run("cluster list"), serde_json::json!([]));
    }

    fn runs_the_batch_examples(&self) {
        let (status, stdout, _) =
            self.terminal(&self.renter, &format!("run {}", example("hello", self.laptop)), &[], b"y\n");
        assert!(status == 0 && stdout.starts_with("hello from a machine with "), "{stdout}");

        self.await_offer();
        let (before, run) =
            (self.renter.balance("USDC"), format!("run {} --yes --json", example("wordcount", self.laptop)));
        let (status, stdout, stderr) = self.terminal(&self.renter, &run, &[], b"");
        assert!(status == 0 && stderr.contains("7 the\n") && !stderr.contains("sesame"), "{stderr}");
        let result: Value = serde_json::from_str(&stdout).unwrap();
        let results = self.laptop.join(text(&result["outputs_folder"])).join("results");
        let top = fs::read_to_string(results.join("top.txt")).unwrap();
        assert_eq!(top.split_whitespace().collect::<Vec<_>>(), ["7", "the", "2", "and", "2", "when"]);
        let signed = hex::encode(ionet_client::sha256(format!("{top}sesame\n").as_bytes()));
        assert!(fs::read_to_string(results.join("signed.txt")).unwrap().starts_with(&signed));

        // Nobody stopped it.
        let shown = ended(&self.renter, text(&result["cluster"]), "finished");
        assert_eq!(before - self.renter.balance("USDC"), units(&shown["paid"]) + units(&shown["fees"]));
        assert!(units(&shown["refund"]) > units(&"0.17".into()), "{shown}");
        self.host.await_wipe();
        assert!(!self.host.record().to_string().contains("sesame"));
    }

    fn gets_a_failed_jobs_exit_code(&self) {
        self.await_offer();
        let command =
            "dd if=/dev/zero of=/dev/shm/batch bs=1M count=1024 && echo out && echo err >&2 && exit 3";
        let file = job(self.laptop, &format!("shared_memory: 1GiB\noutputs: [/missing]\ncommand: {command}"));
        let (status, stdout, stderr) = self.terminal(&self.renter, &format!("run {file} --yes"), &[], b"");
        assert!(status == 3 && stdout == "out\n" && stderr.contains("\nerr\n"), "{stdout}{stderr}");
        assert!(
            stderr.contains("the job left no /missing") && stderr.contains("has ended: finished"),
            "{stderr}"
        );
    }

    fn works_inside_a_server(&self) {
        let (renter, delegate) = (&self.renter, self.network.user("delegate"));
        let cluster = self.detach(&format!(
            "{} --no-store --delegate {}",
            example("serve", self.laptop),
            delegate.address
        ));
        let exec = |user, script, input| {
            self.terminal(user, &format!("cluster exec {cluster} -- sh -c"), &[script], input)
        };
        eventually("it has logged", || {
            renter.run(&format!("cluster logs {cluster}"))[0]["text"] == "serving\n"
        });
        assert_eq!(
            exec(renter, "tr a-z A-Z; echo no >&2; exit 7", b"shout"),
            (7, "SHOUT".into(), "no\n".into())
        );

        self.network.user("stranger").fails(&format!("cluster logs {cluster}"), "NotRenterOrDelegate");
        self.host.supplier.fails(&format!("cluster logs {cluster}"), "NotRenterOrDelegate");
        let started = exec(&delegate, "cat index.html", b"").1;
        renter.run(&format!("cluster delegate {cluster}"));
        eventually("the delegate is shut out", || !delegate.succeeds(&format!("cluster logs {cluster}")));

        let (weights, bytes) =
            (self.laptop.join("weights"), (0..2_000_000u32).map(|at| (at % 251) as u8).collect::<Vec<_>>());
        fs::create_dir(&weights).unwrap();
        fs::write(weights.join("model.bin"), &bytes).unwrap();
        assert_eq!(
            renter.run(&format!("cluster cp {cluster} {} :/www", weights.display()))["to"],
            ":/www/weights"
        );
        renter
            .run(&format!("cluster cp {cluster} :/www/weights/model.bin {}/copy.bin", self.laptop.display()));
        assert!(fs::read(self.laptop.join("copy.bin")).unwrap() == bytes);
        renter.fails(&format!("cluster cp {cluster} :/nowhere {}", self.laptop.display()), "NoSuchPath");

        let mut forward = Process(
            renter
                .command(&format!("cluster forward {cluster} 0:8080"))
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        );
        let line = BufReader::new(forward.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (mut socket, mut reply) =
            (TcpStream::connect(line.split(' ').next().unwrap()).unwrap(), Vec::new());
        socket.write_all(b"GET /weights/model.bin HTTP/1.0\r\n\r\n").unwrap();
        socket.read_to_end(&mut reply).unwrap();
        assert!(reply.ends_with(&bytes));

        let container = self.host.containers();
        renter.run(&format!("cluster extend {cluster} --hours 1"));
        self.network.advance("90m");
        let status = renter.run(&format!("cluster status {cluster}"));
        assert!(
            status["job"]["stage"] == "running"
                && (1..=1_800).contains(&status["seconds_left"].as_u64().unwrap()),
            "{status}"
        );
        assert!(units(&status["paid"]) > units(&"0.26".into()), "{status}");
        assert_eq!(self.host.containers(), container, "an extension is no restart");

        // The job stops at the funded end, and its outputs are there for a day.
        self.network.advance("40m");
        self.host.await_wipe();
        assert!(units(&ended(renter, &cluster, "expired")["paid"]) > units(&"0.35".into()));
        self.network.advance("23h --jump");
        let fetch = format!("cluster outputs {cluster} --out {}", self.laptop.display());
        assert_eq!(renter.run(&fetch)["job"]["reason"], "the rental ended");
        assert_eq!(fs::read_to_string(self.laptop.join(&cluster).join("index.html")).unwrap(), started);
        self.network.advance("2h --jump");
        eventually("the host has forgotten every job", || self.host.record().is_null());
        for command in [fetch, format!("cluster logs {cluster}"), format!("cluster attach {cluster}")] {
            let message = renter.fails(&command, "OutputsExpired");
            assert!(message.contains("the rental ended at 2") && message.contains("24 hours"), "{message}");
        }
        self.network.prove(&[&self.host.device]);
    }

    fn leaves_a_job_to_store_its_outputs(&self) {
        let s3 = ScratchS3::start().unwrap();
        let rest = "command: until [ -e /go ]; do sleep 0.1; done; mkdir /out; seq 3 >/out/loss.txt\noutputs: [/out]";
        let run = format!(
            "run {} --detach --yes --json",
            job(
                self.laptop,
                &format!("{rest}\n{}", crate::host::store("s3://outputs/runs", &s3.store().endpoint))
            )
        );
        let attempt = |secret_key: Option<&str>| {
            self.await_offer();
            let mut command = self.renter.command(&run);
            command.envs(s3.variables()).envs(secret_key.map(|key| ("AWS_SECRET_ACCESS_KEY", key)));
            serde_json::from_slice::<Value>(&command.output().unwrap().stdout).unwrap()
        };
        let refused = attempt(Some("mistyped"));
        assert!(
            text(&refused["error"]["message"]).contains("store for the outputs cannot be written"),
            "{refused}"
        );
        self.assert_host_is_blameless();

        let cluster = text(&attempt(None)["cluster"]).to_owned();
        // From here on, no process of the renter's is running.
        let container = self.host.containers().remove(0);
        self.host.engine.client(["exec", container.split(' ').next().unwrap(), "touch", "/go"]).unwrap();
        self.host.await_stage("ended");
        assert_eq!(s3.get(&format!("runs/{cluster}/out/loss.txt")), Some(b"1\n2\n3\n".to_vec()));
        self.await_offer();
        self.network.advance("0s");
        ended(&self.renter, &cluster, "finished");
    }

    fn pays_nothing_for_a_job_that_cannot_start(&self) {
        let before = self.renter.balance("USDC");
        let file = self.laptop.join("absent.yaml");
        fs::write(&file, "image: localhost/ionet/absent\nhours: 1").unwrap();
        self.await_offer();
        let message = self.renter.fails(&format!("run {}", file.display()), "Declined");
        assert!(message.contains("the image cannot be pulled") && message.contains("absent"), "{message}");
        self.await_offer();
        let message =
            self.renter.fails(&format!("run {}", job(self.laptop, "shared_memory: 64TiB")), "Declined");
        assert!(message.contains("does not fit"), "{message}");
        self.await_offer();
        let (status, _, stderr) = self.terminal(
            &self.renter,
            &format!("run {} --yes", job(self.laptop, "command: [/typo]")),
            &[],
            b"",
        );
        assert!(status == 127 && stderr.contains("have the program `/typo`"), "{stderr}");
        // At most the moment that it took to fail.
        assert!(before - self.renter.balance("USDC") < units(&"0.003".into()));
        self.assert_host_is_blameless();
    }
}
