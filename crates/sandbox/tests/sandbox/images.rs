use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use ionet_sandbox::Workload;
use ionet_testkit::engine::{LOGIN, REGISTRY, Registry, install_busybox};

use crate::harness::*;

const BEHIND: &str = "127.0.0.1:5001";

static IS_SLOW: AtomicBool = AtomicBool::new(false);

/// Stands before the registry, and makes its answers trickle while `IS_SLOW`.
fn relay() {
    let pass = |mut from: TcpStream, mut to: TcpStream| {
        let mut bytes = [0; 16_384];
        while let Ok(length @ 1..) = from.read(&mut bytes)
            && to.write_all(&bytes[..length]).is_ok()
        {
            if IS_SLOW.load(Ordering::Relaxed) {
                thread::sleep(Duration::from_millis(100));
            }
        }
        to.shutdown(Shutdown::Write).ok();
    };
    let listener = inside(&HOST.network_namespace(), || TcpListener::bind(REGISTRY).unwrap());
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = inside(&HOST.network_namespace(), || TcpStream::connect(BEHIND).unwrap());
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || pass(from, to));
            }
        }
    });
}

fn registry(folder: &Path, needs_login: bool) -> Registry {
    Registry::start(HOST.on_host("docker-registry"), BEHIND, folder, needs_login).unwrap()
}

/// Pushes an image that prints its name, and leaves the host's copy.
fn publish(name: &str, noise_bytes: u64) -> String {
    let (root, image) = (tempfile::tempdir().unwrap(), format!("{REGISTRY}/team/{name}:1"));
    install_busybox(root.path()).unwrap();
    let mut noise = File::open("/dev/urandom").unwrap().take(noise_bytes);
    io::copy(&mut noise, &mut File::create(root.path().join("noise")).unwrap()).unwrap();
    HOST.import(&image, root.path(), &[r#"ENTRYPOINT ["echo"]"#, &format!(r#"CMD ["{name}"]"#)]).unwrap();
    HOST.push(&image).unwrap();
    image
}

fn is_stored(image: &str) -> bool {
    HOST.client(["image", "inspect", image]).is_ok()
}

fn running(image: &str) -> Workload {
    Workload { image: image.into(), command: vec![], ..workload("") }
}

#[tokio::test]
async fn images_come_from_their_registry_for_those_who_may_pull_them() {
    needs_engine!();
    let folder = tempfile::tempdir().unwrap();
    let open = registry(folder.path(), false);
    relay();
    let [public, private, own] =
        [("public", 4 * MIB), ("private", 9), ("own", 9)].map(|(name, size)| publish(name, size));
    HOST.client(["rmi", &public, &private]).unwrap();

    let closed = engine("closed").await;
    assert!(complaint(closed.pull(&public, None, |_, _| {}).await).contains("not a public address"));
    assert!(!is_stored(&public));
    assert!(complaint(closed.pull("localhost/ionet/none", None, |_, _| {}).await).contains("does not have"));

    let engine = engine_opening("images", &["127.0.0.1/32"]).await;
    let pull = async |image: &str, login| engine.pull(image, login, |_, _| {}).await;
    let reports = std::sync::Mutex::new(Vec::new());
    IS_SLOW.store(true, Ordering::Relaxed);
    let report = |done, total| {
        IS_SLOW.store(false, Ordering::Relaxed);
        reports.lock().unwrap().push((done, total));
    };
    engine.pull(&public, None, report).await.unwrap();
    let reports = reports.into_inner().unwrap();
    assert!(reports.is_sorted() && reports[0].0 < reports[0].1, "{reports:?}");
    assert!(reports.last().is_some_and(|&(done, total)| done == total && total > 4 * MIB), "{reports:?}");
    pull(&public, None).await.unwrap();
    pull(&own, None).await.unwrap();
    let missing = complaint(pull(&format!("{REGISTRY}/team/public:2"), None).await);
    assert!(missing.contains("manifest unknown"), "{missing}");

    let sandbox = started(&engine, "public", &running(&public)).await;
    assert_eq!(printed(&sandbox).await, "public\n");
    let replaced =
        started(&engine, "replaced", &Workload { image: public.clone(), ..workload("echo mine") }).await;
    assert_eq!(printed(&replaced).await, "mine\n");
    replaced.remove().await.unwrap();
    engine.trim_images(0).await.unwrap();
    assert!(is_stored(&public), "it is in use");
    sandbox.remove().await.unwrap();
    engine.trim_images(100 * MIB).await.unwrap();
    assert!(is_stored(&public), "there is room");
    engine.trim_images(0).await.unwrap();
    assert!(!is_stored(&public) && is_stored(&own));

    drop(open);
    let _registry = registry(folder.path(), true);
    pull(&private, Some(LOGIN)).await.unwrap();
    let sandbox = started(&engine, "private", &Workload { private_image: true, ..running(&private) }).await;
    assert_eq!(printed(&sandbox).await, "private\n");

    // The host has both images, and a login of its own. Neither helps a renter who has none.
    let logins = serde_json::json!({ "auths": { REGISTRY: { "auth": "cmVudGVyOm9wZW4gc2VzYW1l" } } });
    fs::write(HOST.home().join(".docker/config.json"), logins.to_string()).unwrap();
    HOST.client(["pull", "--tls-verify=false", &own]).or_else(|_| HOST.client(["pull", &own])).unwrap();
    for (image, login) in [(&private, None), (&own, None), (&private, Some(("renter", "wrong")))] {
        let refusal = complaint(pull(image, login).await);
        assert!(refusal.contains("auth"), "{refusal}");
    }

    sandbox.remove().await.unwrap();
    assert!(!is_stored(&private) && is_stored(&own));
    assert!(!HOST.client(["images", "--all"]).unwrap().contains("ionet-cache"));
}
