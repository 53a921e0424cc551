use std::io::{self, Read};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use ionet_job::Stream;
use ionet_sandbox::{NoSuchPath, Sandbox, State, Workload};
use ionet_testkit::engine::install_busybox;
use ionet_testkit::eventually_async;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::harness::*;

fn archive(name: &str, content: &[u8]) -> Vec<io::Result<Bytes>> {
    let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_mode(0o644);
    header.set_size(content.len() as u64);
    archive.append_data(&mut header, name, content).unwrap();
    archive.into_inner().unwrap().chunks(65_536).map(|chunk| Ok(Bytes::copy_from_slice(chunk))).collect()
}

async fn downloaded(sandbox: &Sandbox, path: &str) -> anyhow::Result<Vec<(String, Vec<u8>)>> {
    let bytes: Vec<u8> = sandbox.download(path).map_ok(Vec::from).try_concat().await?;
    let mut files = Vec::new();
    for entry in tar::Archive::new(bytes.as_slice()).entries()? {
        let (mut entry, mut content) = (entry?, Vec::new());
        entry.read_to_end(&mut content)?;
        files.push((entry.path()?.display().to_string().trim_end_matches('/').into(), content));
    }
    Ok(files)
}

fn every_byte(length: usize) -> Vec<u8> {
    (0..=255).cycle().take(length).collect()
}

#[tokio::test]
async fn files_go_into_a_running_job_as_its_users_and_within_its_disk() {
    needs_engine!();
    let sandbox = engine("running-files").await.sandbox("a");
    let script = "until [ -e /bin/new/done ]; do sleep 0.1; done; [ -O /bin/new/file ] && [ $(cat /bin/new/file) = second ]";
    let workload = Workload { disk_bytes: 8 * MIB, user: Some("1000".into()), ..workload(script) };
    sandbox.create(&workload).await.unwrap();
    sandbox.start().await.unwrap();
    for content in ["first", "second"] {
        sandbox.upload("/bin/new", stream::iter(archive("file", content.as_bytes()))).await.unwrap();
    }
    let mut broken = archive("broken", &every_byte(1_000_000));
    broken[3] = Err(io::Error::other("the line dropped"));
    assert!(complaint(sandbox.upload("/", stream::iter(broken)).await).contains("the line dropped"));
    let large = stream::iter(archive("large", &vec![1; 9 << 20]));
    assert!(complaint(sandbox.upload("/", large).await).contains("more than its 8.0 MiB"));
    sandbox.upload("/bin/new", stream::iter(archive("done", b""))).await.ok();
    assert_eq!(ending(&sandbox).await, (0, None));
}

#[tokio::test]
async fn files_go_in_before_the_start_and_come_out_after_the_end() {
    needs_engine!();
    let sandbox = engine("files").await.sandbox("a");
    assert!(!downloaded(&sandbox, "/out").await.unwrap_err().is::<NoSuchPath>());
    let workload = Workload { disk_bytes: 8 * MIB, ..workload("mkdir /out; cp /new/folder/données /out") };
    sandbox.create(&workload).await.unwrap();
    let content = every_byte(1_000_000);
    sandbox.upload("/new/folder", stream::iter(archive("données", &content))).await.unwrap();

    let mut broken = archive("broken", &content);
    broken[3] = Err(io::Error::other("the line dropped"));
    assert!(complaint(sandbox.upload("/", stream::iter(broken)).await).contains("the line dropped"));
    let garbage = stream::iter([Ok(Bytes::from(vec![b'x'; 2000]))]);
    assert!(complaint(sandbox.upload("/", garbage).await).contains("cannot unpack"));
    let large = stream::iter(archive("large", &vec![1; 9 << 20]));
    assert!(complaint(sandbox.upload("/", large).await).contains("more than its 8.0 MiB"));

    sandbox.start().await.unwrap();
    assert_eq!(ending(&sandbox).await, (0, None));
    let files = downloaded(&sandbox, "/out").await.unwrap();
    let sizes: Vec<_> = files.iter().map(|(name, content)| (name.as_str(), content.len())).collect();
    assert_eq!(sizes, [("out", 0), ("out/données", content.len())]);
    assert!(files[1].1 == content);
    assert!(downloaded(&sandbox, "/out/none").await.unwrap_err().is::<NoSuchPath>());
}

#[tokio::test]
async fn a_copy_that_stalls_does_not_keep_a_job_from_being_stopped() {
    needs_engine!();
    let sandbox = started(&engine("stall").await, "a", &workload(IDLE)).await;
    run(&sandbox, "head -c 30000000 /dev/zero > /large").await;
    let mut copy = sandbox.download("/large");
    copy.try_next().await.unwrap();
    assert_eq!(sandbox.state().await.unwrap(), State::Running);
    assert_eq!(sandbox.enforce_disk_limit().await.unwrap(), None);
    sandbox.stop(Duration::ZERO).await.unwrap();
    ending(&sandbox).await;
    assert!(complaint(copy.try_collect::<Vec<_>>().await).contains("stopped during the copy"));
}

