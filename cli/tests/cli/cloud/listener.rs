//! A server that receives webhooks, and refuses the first, so that a retry is tried too.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use serde_json::Value;
use tokio::runtime::Runtime;

pub struct Listener {
    pub url: String,
    received: Arc<Mutex<Vec<(HeaderMap, String)>>>,
    _runtime: Runtime,
}

impl Listener {
    pub fn start() -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (socket, received) = (
            runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap(),
            Arc::<Mutex<Vec<_>>>::default(),
        );
        let (url, kept) = (format!("http://{}/hook", socket.local_addr().unwrap()), received.clone());
        let receive = async move |headers: HeaderMap, body: String| {
            let mut kept = kept.lock().unwrap();
            kept.push((headers, body));
            if kept.len() == 1 { StatusCode::BAD_GATEWAY } else { StatusCode::OK }
        };
        runtime.spawn(
            axum::serve(socket, axum::Router::new().route("/hook", axum::routing::post(receive)))
                .into_future(),
        );
        Self { url, received, _runtime: runtime }
    }

    /// The data of each accepted event of that type, once. All must be signed with `secret`.
    pub fn events(&self, kind: &str, secret: &str) -> Vec<Value> {
        let key =
            hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(&secret["whsec_".len()..]).unwrap());
        let mut events = BTreeMap::new();
        for (headers, body) in self.received.lock().unwrap().iter().skip(1) {
            let [id, time, signature] = ["webhook-id", "webhook-timestamp", "webhook-signature"]
                .map(|name| headers[name].to_str().unwrap());
            assert_eq!(
                signature,
                format!(
                    "v1,{}",
                    BASE64_STANDARD.encode(hmac::sign(&key, format!("{id}.{time}.{body}").as_bytes()))
                )
            );
            events.insert(id.to_owned(), serde_json::from_str::<Value>(body).unwrap());
        }
        events
            .into_values()
            .filter(|event| event["type"] == kind)
            .map(|event| event["data"].clone())
            .collect()
    }
}
