use ionet_client::Pubkey;
use ionet_client::api::ErrorReply;
use ionet_indexer::replies::Network;
use reqwest::Method;
use serde_json::Value;

use crate::storage::Storage;
use crate::world::World;

async fn what_is_not_understood_is_refused_by_name(storage: Storage) {
    let world = World::start(storage).await;
    world.sync().await;
    let nobody = Pubkey::new_from_array([3; 32]);
    for (path, status, culprit) in [
        ("/v1/offers?contry=IN", 400, "contry"),
        ("/v1/offers?class=h1000", 400, "h1000"),
        ("/v1/offers?class=", 400, "not a hardware class"),
        ("/v1/offers?class=cpu'%20OR%20'1'='1", 400, "not a hardware class"),
        ("/v1/offers?class=cpu&class=t4", 400, "duplicate"),
        ("/v1/offers?kind=tpu", 400, "kind"),
        ("/v1/offers?country=Atlantis", 400, "country"),
        ("/v1/offers?max_price=1e3", 400, "max_price"),
        ("/v1/offers?min_price=0.0000001", 400, "min_price"),
        ("/v1/offers?min_processors=-1", 400, "min_processors"),
        ("/v1/offers?limit=0", 400, "limit"),
        ("/v1/devices?limit=201", 400, "limit"),
        ("/v1/devices?cursor=1.'", 400, "cursor"),
        ("/v1/epochs?cursor=x", 400, "cursor"),
        ("/v1/clusters?renter=me", 400, "renter"),
        ("/v1/devices/0x12", 400, "0x12"),
        ("/v1/epochs/4294967296", 400, "4294967296"),
        ("/v1/epoch-files/abc", 400, "hex"),
        ("/v1/epochs/1", 404, "hour 1"),
        (&format!("/v1/devices/{nobody}"), 404, "no device"),
        (&format!("/v1/clusters/{nobody}"), 404, "no cluster"),
        ("/v1/ofers", 404, "no such route"),
    ] {
        let (answered, error) = world.refusal(path).await;
        assert!(answered == status && error.message.contains(culprit), "{path}: {answered} {error:?}");
    }

    let document: Value = world.get("/openapi.json").await;
    for route in document["paths"].as_object().unwrap().keys().filter(|route| route.starts_with("/v1/")) {
        let mut path = route.replace("{hour}", "1").replace("{hash}", &"00".repeat(32));
        path = path.replace("{signature}", &"1".repeat(64));
        path = path.replace("{root}", &"00".repeat(32)).replace("{id}", &format!("{nobody}-1"));
        for name in ["{address}", "{wallet}", "{device}", "{lease}"] {
            path = path.replace(name, &nobody.to_string());
        }
        let (status, error) = world.refusal(&format!("{path}?limt=1")).await;
        assert!(status == 400 && error.message.contains("limt"), "{path}: {status} {error:?}");
    }
}

async fn replies_name_their_slot_and_any_page_may_read_them(storage: Storage) {
    let world = World::start(storage).await;
    let slot = world.client.clock().await.unwrap().slot;
    world.sync().await;
    for path in ["/v1/supply", "/v1/nothing", "/healthz"] {
        let response = world.fetch(path).await;
        assert!(response.headers()["x-indexed-slot"].to_str().unwrap().parse::<u64>().unwrap() >= slot);
        assert!(
            ["x-indexed-time", "x-lag-slots", "x-lag-seconds"]
                .iter()
                .all(|name| response.headers().contains_key(*name))
        );
        assert_eq!(response.headers()["access-control-allow-origin"], "*");
    }
    let ask =
        |method| reqwest::Client::new().request(method, format!("{}/v1/supply", world.indexer.url)).send();
    assert_eq!(ask(Method::OPTIONS).await.unwrap().headers()["access-control-allow-methods"], "GET");
    let posted = ask(Method::POST).await.unwrap();
    assert_eq!(posted.status(), 405);
    assert_eq!(posted.json::<ErrorReply>().await.unwrap().error.name, "MethodNotAllowed");
    let metrics = world.fetch("/metrics").await.text().await.unwrap();
    assert!(
        metrics.contains("ionet_indexer_requests_total{route=\"/v1/supply\",status=\"200\"} 1\n"),
        "{metrics}"
    );

    let network: Network = world.get("/v1/network").await;
    assert_eq!((network.io_mint, network.hour, network.paused), (world.client.io_mint.to_string(), 1, false));
    let fees: Vec<_> = network.tokens.iter().map(|token| (&*token.symbol, token.payment_fee_bps)).collect();
    assert_eq!(fees, [("IO", 0), ("USDC", 200)]);
    let h100 = network.classes.iter().find(|class| class.name == "h100").unwrap();
    assert_eq!([&h100.multiplier, &h100.stake_per_processor], ["10", "2000"]);
}

async fn the_root_is_the_app_or_says_how_to_get_it(storage: Storage) {
    let world = World::start(storage).await;
    for missing in ["/v1", "/assets/missing.js", "/%2e%2e/Cargo.toml"] {
        assert_eq!(world.refusal(missing).await.0, 404, "{missing}");
    }
    let root = world.fetch("/").await;
    let Some(built) = ionet_site::built_in("index.html").map(|page| String::from_utf8(page).unwrap()) else {
        assert!(root.text().await.unwrap().contains("install Node.js"));
        return;
    };
    let policy = root.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.contains("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
    assert_eq!(root.text().await.unwrap(), built);
    assert_eq!(world.fetch("/devices/anything").await.text().await.unwrap(), built);
    let script = built.split('"').find(|text| text.starts_with("/assets/") && text.ends_with(".js")).unwrap();
    assert_eq!(world.fetch(script).await.headers()["content-type"], "text/javascript");
}

on_both_engines!(
    what_is_not_understood_is_refused_by_name,
    replies_name_their_slot_and_any_page_may_read_them,
    the_root_is_the_app_or_says_how_to_get_it,
);
