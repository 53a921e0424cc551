use std::os::unix::net::UnixListener;
use std::time::Duration;

use futures_util::TryStreamExt;
use ionet_job::Stream;
use ionet_sandbox::{Engine, Settings, State, Workload};
use ionet_testkit::engine::ScratchEngine;
use ionet_testkit::eventually_async;

use crate::harness::*;

#[tokio::test]
async fn a_job_runs_once_and_only_when_it_is_started() {
    needs_engine!();
    let engine = engine("once").await;
    assert_eq!(engine.limitation(), None);
    let sandbox = engine.sandbox("a lease/1");
    let workload = Workload {
        workdir: Some("/work/here".into()),
        env: vec![("GREETING".into(), "a = b\nc".into())],
        ..workload(r#"echo "$GREETING"; pwd; echo oh >&2; exit 3"#)
    };
    assert_eq!(sandbox.state().await.unwrap(), State::Missing);
    assert!(complaint(sandbox.start().await).contains("has not been created"));
    sandbox.create(&workload).await.unwrap();
    sandbox.create(&workload).await.unwrap();
    assert_eq!(sandbox.state().await.unwrap(), State::Created);
    assert_eq!(lines(&sandbox, None, false).await, []);

    let (followed, ()) = tokio::join!(lines(&sandbox, None, true), async { sandbox.start().await.unwrap() });
    let text_of = |stream| -> String {
        followed.iter().filter(|line| line.stream == stream).map(|line| line.text.as_str()).collect()
    };
    assert_eq!([Stream::Stdout, Stream::Stderr].map(text_of), ["a = b\nc\n/work/here\n", "oh\n"]);
    assert_eq!(ending(&sandbox).await, (3, None));

    sandbox.create(&workload).await.unwrap();
    sandbox.start().await.unwrap();
    assert_eq!(lines(&sandbox, None, true).await, followed);
    assert_eq!(engine.sandboxes().await.unwrap(), ["a lease/1"]);
}

#[tokio::test]
async fn logs_resume_after_any_line() {
    needs_engine!();
    let sandbox =
        started(&engine("logs").await, "a", &workload("seq 1500; sleep 1; seq 1501 3000; printf end")).await;
    let all = lines(&sandbox, None, true).await;
    let expected: String = (1..=3000).map(|number| format!("{number}\n")).collect();
    assert_eq!(all.iter().map(|line| line.text.as_str()).collect::<String>(), expected + "end");
    assert!(all.is_sorted_by(|first, second| first.at < second.at));
    for index in [0, 777, 2222, all.len() - 1] {
        assert!(lines(&sandbox, Some(&all[index].at), false).await == all[index + 1..], "after line {index}");
    }
    assert!(complaint(sandbox.logs(Some("noon"), false).try_next().await).contains("not a time"));
}

#[tokio::test]
async fn logs_are_any_bytes_and_a_character_that_comes_in_two_parts_is_whole() {
    needs_engine!();
    let script = r"printf '\377\376\0\n%040000d\na\342\226' 0; sleep 1; printf '\210\n\342'";
    let all = lines(&started(&engine("bytes").await, "a", &workload(script)).await, None, true).await;
    let zeros = "0".repeat(40_000);
    let bytes: Vec<u8> = all.iter().flat_map(|line| line.bytes().to_vec()).collect();
    assert!(bytes == [b"\xff\xfe\0\n", zeros.as_bytes(), "\na█\n".as_bytes(), b"\xe2"].concat());
    assert!(all.iter().any(|line| line.text.contains('█')));
}

#[tokio::test]
async fn a_program_under_a_shell_gets_the_signal_and_its_grace() {
    needs_engine!();
    let trainer = r#"trap "sleep 1; echo saved; exit" TERM; echo ready; while :; do sleep 0.1; done"#;
    let script = format!("sh -c '{trainer}' | tee /log; echo went on");
    let sandbox = started(&engine("wrapped").await, "a", &workload(&script)).await;
    sandbox.logs(None, true).try_next().await.unwrap();
    sandbox.stop(Duration::from_secs(600)).await.unwrap();
    assert_eq!(printed(&sandbox).await, "ready\nsaved\n");
}

#[tokio::test]
async fn a_job_can_open_its_streams_by_name() {
    needs_engine!();
    let sandbox =
        started(&engine("named").await, "a", &workload("echo out >/dev/stdout && echo err >/dev/stderr"))
            .await;
    let mut texts: Vec<String> =
        lines(&sandbox, None, true).await.into_iter().map(|line| line.text).collect();
    texts.sort();
    assert_eq!(texts, ["err\n", "out\n"]);
}

#[tokio::test]
async fn a_stop_signals_and_then_kills() {
    needs_engine!();
    let engine = engine("stop").await;
    let polite = started(&engine, "polite", &workload(IDLE)).await;
    eventually_async("it sleeps", async || run(&polite, "pidof sleep").await.contains('\n')).await;
    polite.stop(Duration::from_secs(600)).await.unwrap();
    assert_eq!(ending(&polite).await, (143, None));
    polite.stop(Duration::ZERO).await.unwrap();

    let deaf = started(&engine, "deaf", &workload("trap '' TERM; echo ready; sleep 3600")).await;
    deaf.logs(None, true).try_next().await.unwrap();
    deaf.stop(Duration::from_millis(1)).await.unwrap();
    let (code, reason) = ending(&deaf).await;
    assert!(code == 137 && reason.unwrap().contains("told to stop"));
}

#[tokio::test]
async fn a_new_worker_adopts_what_is_its_own_and_finishes_what_is_half_made() {
    needs_engine!();
    let first = engine("adopter").await;
    started(&first, "running", &workload("echo $RANDOM$RANDOM > /mark; exec sleep 3600")).await;
    first.sandbox("half").create(&workload("echo finished")).await.unwrap();
    HOST.client(["rm", "ionet.adopter.half.job"]).unwrap();
    let read_mark = "until [ -s /mark ]; do sleep 0.1; done; cat /mark";
    let mark = run(&first.sandbox("running"), read_mark).await;

    let stranger = engine("stranger").await;
    assert!(stranger.sandboxes().await.unwrap().is_empty());
    assert_eq!(stranger.sandbox("running").state().await.unwrap(), State::Missing);
    stranger.sandbox("running").remove().await.unwrap();

    let second = engine("adopter").await;
    assert_eq!(second.sandboxes().await.unwrap(), ["half", "running"]);
    assert_eq!(run(&started(&second, "running", &workload("exit 1")).await, read_mark).await, mark);
    assert_eq!(second.sandbox("half").state().await.unwrap(), State::Missing);
    assert_eq!(printed(&started(&second, "half", &workload("echo finished")).await).await, "finished\n");

    for name in ["half", "running", "running"] {
        second.sandbox(name).remove().await.unwrap();
    }
    assert!(second.sandboxes().await.unwrap().is_empty());
}

#[tokio::test]
async fn an_image_of_the_hosts_programs_runs() {
    needs_engine!();
    let (engine, image) = (engine("demo").await, "localhost/ionet/demo");
    engine.import_host_programs(image, &["sh", "seq"]).await.unwrap();
    engine.pull(image, None, |_, _| panic!("nothing is downloaded")).await.unwrap();
    let sandbox = started(&engine, "a", &Workload { image: image.into(), ..workload("seq 2") }).await;
    assert_eq!(printed(&sandbox).await, "1\n2\n");
    assert!(complaint(engine.import_host_programs(image, &["no-such"]).await).contains("`no-such` is not"));
    assert!(complaint(engine.import_host_programs("ubuntu", &["sh"]).await).contains("must start with"));
}

#[tokio::test]
async fn an_engine_that_is_gone_is_an_error_and_leaves_nothing() {
    needs_engine!();
    let folder = tempfile::tempdir().unwrap();
    let dead = folder.path().join("dead.sock");
    drop(UnixListener::bind(&dead).unwrap());
    let refusal = complaint(Engine::connect(Settings { socket: Some(dead), ..Default::default() }).await);
    assert!(refusal.contains("dead.sock") && refusal.contains("Install Docker or Podman"), "{refusal}");

    let host = ScratchEngine::start().unwrap();
    let (home, socket) = (host.home().to_owned(), Some(host.socket().into()));
    let engine = Engine::connect(Settings { socket, ..Default::default() }).await.unwrap();
    let capacity = engine.capacity().await.unwrap();
    assert!(capacity.cpus > 0 && capacity.memory_bytes > 256 * MIB && capacity.disk_bytes > 256 * MIB);
    let sandbox = started(&engine, "a", &workload(IDLE)).await;
    let pid = host.client(["inspect", "--format", "{{.State.Pid}}", "ionet..a.job"]).unwrap();
    drop(host);
    assert!(complaint(sandbox.state().await).contains("cannot reach the container engine"));
    assert!(!home.exists() && !std::fs::exists(format!("/proc/{}/ns/net", pid.trim())).unwrap());
}

#[tokio::test]
async fn a_sandbox_that_is_given_up_while_it_is_being_made_leaves_nothing() {
    needs_engine!();
    let (engine, workload) = (engine("given-up").await, workload(IDLE));
    for milliseconds in [10, 20, 40, 80, 160] {
        let sandbox = engine.sandbox(&milliseconds.to_string());
        tokio::time::timeout(Duration::from_millis(milliseconds), sandbox.create(&workload)).await.ok();
        sandbox.remove().await.unwrap();
    }
    // By the end of a later one, the engine has finished any that it had begun.
    started(&engine, "last", &workload).await.remove().await.unwrap();
    assert_eq!(engine.sandboxes().await.unwrap(), [""; 0]);
}
