//! IO Cloud, through its API, the CLI and Python.

mod accounts;
mod jobs;
mod listener;
mod paying;
mod python;
mod routes;
mod soak;

use ionet_cloud::wire::Dollars;
use ionet_testkit::cloud::Api;
use ionet_testkit::engine::{self, BUSYBOX, ScratchEngine};
use serde_json::{Value, json};

use crate::harness::{Network, User, read_json, text};

const PASSWORD: &str = "correct horse battery";

/// The cloud of a local network.
struct Local {
    /// With the key of its funded account.
    api: Api,
    network: Network,
}

#[test]
fn each_account_has_only_its_own_and_pays_exactly() {
    let cloud = Local::on(Network::start(0));
    cloud.guards_every_route();
    cloud.does_each_write_once();
    cloud.follows_a_members_role();
    cloud.refuses_what_would_reach_its_own_machine();
    cloud.takes_a_card_within_its_limit_and_refunds_it();
    cloud.credits_transfers();
    cloud.refuses_past_its_limits();
    assert_eq!(cloud.operator().run(&format!("cloud books {}", cloud.database()))["unbalanced"], json!([]));
}

#[test]
fn jobs_are_seen_through_with_no_wallet() {
    if engine::is_missing() {
        return;
    }
    let engine = ScratchEngine::start().unwrap();
    let cloud = Local::on(Network::with(&format!("--workers 2 --engine {}", engine.socket().display())));
    cloud.runs_a_job_with_files_a_secret_and_a_volume();
    cloud.is_reached_and_stopped();
    cloud.keeps_a_sweep_within_its_width_and_budget();
    cloud.holds_a_job_to_the_price_that_was_shown();
    cloud.serves_the_built_wheel();
    cloud.extends_a_job_until_its_credit_runs_out();
}

impl Local {
    fn on(network: Network) -> Self {
        let key = text(&read_json(&network.home().join("localnet/cloud.json"))["api_key"]).into();
        Self { api: Api { url: text(&network.file["cloud_url"]).into(), key }, network }
    }

    fn operator(&self) -> User {
        User { key: self.network.home().join("localnet/cloud/wallet.json"), ..User::new(self.network.home()) }
    }

    fn database(&self) -> String {
        format!("--database sqlite://{}", self.network.home().join("localnet/cloud/cloud.db").display())
    }

    /// A new team's admin, who has signed in.
    fn team(&self, email: &str, credit: &str) -> Api {
        let session =
            self.api.call("POST /v1/signup", json!({"email": email, "password": PASSWORD})).unwrap();
        let team = self.api.with_key(text(&session["token"]));
        self.grant(&team, credit, "start");
        team
    }

    fn grant(&self, team: &Api, credit: &str, reference: &str) {
        let account = team.get("/v1/account").unwrap();
        self.operator().run(&format!(
            "cloud grant {} {credit} --reference {reference} {}",
            text(&account["id"]),
            self.database()
        ));
    }
}

fn new_key(api: &Api, body: Value) -> Api {
    api.with_key(text(&api.call("POST /v1/keys", body).unwrap()["secret"]))
}

fn busybox(command: &str) -> Value {
    json!({"image": BUSYBOX, "hours": 1, "command": command})
}

/// In millionths.
fn dollars(value: &Value) -> i64 {
    Dollars::try_from(text(value).to_owned()).unwrap().0
}

fn items(page: Value) -> Vec<Value> {
    page["items"].as_array().unwrap().clone()
}

/// Requires a refusal of that name, and gives its message.
#[track_caller]
fn refused(api: &Api, request: &str, body: Value, name: &str) -> String {
    let reply = api.send(request, None, body.to_string().as_bytes()).unwrap().json();
    assert_eq!(reply["error"]["name"], name, "{request}: {reply}");
    text(&reply["error"]["message"]).into()
}

/// Presses the button of a simulated checkout page.
fn pay(payment: &Value) {
    let (url, session) = text(&payment["checkout_url"]).split_once("/pay/").unwrap();
    let paid = Api { url: url.into(), key: String::new() }.send(&format!("POST /pay/{session}"), None, b"");
    assert_eq!(paid.unwrap().status, 303);
}

/// Its input 0 is a folder with one file.
fn upload(api: &Api) -> Value {
    let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_mode(0o644);
    header.set_size(0);
    archive.append_data(&mut header, "0/folder/file", std::io::empty()).unwrap();
    api.send("POST /v1/uploads", None, &archive.into_inner().unwrap()).unwrap().json()["id"].clone()
}
