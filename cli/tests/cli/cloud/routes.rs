//! Every route, with no key, with too small a scope, and with another account's key.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Local, busybox, new_key, upload};
use crate::harness::text;

const PUBLIC: [&str; 6] = [
    "GET /healthz",
    "GET /openapi.json",
    "GET /v1/info",
    "POST /v1/signin",
    "POST /v1/signup",
    "POST /v1/stripe/events",
];
/// Signing out comes last, since it ends the key that asks.
const READ: [&str; 17] = [
    "GET /v1/account",
    "GET /v1/jobs",
    "GET /v1/jobs/{job}",
    "GET /v1/jobs/{job}/logs",
    "GET /v1/jobs/{job}/outputs",
    "GET /v1/jobs/{job}/outputs/archive",
    "GET /v1/jobs/{job}/outputs/file",
    "GET /v1/ledger",
    "GET /v1/members",
    "GET /v1/payments",
    "GET /v1/secrets",
    "GET /v1/sweeps/{id}",
    "GET /v1/usage",
    "GET /v1/volumes",
    "GET /v1/volumes/{name}/archive",
    "PUT /v1/password",
    "POST /v1/signout",
];
const RUN: [&str; 13] = [
    "POST /v1/deposit-address",
    "POST /v1/jobs",
    "POST /v1/jobs/{job}/access",
    "POST /v1/jobs/{job}/extend",
    "GET /v1/jobs/{job}/ports",
    "POST /v1/jobs/{job}/save",
    "POST /v1/jobs/{job}/stop",
    "POST /v1/plans",
    "POST /v1/sweeps",
    "POST /v1/sweeps/{id}/stop",
    "POST /v1/uploads",
    "PUT /v1/volumes/{name}",
    "DELETE /v1/volumes/{name}",
];
/// The three on keys also take any member's sign-in.
const ADMIN: [&str; 16] = [
    "PATCH /v1/account",
    "GET /v1/invitations",
    "POST /v1/invitations",
    "DELETE /v1/invitations/{id}",
    "GET /v1/keys",
    "POST /v1/keys",
    "DELETE /v1/keys/{id}",
    "PUT /v1/members/{email}",
    "DELETE /v1/members/{email}",
    "POST /v1/payments",
    "POST /v1/payments/{id}/refund",
    "PUT /v1/secrets/{name}",
    "DELETE /v1/secrets/{name}",
    "GET /v1/webhooks",
    "POST /v1/webhooks",
    "DELETE /v1/webhooks/{id}",
];

/// A body that the route would accept, and that names the victim's things where it can.
fn body(route: &str, things: &Value) -> Value {
    let with_inputs =
        json!({"job": {"image": "x", "hours": 1, "inputs": ["a:/a"]}, "upload": things["uploads"]});
    match route.split_once(' ').unwrap() {
        ("GET" | "DELETE", _) => json!({}),
        (_, "/v1/jobs") => with_inputs,
        (_, "/v1/sweeps") => json!({"each": with_inputs, "items": [{}]}),
        (_, "/v1/plans") => json!({"job": {"image": "x", "hours": 1, "secrets": [things["secrets"]]}}),
        (_, "/v1/volumes/{name}") => json!({"upload": things["uploads"]}),
        (_, "/v1/jobs/{job}/access") => json!({"tunnel_key": "11111111111111111111111111111111"}),
        (_, "/v1/jobs/{job}/extend") => json!({"hours": 2}),
        (_, "/v1/keys") => json!({"name": "mine", "scope": "read"}),
        (_, "/v1/members/{email}" | "/v1/invitations") => json!({"role": "viewer"}),
        (_, "/v1/payments" | "/v1/payments/{id}/refund") => json!({"amount": "5"}),
        (_, "/v1/secrets/{name}") => json!({"value": "theirs"}),
        (_, "/v1/webhooks") => json!({"url": "http://127.0.0.1:9/"}),
        (_, "/v1/password") => json!({"password": "not the one", "new_password": "another password"}),
        _ => json!({}),
    }
}

