//! A cloud whose processes can be killed, with one account that keeps submitting and paying.

use std::net::TcpListener;

use ionet_localnet::SimulatedStripe;
use ionet_testkit::cloud::Api;
use ionet_testkit::eventually;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

use crate::cloud::listener::Listener;
use crate::harness::{Network, Process, User, text};

pub struct Rig {
    pub operator: User,
    pub database: String,
    pub stripe: SimulatedStripe,
    pub listener: Listener,
    pub webhook_secret: String,
    /// One for each process.
    pub apis: Vec<Api>,
    processes: Vec<Option<Process>>,
    options: String,
    variables: Vec<(&'static str, String)>,
    _runtime: Runtime,
}

impl Rig {
    pub fn start(
        network: &Network,
        name: &str,
        count: usize,
        database_url: &str,
        store: &str,
        variables: Vec<(&'static str, String)>,
    ) -> Self {
        let (operator, database, runtime) =
            (network.user(name), format!("--database {database_url}"), Runtime::new().unwrap());
        let added = operator.run(&format!("cloud add-account soak {database}"));
        // Below the ports that the kernel hands out, so that none is taken during a restart.
        let free = std::iter::repeat_with(|| rand::random_range(10_000..20_000u16))
            .filter(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok());
        let urls = Vec::from_iter(free.take(count).map(|port| format!("http://127.0.0.1:{port}")));
        let stripe =
            runtime.block_on(SimulatedStripe::start(urls.clone(), CancellationToken::new())).unwrap();
        let keys = [
            ("STRIPE_SECRET_KEY", stripe.keys.secret_key.clone()),
            ("STRIPE_WEBHOOK_SECRET", stripe.keys.webhook_secret.clone()),
        ];
        let mut rig = Self {
            options: format!(
                "--store {store} --stripe-url {} --patience 3s --allow-network 127.0.0.1/32 --new-card-limit 9999 --rate-limit 0",
                stripe.keys.url
            ),
            variables: [variables, keys.into()].concat(),
            apis: urls.into_iter().map(|url| Api { url, key: text(&added["api_key"]).into() }).collect(),
            processes: (0..count).map(|_| None).collect(),
            listener: Listener::start(),
            webhook_secret: String::new(),
            operator,
            database,
            stripe,
            _runtime: runtime,
        };
        (0..count).for_each(|number| rig.restart(number));
        rig.webhook_secret =
            text(&rig.insist("POST /v1/webhooks", "hook", json!({"url": rig.listener.url}))["secret"]).into();
        rig
    }

    /// With SIGKILL.
    pub fn restart(&mut self, number: usize) {
        self.processes[number] = None;
        let listen = self.apis[number].url.trim_start_matches("http://");
        let mut command =
            self.operator.command(&format!("cloud --listen {listen} {} {}", self.database, self.options));
        self.processes[number] =
            Some(Process::spawn(command.envs(self.variables.clone()).env("RUST_LOG", "ionet_cloud=warn")));
    }

    pub fn insist(&self, request: &str, key: &str, body: Value) -> Value {
        insist(&self.apis, request, key, body)
    }
}

/// Sends a request to any process, again and again with one idempotency key, until one gives its answer.
pub fn insist(apis: &[Api], request: &str, key: &str, body: Value) -> Value {
    let body = if body.is_null() { String::new() } else { body.to_string() };
    eventually(request, || {
        let reply = apis[rand::random_range(..apis.len())].send(request, Some(key), body.as_bytes()).ok()?;
        assert_ne!(reply.status, 500, "{request}");
        Some(reply.json()).filter(|json| !json.is_null() && reply.status != 503)
    })
}
