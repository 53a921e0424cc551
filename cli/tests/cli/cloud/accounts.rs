use ionet_testkit::engine::BUSYBOX;
use serde_json::{Value, json};

use super::{Local, PASSWORD, busybox, items, new_key, refused};
use crate::harness::text;

impl Local {
    pub fn does_each_write_once(&self) {
        let (team, body) =
            (self.team("twice@example.test", "1"), json!({"job": busybox("true")}).to_string());
        let submit =
            || team.send("POST /v1/jobs", Some("first"), body.as_bytes()).unwrap().json()["id"].clone();
        let ids = std::thread::scope(|scope| {
            [(); 8].map(|()| scope.spawn(submit)).map(|thread| thread.join().unwrap())
        });
        let jobs = items(team.get("/v1/jobs").unwrap());
        assert!(jobs.len() == 1 && ids.iter().all(|id| *id == jobs[0]["id"]), "{ids:?}");
        let other = json!({"job": busybox("false")}).to_string();
        assert_eq!(team.send("POST /v1/jobs", Some("first"), other.as_bytes()).unwrap().status, 422);

        self.grant(&team, "1", "start");
        assert_eq!(team.get("/v1/account").unwrap()["credit"], "1");
        let stopped = team.call(&format!("POST /v1/jobs/{}/stop", text(&ids[0])), Value::Null).unwrap();
        assert_eq!((&stopped["state"], &stopped["cost"]), (&json!("stopped"), &json!("0")));
    }

    pub fn follows_a_members_role(&self) {
        let admin = self.team("Admin@Example.test ", "1");
        let invitation = admin.call("POST /v1/invitations", json!({"role": "member"})).unwrap();
        let join = |email: &str| json!({"email": email, "password": PASSWORD, "invitation": text(&invitation["url"]).split('#').nth(1)});
        let member = admin
            .with_key(text(&admin.call("POST /v1/signup", join("member@example.test")).unwrap()["token"]));
        refused(&admin, "POST /v1/signup", join("second@example.test"), "Forbidden");
        refused(
            &admin,
            "POST /v1/signin",
            json!({"email": "admin@example.test", "password": "a wrong guess"}),
            "WrongPassword",
        );
        refused(
            &admin,
            "POST /v1/signup",
            json!({"email": "admin@example.test", "password": "a wrong guess"}),
            "EmailTaken",
        );
        let team_of = |team: &str| {
            let body = json!({"email": "two@example.test", "password": PASSWORD, "team": team});
            let token = admin.call("POST /v1/signup", body).unwrap()["token"].clone();
            admin.with_key(text(&token)).get("/v1/account").unwrap()["id"].clone()
        };
        let [first, second, again] = ["One", "Two", "One"].map(team_of);
        assert!(first != second && first == again);
        refused(&member, "POST /v1/keys", json!({"name": "big", "scope": "admin"}), "Forbidden");
        refused(&admin, "DELETE /v1/members/admin@example.test", json!({}), "LastAdmin");

        let (key, job) =
            (new_key(&member, json!({"name": "ci", "scope": "run"})), json!({"job": busybox("true")}));
        assert_eq!(key.call("POST /v1/jobs", job.clone()).unwrap()["member"], "member@example.test");
        admin.call("PUT /v1/members/member@example.test", json!({"role": "viewer"})).unwrap();
        refused(&key, "POST /v1/jobs", job, "Forbidden");
        admin.call("DELETE /v1/members/member@example.test", Value::Null).unwrap();
        for gone in [key, member] {
            refused(&gone, "GET /v1/jobs", json!({}), "Unauthorized");
        }
    }

    /// The local cloud has opened 127.0.0.1 alone. Nothing is connected to.
    pub fn refuses_what_would_reach_its_own_machine(&self) {
        for host in ["127.0.0.2", "[::1]", "10.0.0.1", "2130706434", "0.0.0.0"] {
            let url = format!("http://{host}:9");
            assert!(
                refused(&self.api, "POST /v1/webhooks", json!({"url": url}), "InvalidInput")
                    .contains("not a public address")
            );
            let variables =
                json!({"AWS_ENDPOINT_URL": url, "AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b"});
            for (key, value) in [("store", "s3://bucket/runs"), ("inputs", "s3://bucket/data:/data")] {
                let job = json!({"job": {"image": BUSYBOX, "hours": 1, "outputs": "/out", key: value}, "variables": variables});
                assert!(
                    refused(&self.api, "POST /v1/jobs", job, "InvalidJob").contains("not a public address")
                );
            }
        }
        let own_file = self.operator().key;
        for (key, value) in [
            ("secrets", json!({"A": {"file": own_file}})),
            ("secrets", json!(["IONET_HOME"])),
            ("inputs", json!([{"from": own_file, "to": "/a"}])),
        ] {
            refused(
                &self.api,
                "POST /v1/jobs",
                json!({"job": {"image": BUSYBOX, "hours": 1, key: value}}),
                "InvalidJob",
            );
        }
    }

    pub fn refuses_past_its_limits(&self) {
        let (team, each) = (self.team("wide@example.test", "1"), json!({"job": busybox("true")}));
        refused(&self.team("poor@example.test", "0"), "POST /v1/jobs", each.clone(), "OutOfCredit");
        refused(&team, "POST /v1/jobs", json!({"job": "#".repeat(2 << 20)}), "BodyTooLarge");
        refused(
            &team,
            "POST /v1/sweeps",
            json!({"each": each, "items": vec![json!({}); 10_001]}),
            "InvalidInput",
        );
        assert!(
            refused(
                &team,
                "POST /v1/sweeps",
                json!({"each": each, "items": [{}, {"A=B": "c"}]}),
                "InvalidInput"
            )
            .contains("item 1")
        );
        assert!(items(team.get("/v1/jobs").unwrap()).is_empty());
        let guess = json!({"email": "wide@example.test", "password": "a wrong guess"}).to_string();
        assert!(
            (0..1_000).any(|_| team.send("POST /v1/signin", None, guess.as_bytes()).unwrap().status == 429)
        );
    }
}
