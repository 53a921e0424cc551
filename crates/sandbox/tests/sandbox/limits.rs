use std::fs;
use std::os::unix::fs::MetadataExt;

use ionet_sandbox::{State, Workload};
use ionet_testkit::engine::install_busybox;
use ionet_testkit::eventually_async;

use crate::harness::*;

#[tokio::test]
async fn a_job_has_no_privileges_but_those_of_a_package_manager() {
    needs_engine!();
    let sandbox = started(&engine("privileges").await, "a", &workload(IDLE)).await;
    for process in ["1", "self"] {
        let status =
            run(&sandbox, &format!("grep -E '^(CapBnd|NoNewPrivs|Seccomp):' /proc/{process}/status")).await;
        assert_eq!(status, "CapBnd:\t00000000200404fb\nNoNewPrivs:\t0\nSeccomp:\t2\n");
    }
    for forbidden in
        ["mount -t tmpfs none /root", "mknod /node c 1 3", "ip link set eth0 down", "hostname other"]
    {
        let output = run(&sandbox, &format!("{forbidden} 2>&1")).await.to_lowercase();
        assert!(output.contains("not permitted") || output.contains("denied"), "{forbidden}: {output}");
    }
    assert_eq!(run(&sandbox, "touch /tmp/f && chown nobody /tmp/f && su nobody -c 'id -u'").await, "65534\n");
    let sources = inspected("privileges", "a", "{{range .Mounts}}{{.Source}} {{end}}");
    assert!(sources.split_whitespace().all(|source| ["sysfs", "cgroup"].contains(&source)), "{sources}");

    // The init adopts an orphan, and reaps it.
    let orphan = run(&sandbox, "(true & echo $!)").await;
    let is_gone = format!("[ -e /proc/{} ] || echo gone", orphan.trim());
    eventually_async("the orphan is reaped", async || run(&sandbox, &is_gone).await == "gone\n").await;
}

#[tokio::test]
async fn memory_is_limited() {
    needs_engine!();
    let engine = engine("memory").await;
    let taking = |size| Workload {
        memory_bytes: 64 * MIB,
        ..workload(&format!("exec dd if=/dev/zero of=/dev/null count=1 bs={size}"))
    };
    assert_eq!(ending(&started(&engine, "within", &taking("32M")).await).await, (0, None));
    let (code, reason) = ending(&started(&engine, "over", &taking("96M")).await).await;
    assert!(code == 137 && reason.unwrap().contains("out of memory"));
    let unlimited = Workload { memory_bytes: 0, ..workload(IDLE) };
    assert!(complaint(engine.sandbox("zero").create(&unlimited).await).contains("16 MiB of memory"));
}

#[tokio::test]
async fn a_gibibyte_of_shared_memory_can_be_had_and_no_more() {
    needs_engine!();
    let script = "fallocate -l 1G /dev/shm/all && echo full; echo more > /dev/shm/more";
    let workload = Workload { memory_bytes: 1280 * MIB, shared_memory_bytes: 1024 * MIB, ..workload(script) };
    let sandbox = started(&engine("shared").await, "a", &workload).await;
    let output = printed(&sandbox).await;
    assert!(output.contains("full\n") && output.contains("No space left"), "{output}");
    sandbox.remove().await.unwrap();
}

#[tokio::test]
async fn processes_and_cpus_are_limited() {
    needs_engine!();
    let script = "cat /sys/fs/cgroup/cpu.max /sys/fs/cgroup/cpu/cpu.cfs_quota_us 2>/dev/null
        for n in $(seq 400); do sleep 3600 & echo $n; done";
    let sandbox =
        started(&engine("processes").await, "a", &Workload { cpus: Some(1), ..workload(script) }).await;
    let output = printed(&sandbox).await;
    assert!(output.starts_with("100000") || output.contains("\n100000"), "{output}");
    assert!(
        output.contains("\n250\n") && !output.contains("\n256\n") && output.contains("can't fork"),
        "{output}"
    );
}

