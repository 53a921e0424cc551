//! `device import`.

use std::fmt::Write;

use ionet_testkit::eventually;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Network, Process, User, text};

const EXAMPLE: &str = include_str!("../../../examples/fleet.csv");
const HEADER: &str = "name,class,processors,country,city,price";
const KEY: &str = "SysvarC1ock11111111111111111111111111111111";

/// Saves the file, and returns the command that imports it.
fn import(user: &User, content: impl AsRef<[u8]>) -> String {
    let path = user.home.join("fleet.csv");
    std::fs::write(&path, content).unwrap();
    format!("device import {}", path.display())
}

fn without_lines(mut preview: Value) -> Value {
    preview["hosts"].as_array_mut().unwrap().iter_mut().for_each(|host| host["line"] = Value::Null);
    preview
}

#[test]
fn a_dry_run_needs_no_network_or_key_and_reads_files_as_they_are_saved() {
    let home = TempDir::new().unwrap();
    let user = User::new(home.path());
    let preview = |content: &[u8]| user.run(&format!("{} --dry-run", import(&user, content)));
    let clean = preview(EXAMPLE.as_bytes());
    // 200 IO x (16 x 10 + 4 x 5 + 1), and 16 x 2.49 + 4 x 1.35 + 0.39.
    assert_eq!([&clean["stake"], &clean["hourly_rent"]], ["36200", "45.63"]);
    assert_eq!([&clean["hosts"][3]["city"], &clean["hosts"][3]["class"]], ["São Paulo", "rtx4090"]);
    assert_eq!(clean["hosts"][0]["host"], json!({"driver": "570.86.15", "ram_gb": 2_000, "disk_gb": 28_000}));
    assert_eq!(clean["hosts"][3]["host"], json!({"driver": null, "ram_gb": 64, "disk_gb": null}));

    let german = format!(
        "\u{feff}sep=;\r\nFlotte;;\r\n\r\n{};;;;;\r\n",
        EXAMPLE.replace(',', ";").replace('.', ",").replace('\n', "\r\n")
    );
    let typed = EXAMPLE.replace("name,class", "Name,CLASS").replace("stakers_share", "Stakers' share");
    let typed = typed
        .replace("rtx4090", "RTX 4090")
        .replace(",8,IN,Pune,2.49", ",8.0,in,\"Pune\",$2.49")
        .replace(',', ", ");
    let tabs = format!("\u{feff}{}", EXAMPLE.replace(',', "\t").replace('\n', "\r"));
    let utf16: Vec<u8> = tabs.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [german.as_bytes(), typed.as_bytes(), &utf16] {
        assert_eq!(without_lines(preview(saved)), without_lines(clean.clone()));
    }
    assert_eq!(preview(german.as_bytes())["hosts"][0]["line"], 5);
    assert_eq!(
        preview(format!("{HEADER},rack\na,t4,1,NA,,9,R1").as_bytes())["ignored_columns"],
        json!(["rack"])
    );
}

#[test]
fn each_fault_is_given_with_its_line() {
    let home = TempDir::new().unwrap();
    let user = User::new(home.path());
    let refusal =
        |content: String| user.fails(&format!("{} --dry-run", import(&user, content)), "InvalidFleet");
    let rows = [
        ("a,h100,8,IN,Pune,2", ""),
        ("", ""),
        ("A,h100,8,IN,Pune,2", "line 4: the name `A` is also on line 2"),
        ("b,h1000,8,IN,Pune,2", "line 5: class: `h1000` is not a hardware class; did you mean `h100`?"),
        ("c,h100,17,IN,Pune,2", "line 6: processors: `17`"),
        ("d,h100,8,XX,Pune,2", "line 7: country: `XX`"),
        ("e,h100,8,IN,Pune,\"1,234\"", "line 8: price: `1,234` is ambiguous"),
        ("f,h100,8,IN,Pune,", "line 9: price is empty"),
        ("g\u{1b}[2J,h100,8,IN,Pune,2", "line 10: name: `g?[2J`"),
    ];
    let message = refusal(format!("{HEADER}\n{}", rows.map(|(row, _)| row).join("\n")));
    assert!(rows.iter().all(|(_, fault)| message.contains(fault)), "{message}");

    for (content, fault) in [
        (format!("{HEADER}\na,h100,8,IN,Pune,2,49"), "line 2: it has more cells than the header"),
        (format!("{HEADER},stakers_shre\n"), "did you mean `stakers_share`?"),
        (format!("{HEADER},driver\na,t4,1,US,,1,550.9"), "line 2: driver: `550.9` is ambiguous"),
        (format!("{HEADER},ram\na,t4,1,US,,1,\"2,048\""), "line 2: ram: `2,048` is ambiguous"),
        (
            format!("{HEADER},worker\na,t4,1,US,,1,{KEY}\nb,t4,1,US,,1,{KEY}"),
            "line 3: its worker key is also on line 2",
        ),
        (format!("{HEADER},Price\n"), "two columns are `price`"),
        ("name,class\na,h100".into(), "the header lacks `processors`"),
        ("a,h100,8,IN,Pune,2".into(), "it has no header"),
        (HEADER.into(), "no hosts"),
    ] {
        let message = refusal(content);
        assert!(message.contains(fault), "{message}");
    }
}

