//! Outputs against a real S3 server, and against stand-ins for the ways that one misbehaves.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use ionet_job::Store;
use ionet_testkit::s3::ScratchS3;
use ionet_worker::store::{check, keep, upload};
use ipnet::IpNet;
use rand::RngCore;
use tar::{Builder, EntryType, Header};
use tempfile::NamedTempFile;
use tokio::net::TcpListener;
use tokio::sync::Notify;

fn loopback() -> [IpNet; 1] {
    ["127.0.0.1/32".parse().unwrap()]
}

/// The content of a link is its target.
fn archive(entries: &[(&[u8], EntryType, &[u8])]) -> NamedTempFile {
    let mut builder = Builder::new(NamedTempFile::new().unwrap());
    for &(name, kind, content) in entries {
        let (mut header, name) = (Header::new_gnu(), OsStr::from_bytes(name));
        header.set_entry_type(kind);
        header.set_size(if kind.is_file() { content.len() as u64 } else { 0 });
        match kind {
            EntryType::Link | EntryType::Symlink => {
                builder.append_link(&mut header, name, OsStr::from_bytes(content))
            }
            _ => builder.append_data(&mut header, name, content),
        }
        .unwrap();
    }
    builder.into_inner().unwrap()
}

/// Just over two parts, no two of them alike.
fn weights() -> Vec<u8> {
    let mut block = vec![0; 100_003];
    rand::rng().fill_bytes(&mut block);
    block.repeat(336)
}

/// Serves the nth request with `answer(n, request)`, and returns the store at that address and the count.
async fn stand_in<F>(
    store: &Store,
    answer: impl Fn(usize, Request) -> F + Clone + Send + Sync + 'static,
) -> (Store, Arc<AtomicUsize>)
where
    F: Future<Output = Response> + Send + 'static,
{
    let (listener, count) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicUsize::new(0)));
    let (endpoint, counter) = (format!("http://{}", listener.local_addr().unwrap()), count.clone());
    let router =
        Router::new().fallback(move |request| answer(counter.fetch_add(1, Ordering::Relaxed), request));
    tokio::spawn(axum::serve(listener, router).into_future());
    (Store { endpoint, ..store.clone() }, count)
}

async fn forward(endpoint: &str, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let request = client.request(parts.method, format!("{endpoint}{}", parts.uri)).headers(parts.headers);
    let response = request.body(axum::body::to_bytes(body, usize::MAX).await.unwrap()).send().await.unwrap();
    axum::http::Response::from(response).map(Body::new)
}