#[tokio::test]
async fn all_that_a_job_writes_counts_towards_its_disk_and_is_wiped() {
    needs_engine!();
    let (engine, root, image) =
        (engine("disk").await, tempfile::tempdir().unwrap(), "localhost/ionet/volume");
    install_busybox(root.path()).unwrap();
    HOST.import(image, root.path(), &["VOLUME /data"]).unwrap();
    let sandbox =
        started(&engine, "a", &Workload { image: image.into(), disk_bytes: 10 * MIB, ..workload(IDLE) })
            .await;

    // Holes and second links take no disk.
    run(&sandbox, "head -c 6000000 /dev/zero > /layer; ln /layer /link; truncate -s 1G /holes").await;
    assert_eq!(sandbox.enforce_disk_limit().await.unwrap(), None);
    run(&sandbox, "head -c 6000000 /dev/zero > /data/volume").await;
    let reason = eventually_async("it is killed", async || sandbox.enforce_disk_limit().await.unwrap()).await;
    assert_eq!(reason, "it wrote more than its 10.0 MiB of disk");
    let after_restart = crate::harness::engine("disk").await.sandbox("a");
    assert_eq!(ending(&after_restart).await, (137, Some(reason)));

    let files_on_host = || {
        let mut find = std::process::Command::new("find");
        find.arg(HOST.home()).args("-type f -size +1M ( -name layer -o -name volume )".split(' '));
        String::from_utf8(find.output().unwrap().stdout).unwrap().lines().count()
    };
    assert_eq!(files_on_host(), 2);
    after_restart.remove().await.unwrap();
    assert_eq!(files_on_host(), 0);
    assert_eq!(sandbox.state().await.unwrap(), State::Missing);
    for listing in [&["ps", "--all"][..], &["volume", "ls"]] {
        assert!(!HOST.client(listing).unwrap().contains("ionet.disk."));
    }
}

#[tokio::test]
async fn nothing_can_be_hidden_past_the_longest_path() {
    needs_engine!();
    let sandbox = started(&engine("deep").await, "a", &workload(IDLE)).await;
    let nest = "name=$(printf %0200d 0); mkdir /deep; for n in $(seq 25); do mkdir /outer; mv /deep /outer/$name; mv /outer /deep; done";
    assert_eq!(run(&sandbox, nest).await, "");
    assert!(sandbox.enforce_disk_limit().await.unwrap().unwrap().contains("nested too deep"));
    sandbox.remove().await.unwrap();
}

#[tokio::test]
async fn a_long_log_is_read_whole_and_its_disk_given_back() {
    needs_engine!();
    let sandbox =
        started(&engine("flood").await, "a", &workload("yes $(printf %04000d 0) | head -n 20000")).await;
    assert_eq!(ending(&sandbox).await, (0, None));
    let all = lines(&sandbox, None, false).await;
    assert_eq!(all.iter().map(|line| line.text.len()).sum::<usize>(), 20_000 * 4_001);
    assert!(lines(&sandbox, Some(&all[all.len() - 500].at), false).await == all[all.len() - 499..]);
    if is_podman() {
        let log = fs::metadata(inspected("flood", "a", "{{.HostConfig.LogConfig.Path}}")).unwrap();
        assert!(log.blocks() * 512 < 5 * MIB);
    }
    sandbox.remove().await.unwrap();
}

#[tokio::test]
async fn a_jobs_root_is_not_the_hosts_where_the_engine_can_see_to_that() {
    needs_engine!();
    let engine = engine("users").await;
    let sandbox = started(&engine, "a", &workload(IDLE)).await;
    let on_host = fs::metadata(format!("/proc/{}", inspected("users", "a", "{{.State.Pid}}"))).unwrap();
    assert_eq!([on_host.uid() != 0, engine.isolates_root()], [is_podman(); 2]);
    assert_eq!(
        run(&sandbox, "id -u; touch /bin/new && chown 1000000 /bin/new; stat -c %u /bin/new").await,
        "0\n1000000\n"
    );
}

#[tokio::test]
async fn a_job_learns_nothing_of_the_hosts_network() {
    needs_engine!();
    let sandbox = started(&engine("names").await, "a", &workload(IDLE)).await;
    let names = run(&sandbox, "cut -f2 /etc/hosts | cut -d' ' -f1 | grep -v '^ionet\\.' | sort -u").await;
    assert_eq!(names, "localhost\nnode\n");
    assert_eq!(run(&sandbox, "env | grep -i proxy; ls /sys/class/net").await, "eth0\nlo\n");
}

#[tokio::test]
async fn a_job_that_takes_far_more_than_its_disk_at_once_is_noticed_at_once() {
    needs_engine!();
    let sandbox = started(&engine("surge").await, "a", &Workload { disk_bytes: MIB, ..workload(IDLE) }).await;
    run(&sandbox, "fallocate -l 2G /all").await;
    assert!(sandbox.disk_is_filling_fast());
    assert!(sandbox.enforce_disk_limit().await.unwrap().unwrap().contains("more than its 1.0 MiB"));
    sandbox.remove().await.unwrap();
}

#[tokio::test]
#[ignore = "TMPDIR must be on XFS with project quotas; docs/reference/sandbox.md has the command"]
async fn on_xfs_the_disk_limit_is_a_quota() {
    let sandbox = started(&engine("quota").await, "a", &Workload { disk_bytes: MIB, ..workload(IDLE) }).await;
    assert_eq!(run(&sandbox, "fallocate -l 200M /within 2>&1").await, "");
    assert!(run(&sandbox, "fallocate -l 100M /over 2>&1").await.contains("No space left"));
}