#[test]
fn a_point_that_could_separate_thousands_is_refused_in_every_column() {
    let home = TempDir::new().unwrap();
    let user = User::new(home.path());
    let header = format!("{HEADER},ram,disk,stakers_share");
    for (row, fault) in [
        ("a;t4;1;US;;1;1.024;;", "ram: `1.024`"),
        ("a;t4;1;US;;1;;2.000 GB;", "disk: `2.000 GB`"),
        ("a;t4;1.000;US;;1;;;", "processors: `1.000`"),
        ("a;t4;1;US;;$1.250;;;", "price: `$1.250`"),
        ("a;t4;1;US;;1;;;1.000", "stakers_share: `1.000`"),
        ("a,t4,1,US,,1.250,1.024,,", "ram: `1.024`"),
    ] {
        let header = if row.contains(';') { header.replace(',', ";") } else { header.clone() };
        let message =
            user.fails(&format!("{} --dry-run", import(&user, format!("{header}\n{row}"))), "InvalidFleet");
        assert!(message.contains(&format!("{fault} is ambiguous")), "{message}");
    }
}

#[test]
fn a_name_or_city_that_reverses_text_is_refused() {
    let home = TempDir::new().unwrap();
    let user = User::new(home.path());
    let command = import(&user, format!("{HEADER}\na\u{202e}b,t4,1,US,,1\nc,t4,1,US,Re\u{2066}no,1"));
    let message = user.fails(&format!("{command} --dry-run"), "InvalidFleet");
    assert!(
        message.contains("line 2: name: `a?b`") && message.contains("line 3: city: `Re?no`"),
        "{message}"
    );
}

#[test]
fn an_import_that_is_killed_resumes_and_stakes_each_host_once() {
    const HOSTS: usize = 70;
    let network = Network::start(0);
    let owner = network.user("owner");
    let mut fleet = format!("{HEADER}\n");
    (0..HOSTS).for_each(|number| writeln!(fleet, "host-{number},h100,8,IN,Pune,2.49").unwrap());
    let command = import(&owner, &fleet);
    owner.fails(&command, "InsufficientFunds");
    owner.run("localnet fund --io 2000000");
    let before = owner.balance("IO");
    let devices = || owner.run("device list").as_array().unwrap().clone();

    let killed = Process::spawn(owner.command(&command).arg("--yes"));
    eventually("a host is registered", || !devices().is_empty());
    drop(killed);
    // What the killed run left in flight can land first, and stop one more run.
    eventually("the import is through", || owner.succeeds(&command));
    let report = owner.run(&command);
    assert_eq!([&report["registered"], &report["changed"], &report["unchanged"]], [0, 0, HOSTS]);
    assert_eq!((devices().len(), before - owner.balance("IO")), (HOSTS, HOSTS as u64 * 16_000 * 100_000_000));
    for host in report["hosts"].as_array().unwrap() {
        let worker = User { key: text(&host["worker_keypair"]).into(), ..owner.clone() };
        assert_eq!(worker.run("wallet show")["address"], host["worker"]);
    }

    owner.run("device drain host-1");
    let edited = fleet.replace("host-1,h100,8,IN,Pune,2.49", "HOST-1,h100,8,IN,Pune,1.99");
    assert_eq!(owner.run(&import(&owner, edited))["changed"], 1);
    let drained = devices().into_iter().find(|device| device["name"] == "host-1").unwrap();
    assert_eq!([&drained["price"], &drained["state"]], ["1.99", "unlisted"]);

    let regraded = fleet.replace("host-2,h100,8", "host-2,h100,4") + "new,t4,1,US,,0.3\n";
    assert!(
        owner
            .fails(&import(&owner, regraded), "InvalidFleet")
            .contains("line 4: `host-2` is registered with another")
    );
    let borrowed = format!("{HEADER},worker\nnew,t4,1,US,,0.3,{}", text(&drained["worker"]));
    let message = owner.fails(&import(&owner, borrowed), "InvalidFleet");
    assert!(message.contains("line 2: `new` has the worker key of your device `host-1`"), "{message}");
    assert_eq!(devices().len(), HOSTS);
}