#[tokio::test]
async fn a_program_gets_its_input_and_gives_both_outputs_and_its_code() {
    needs_engine!();
    let sandbox = started(&engine("exec").await, "a", &workload(IDLE)).await;
    let mut exec = sandbox.exec(&shell("cat; echo done >&2; exit 7"), None).await.unwrap();
    let content = every_byte(300_000);
    let send = async {
        exec.input.write_all(&content).await.unwrap();
        exec.input.shutdown().await.unwrap();
    };
    let ((), output) = tokio::join!(send, exec.output.try_collect::<Vec<_>>());
    let output = output.unwrap();
    let of = |stream| -> Vec<u8> {
        output.iter().filter(|part| part.0 == stream).flat_map(|part| part.1.to_vec()).collect()
    };
    assert!(of(Stream::Stdout) == content);
    assert_eq!(of(Stream::Stderr), b"done\n");
    assert_eq!(exec.control.exit_code().await.unwrap(), 7);

    // Docker tells of it in the output, and Podman may refuse at once.
    if let Ok(missing) = sandbox.exec(&["no-such".into()], None).await {
        missing.output.count().await;
        assert!(!matches!(missing.control.exit_code().await, Ok(0)));
    }
}

#[tokio::test]
async fn a_program_that_stops_reading_still_gives_all_its_output() {
    needs_engine!();
    let sandbox = started(&engine("head").await, "a", &workload(IDLE)).await;
    let numbers: String = (0..300_000).map(|number| format!("{number}\n")).collect();
    for _ in 0..20 {
        let mut exec = sandbox.exec(&shell("exec head -n 20000"), None).await.unwrap();
        let output = exec.output.map_ok(|(_, bytes)| bytes.to_vec()).try_concat();
        // Docker never refuses the rest of the input.
        let feed = async {
            exec.input.write_all(numbers.as_bytes()).await.ok();
            std::future::pending().await
        };
        let output = tokio::select! { output = output => output, never = feed => never };
        assert_eq!(String::from_utf8(output.unwrap()).unwrap().lines().count(), 20_000);
    }
}

#[tokio::test]
async fn files_that_go_in_belong_to_the_images_user() {
    needs_engine!();
    let (root, image) = (tempfile::tempdir().unwrap(), "localhost/ionet/user");
    install_busybox(root.path()).unwrap();
    HOST.import(image, root.path(), &["USER nobody"]).unwrap();
    let sandbox =
        started(&engine("owner").await, "a", &Workload { image: image.into(), ..workload(IDLE) }).await;
    sandbox.upload("/tmp", stream::iter(archive("file", b"mine"))).await.unwrap();
    assert_eq!(run(&sandbox, "stat -c '%u:%g %a' /tmp/file; cat /tmp/file").await, "65534:65534 644\nmine");
}

#[tokio::test]
async fn a_job_can_write_in_a_workdir_that_its_image_lacks() {
    needs_engine!();
    let (engine, root) = (engine("workdir").await, tempfile::tempdir().unwrap());
    install_busybox(root.path()).unwrap();
    // Docker has made the folder already, as root's.
    let as_a_user = is_podman().then_some(("nobody", "touch here"));
    for (user, script) in [("root", "touch here ../above")].into_iter().chain(as_a_user) {
        let image = format!("localhost/ionet/as-{user}");
        HOST.import(&image, root.path(), &[&format!("USER {user}")]).unwrap();
        let workload = Workload { image, workdir: Some("/new/work".into()), ..workload(script) };
        assert_eq!(ending(&started(&engine, user, &workload).await).await, (0, None), "{user}");
    }
}

#[tokio::test]
async fn a_terminal_has_a_size_and_carries_any_byte() {
    needs_engine!();
    let sandbox = started(&engine("terminal").await, "a", &workload(IDLE)).await;
    let script = r#"printf '\1\0\0\0\177'; sized() { until [ "$(stty size 2>&1)" = "$1" ]; do sleep 0.1; done; }
        sized '30 100'; echo first; sized '40 120'; read -r word; echo "got $word""#;
    let mut exec = sandbox.exec(&shell(script), Some((30, 100))).await.unwrap();
    let mut seen = Vec::new();
    while !seen.ends_with(b"first\r\n") {
        seen.extend(exec.output.try_next().await.unwrap().unwrap().1);
    }
    assert_eq!(seen, b"\x01\0\0\0\x7ffirst\r\n");
    exec.control.resize(40, 120).await.unwrap();
    exec.input.write_all(b"word\n").await.unwrap();
    let rest: Vec<u8> = exec.output.map_ok(|(_, bytes)| bytes.to_vec()).try_concat().await.unwrap();
    assert_eq!(String::from_utf8(rest).unwrap(), "word\r\ngot word\r\n");
    assert_eq!(exec.control.exit_code().await.unwrap(), 0);
}

#[tokio::test]
async fn a_port_is_reached_wherever_the_job_bound_it() {
    needs_engine!();
    let script =
        "echo hello > /tmp/index.html; httpd -h /tmp -p 127.0.0.1:80; httpd -f -h /tmp -p $(hostname -i):81";
    let sandbox = started(&engine("dial").await, "a", &workload(script)).await;
    for port in [80, 81] {
        let mut stream = eventually_async("the port is open", async || sandbox.dial(port).await.ok()).await;
        stream.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await.unwrap();
        assert!(reply.ends_with("hello\n"), "{reply}");
    }
    assert!(complaint(sandbox.dial(82).await).contains("nothing in the job answers on port 82"));
}
