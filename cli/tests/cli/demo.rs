use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::Path;
use std::process::Stdio;

use ionet_client::api::Api;
use ionet_testkit::engine::ScratchEngine;
use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{Process, User, machine, read_json, text, units};

pub fn assert_told_whole(story: &Value) {
    assert_eq!(
        [&story["genesis"]["supply"], &story["genesis"]["emission_vault"]],
        ["800000000", "300000000"]
    );
    let devices = story["epoch"]["devices"].as_array().unwrap();
    assert_eq!(
        devices.iter().map(|line| text(&line["verdict"])).collect::<Vec<_>>(),
        ["proven", "proven", "failed"]
    );
    // The idle cap: $0.12 x a weight of 0.005, at $0.50 an IO.
    assert_eq!(
        devices.iter().map(|line| text(&line["amount"])).collect::<Vec<_>>(),
        ["0.0012", "0.0012", "0"]
    );
    assert_eq!(story["epoch"]["audit"]["transcripts_rechecked"], 3);

    let rental = &story["rental"];
    assert_eq!([&rental["deposit"], &rental["end_reason"]], ["0.612", "stopped"]);
    assert_eq!(
        units(&rental["paid"]) + units(&rental["fees"]) + units(&rental["refund"]),
        units(&rental["deposit"])
    );
    let payments =
        rental["receipt"].as_array().unwrap().iter().filter(|line| line["what"] == "paid to the supplier");
    assert_eq!(payments.count(), 3, "two whole hours, and the rest at the stop");

    assert_eq!([&story["hourly_pay"]["idle"], &story["hourly_pay"]["rented"]], ["0.0006", "0.2"]);

    assert_eq!(story["supply"]["burned"], story["burn"]["burned"]);
    assert_eq!(
        units(&story["supply"]["total"]) + units(&story["supply"]["burned"]),
        units(&story["genesis"]["supply"])
    );
    assert_eq!(story["supply"]["reconciliation"]["ok"], true);
}

#[test]
fn two_demos_run_at_once_with_and_without_a_container_engine_and_leave_nothing() {
    if ionet_testkit::engine::is_missing() {
        return;
    }
    let (_machine, home) = (machine(), TempDir::new().unwrap());
    let user = User::new(home.path());
    let engine = ScratchEngine::start().unwrap();
    let tell = |socket: &Path| {
        let story = user.run(&format!("demo --engine {}", socket.display()));
        assert_told_whole(&story);
        story["rental"]["job"].clone()
    };
    std::thread::scope(|scope| {
        scope.spawn(|| assert_eq!(tell(engine.socket())["output"], "104729"));
        scope.spawn(|| assert_eq!(tell(&home.path().join("no-engine.sock")), Value::Null));
    });
    assert_eq!(engine.client(["ps", "--all", "--quiet"]).unwrap().trim(), "");
    assert_eq!(std::fs::read_dir(home.path()).unwrap().count(), 0);
}

#[test]
fn ctrl_c_in_the_middle_leaves_nothing() {
    let (_machine, home) = (machine(), TempDir::new().unwrap());
    let mut demo = Process(User::new(home.path()).command("demo").stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(demo.0.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().starts_with("3. ")));
    assert_eq!(demo.interrupt().code(), Some(130));
    assert_eq!(std::fs::read_dir(home.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn it_keeps_running_for_other_commands_until_ctrl_c() {
    let home = TempDir::new().unwrap();
    let user = User::new(home.path());
    let (mut demo, story) = {
        let _machine = machine();
        // Someone's key to a real cloud must not take the demo's rental there.
        let mut demo =
            Process::spawn(user.command("demo --keep-running").env("IONET_API_KEY", "ionet_key_real"));
        let story = demo.wait_for_file(&home.path().join("demo.json"));
        (demo, story)
    };
    assert_told_whole(&story);
    let network = read_json(&home.path().join("network.json"));
    assert!(["io_mint", "usdc_mint", "rpc_url", "api_url"].iter().all(|field| network[field].is_string()));
    assert_eq!(network["programs"]["market"], ionet_client::market::ID.to_string());

    let api = Api::new(text(&network["api_url"]));
    assert_eq!(api.supply().await.unwrap().staked, 2_400 * ionet_client::economics::ONE_IO);
    assert!(api.reconciliation().await.unwrap().ok);
    let renter = User { key: text(&story["keypairs"]["renter"]).into(), ..user.clone() };
    // The cluster has been closed by now, so this comes from the chain's history.
    let cluster = renter.run(&format!("cluster show {}", text(&story["rental"]["cluster"])));
    assert_eq!(cluster["refund"], story["rental"]["refund"]);
    user.fails("localnet", "HomeInUse");

    assert!(demo.interrupt().success());
    for url in [&network["rpc_url"], &network["api_url"]] {
        assert!(TcpStream::connect(text(url).trim_start_matches("http://")).is_err());
    }
    assert!(!home.path().join("network.json").exists());
}