impl Local {
    pub fn guards_every_route(&self) {
        let document = self.api.get("/openapi.json").unwrap();
        let paths = document["paths"].as_object().unwrap().iter();
        let served: BTreeSet<String> = paths
            .flat_map(|(path, all)| {
                all.as_object().unwrap().keys().map(move |method| format!("{} {path}", method.to_uppercase()))
            })
            .collect();
        assert_eq!(
            served,
            [&PUBLIC[..], &READ, &RUN, &ADMIN].concat().into_iter().map(String::from).collect()
        );

        let (victim, stranger) =
            (self.team("victim@example.test", "7"), self.team("stranger@example.test", "9"));
        let made = |request: &str, body: Value| victim.call(request, body).unwrap()["id"].clone();
        let things = json!({
            "jobs": made("POST /v1/jobs", json!({"job": busybox("true")})),
            "sweeps": made("POST /v1/sweeps", json!({"each": {"job": busybox("true")}, "items": [{}]})),
            "invitations": made("POST /v1/invitations", json!({"role": "admin"})),
            "keys": made("POST /v1/keys", json!({"name": "ci", "scope": "run"})),
            "payments": made("POST /v1/payments", json!({"amount": "5"})),
            "webhooks": made("POST /v1/webhooks", json!({"url": "http://127.0.0.1:9/"})),
            "uploads": upload(&victim),
            "members": "victim@example.test",
            "secrets": "VICTIMS_TOKEN",
            "volumes": "victims-data",
        });
        made("PUT /v1/secrets/VICTIMS_TOKEN", json!({"value": "hunter2hunter2"}));
        made("PUT /v1/volumes/victims-data", json!({"upload": things["uploads"]}));
        let lists = || {
            let lists =
                READ.iter().chain(&ADMIN).filter(|route| route.starts_with("GET") && !route.contains('{'));
            let mut replies = Vec::from_iter(lists.map(|route| victim.call(route, Value::Null).unwrap()));
            // A queued job's note changes by itself.
            for item in replies.iter_mut().filter_map(|reply| reply["items"].as_array_mut()).flatten() {
                item["note"] = Value::Null;
            }
            replies
        };
        let [reader, runner] =
            ["read", "run"].map(|scope| new_key(&victim, json!({"name": scope, "scope": scope})));
        let before = lists();
        assert!(!json!(before).to_string().contains("hunter2"));
        let by_scope = [(&ADMIN[..], vec![&reader, &runner]), (&RUN, vec![&reader]), (&READ, vec![])];
        for (route, too_small) in
            by_scope.iter().flat_map(|(routes, keys)| routes.iter().map(move |route| (route, keys)))
        {
            let (kind, body) = (route.split('/').nth(2).unwrap(), body(route, &things).to_string());
            let parts =
                route.split('/').map(|part| if part.starts_with('{') { text(&things[kind]) } else { part });
            let request =
                Vec::from_iter(parts).join("/") + if route.ends_with("file") { "?path=a" } else { "" };
            let status =
                |api: &ionet_testkit::cloud::Api| api.send(&request, None, body.as_bytes()).unwrap().status;
            assert_eq!(
                [status(&victim.with_key("")), status(&victim.with_key("ionet_key_guess"))],
                [401; 2],
                "{route}"
            );
            too_small.iter().for_each(|key| assert_eq!(status(key), 403, "{route}"));

            let reply = stranger.send(&request, None, body.as_bytes()).unwrap();
            let (said, names_a_thing) =
                (String::from_utf8_lossy(&reply.body), route.contains('{') || body.contains("upload"));
            match *route {
                "POST /v1/plans" => assert!(said.contains("no such secret"), "{said}"),
                // It makes the stranger's own secret of that name.
                "PUT /v1/secrets/{name}" | "DELETE /v1/secrets/{name}" => {
                    assert_eq!(reply.status, 200, "{route}")
                }
                _ if names_a_thing => assert_eq!(reply.status, 404, "{route}: {said}"),
                _ => assert!(
                    things.as_object().unwrap().values().all(|thing| !said.contains(text(thing))),
                    "{route}: {said}"
                ),
            }
        }
        assert_eq!(lists(), before);
    }
}