#[track_caller]
fn assert_names(error: anyhow::Error, store: &Store, cause: &str) {
    let text = format!("{error:#} {error:?}");
    assert!(text.contains(cause), "{text}");
    assert!(
        ![&store.access_key, &store.secret_key, "X-Amz"].iter().any(|secret| text.contains(secret)),
        "{text}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn outputs_reach_a_real_store() {
    if ionet_testkit::s3::is_missing() {
        return;
    }
    let server = ScratchS3::start().unwrap();
    every_file_becomes_an_object(&server).await;
    a_wrong_setting_is_named(&server).await;
    faults_on_the_way_lose_nothing(&server).await;
}

async fn every_file_becomes_an_object(server: &ScratchS3) {
    let (store, weights) = (Store { prefix: "runs/".into(), ..server.store() }, weights());
    check(&store, &loopback()).await.unwrap();
    assert_eq!(server.keys(), [""; 0]);

    let odd = format!("model/{}/é a+b%20c?#&.txt", "long".repeat(40));
    let outputs = archive(&[
        (b"model/", EntryType::Directory, b""),
        (b"model/weights", EntryType::Regular, &weights),
        (odd.as_bytes(), EntryType::Regular, b"odd"),
        (b"empty", EntryType::Regular, b""),
        (b"caf\xe9", EntryType::Regular, b"latin"),
        (b"same", EntryType::Link, b"caf\xe9"),
        (b"shortcut", EntryType::Symlink, b"runs/last/loss"),
        (b"runs/9/loss", EntryType::Regular, b"0.1"),
        (b"runs/last", EntryType::Symlink, b"../runs/9"),
        (b"runs/up", EntryType::Symlink, b"."),
        (b"loop", EntryType::Symlink, b"loop"),
    ]);
    for _ in 0..2 {
        let (store, path) = (store.clone(), outputs.path().to_owned());
        let address =
            tokio::spawn(async move { upload(&store, "one", &path, &loopback(), Default::default()).await });
        assert_eq!(address.await.unwrap().unwrap(), "s3://outputs/runs/one/");
    }
    let expected: [(&str, &[u8]); _] = [
        ("model/weights", &weights),
        (&odd, b"odd"),
        ("empty", b""),
        ("caf%E9", b"latin"),
        ("same", b"latin"),
        ("shortcut", b"0.1"),
        ("runs/9/loss", b"0.1"),
        ("runs/last/loss", b"0.1"),
    ];
    for (name, content) in expected {
        assert!(server.get(&format!("runs/one/{name}")).as_deref() == Some(content), "{name}");
    }
    assert_eq!(server.keys().len(), expected.len());

    let too_long = "a/".repeat(600) + "a";
    let outputs =
        archive(&[(too_long.as_bytes(), EntryType::Regular, b""), (b"b", EntryType::Regular, b"kept")]);
    assert_names(
        upload(&store, "two", outputs.path(), &loopback(), Default::default()).await.unwrap_err(),
        &store,
        "1 of 2 files",
    );
    assert_eq!(server.get("runs/two/b").unwrap(), b"kept");
}

async fn a_wrong_setting_is_named(server: &ScratchS3) {
    let outputs = archive(&[(b"log", EntryType::Regular, b"text")]);
    for (store, cause) in [
        (
            Store { secret_key: "mistyped".into(), ..server.store() },
            "(SignatureDoesNotMatch); check the keys",
        ),
        (Store { access_key: "mistyped".into(), ..server.store() }, "(InvalidAccessKeyId); check the keys"),
        (Store { endpoint: "ftp://127.0.0.1".into(), ..server.store() }, "not an HTTP URL"),
    ] {
        assert_names(check(&store, &loopback()).await.unwrap_err(), &store, cause);
        assert_names(
            upload(&store, "", outputs.path(), &loopback(), Default::default()).await.unwrap_err(),
            &store,
            cause,
        );
    }
    assert_eq!(server.get("log"), None);
}

/// Every third request fails. The first reply to finish an upload is swapped for S3's fault under a 200.
async fn faults_on_the_way_lose_nothing(server: &ScratchS3) {
    let (endpoint, finishes) = (server.store().endpoint, Arc::new(AtomicUsize::new(0)));
    let (store, _) = stand_in(&server.store(), move |number, request| {
        let (endpoint, finishes) = (endpoint.clone(), finishes.clone());
        async move {
            let is_finish =
                request.method() == Method::POST && request.uri().to_string().contains("uploadId");
            match (number % 3, is_finish.then(|| finishes.fetch_add(1, Ordering::Relaxed))) {
                (_, Some(0)) => "<Error><Code>InternalError</Code></Error>".into_response(),
                (_, Some(1)) => {
                    (StatusCode::NOT_FOUND, "<Error><Code>NoSuchUpload</Code></Error>").into_response()
                }
                (0, _) => StatusCode::SERVICE_UNAVAILABLE.into_response(),
                _ => forward(&endpoint, request).await,
            }
        }
    })
    .await;
    let weights = weights();
    let outputs =
        archive(&[(b"weights", EntryType::Regular, &weights), (b"log", EntryType::Regular, b"text")]);
    upload(&store, "shaky", outputs.path(), &loopback(), Default::default()).await.unwrap();
    assert!(server.get("shaky/weights") == Some(weights));
    assert_eq!(server.get("shaky/log").unwrap(), b"text");
}

fn nowhere() -> Store {
    let [endpoint, region, bucket, prefix, access_key, secret_key] =
        ["", "us-east-1", "outputs", "", "AKIAEXAMPLE", "hunter2"].map(String::from);
    Store { endpoint, region, bucket, prefix, access_key, secret_key, session_token: None, style: None }
}

#[tokio::test]
async fn a_store_is_no_way_into_the_hosts_own_services() {
    let (private, visits) = stand_in(&nowhere(), |_, _| async { "ok".into_response() }).await;
    let outputs = archive(&[(b"log", EntryType::Regular, b"text")]);
    for host in ["127.0.0.1", "localhost", "0x7f.1", "[::ffff:127.0.0.1]"] {
        let store = Store { endpoint: private.endpoint.replace("127.0.0.1", host), ..nowhere() };
        assert_names(check(&store, &[]).await.unwrap_err(), &store, "cannot use the store's endpoint");
        assert_names(
            upload(&store, "", outputs.path(), &[], Default::default()).await.unwrap_err(),
            &store,
            "cannot use",
        );
    }
    let redirect = (StatusCode::TEMPORARY_REDIRECT, [(header::LOCATION, private.endpoint.clone())]);
    let (store, _) =
        stand_in(&nowhere(), move |_, _| std::future::ready(redirect.clone().into_response())).await;
    assert_names(check(&store, &loopback()).await.unwrap_err(), &store, "a redirect is not followed");
    assert_eq!(visits.load(Ordering::Relaxed), 0);

    assert_names(check(&private, &loopback()).await.unwrap_err(), &private, "is not S3's");
    assert_eq!(visits.load(Ordering::Relaxed), 1);
}

#[tokio::test]
async fn a_failure_repeats_neither_the_request_nor_the_reply() {
    let echo = |_, request: Request| async move {
        (StatusCode::FORBIDDEN, format!("<Error><Code>AccessDenied {}</Code></Error>", request.uri()))
            .into_response()
    };
    let (store, _) = stand_in(&nowhere(), echo).await;
    assert_names(check(&store, &loopback()).await.unwrap_err(), &store, "403 Forbidden (AccessDenied)");

    // A socket that is bound and not listening refuses every connection.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let store = Store { endpoint: format!("http://{}", closed.local_addr().unwrap()), ..nowhere() };
    assert_names(
        check(&store, &loopback()).await.unwrap_err(),
        &store,
        "cannot be reached: Connection refused",
    );
}

async fn keep_state(store: &Store, content: &[u8], generation: u64) -> anyhow::Result<()> {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    keep(store, "state.tar", file.path(), generation, &loopback()).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_head_that_comes_back_cannot_overwrite_its_successors_state() {
    if ionet_testkit::s3::is_missing() {
        return;
    }
    let server = ScratchS3::start().unwrap();
    let store = server.store();
    // Once in one request, and once in parts.
    for (generation, padding) in [(1, Vec::new()), (3, weights())] {
        let [older, newer] = ["older", "newer"].map(|text| [text.as_bytes(), &padding].concat());
        keep_state(&store, &older, generation).await.unwrap();
        keep_state(&store, &newer, generation + 1).await.unwrap();
        assert_names(keep_state(&store, &older, generation).await.unwrap_err(), &store, "a later copy");
        assert!(server.get("state.tar") == Some(newer));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn nor_can_a_write_that_was_on_its_way_when_the_head_was_lost() {
    if ionet_testkit::s3::is_missing() {
        return;
    }
    let server = ScratchS3::start().unwrap();
    let store = server.store();
    keep_state(&store, b"first", 1).await.unwrap();
    let (sent, mended) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
    let link = (store.endpoint.clone(), sent.clone(), mended.clone());
    let (cut_off, _) = stand_in(&store, move |_, request: Request| {
        let (endpoint, sent, mended) = link.clone();
        async move {
            if request.method() == Method::PUT {
                sent.notify_one();
                mended.notified().await;
            }
            forward(&endpoint, request).await
        }
    })
    .await;
    let successor = async {
        sent.notified().await;
        keep_state(&store, b"newer", 2).await.unwrap();
        mended.notify_one();
    };
    let (late, ()) = tokio::join!(keep_state(&cut_off, b"older", 1), successor);
    assert_names(late.unwrap_err(), &store, "a later copy");
    assert_eq!(server.get("state.tar").unwrap(), b"newer");
}

#[tokio::test(flavor = "multi_thread")]
async fn state_is_kept_by_a_store_that_has_no_conditional_writes() {
    if ionet_testkit::s3::is_missing() {
        return;
    }
    let server = ScratchS3::start().unwrap();
    let endpoint = server.store().endpoint;
    let (plain, _) = stand_in(&server.store(), move |_, request: Request| {
        let endpoint = endpoint.clone();
        async move {
            if [header::IF_MATCH, header::IF_NONE_MATCH]
                .iter()
                .any(|name| request.headers().contains_key(name))
            {
                return (StatusCode::NOT_IMPLEMENTED, "<Code>NotImplemented</Code>").into_response();
            }
            forward(&endpoint, request).await
        }
    })
    .await;
    keep_state(&plain, b"newer", 2).await.unwrap();
    keep_state(&plain, b"older", 1).await.unwrap_err();
    assert_eq!(server.get("state.tar").unwrap(), b"newer");
}
