use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{Network, User, text};

/// The report, once its exit status and error are seen to agree with its faults.
fn selftest(user: &User, arguments: &str) -> Value {
    let mut command = user.command(&format!("worker selftest {arguments} --json"));
    // So that a machine with GPUs behaves as one without, and a test can supply a driver.
    let output = command.env("CUDA_VISIBLE_DEVICES", "").env("LD_LIBRARY_PATH", &user.home).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let has_faults = !report["faults"].as_array().unwrap().is_empty();
    assert_eq!(output.status.code(), Some(has_faults.into()), "{report}");
    assert_eq!(report["error"]["name"] == "SelftestFailed", has_faults);
    report
}

#[test]
fn a_gpu_class_without_a_gpu_is_a_fault_with_a_fix_and_needs_no_network_or_key() {
    let home = TempDir::new().unwrap();
    let user = User::new(home.path());
    let report = selftest(&user, "--class H100");
    assert_eq!(report["class"]["compute_mark_ops_per_second"], 1_106_000_000_000_000u64);
    assert_eq!(report["runs"].as_array().unwrap().len(), 0);
    let fault = &report["faults"][0];
    assert!(["NoDriver", "DriverFault"].contains(&text(&fault["name"])), "{report}");

    let shown =
        user.command("worker selftest --class h100").env("CUDA_VISIBLE_DEVICES", "").output().unwrap();
    assert!(String::from_utf8_lossy(&shown.stdout).contains(text(&fault["fix"])));
    assert!(user.fails("worker selftest --class h1000", "UnknownClass").contains("`h100`"));
    user.fails("worker selftest --from-reports none.json", "UnreadableFile");
    assert_eq!(user.command("worker").output().unwrap().status.code(), Some(2));
}

#[test]
fn marks_that_no_host_meets_are_calibrated_by_the_command_that_the_self_test_prints() {
    let network = Network::start(0);
    let (authority, supplier) = (network.role("authority"), network.user("supplier"));
    let device = supplier.register("host", "--price 0.1");
    let enact = |proposal: &str| {
        authority.run(proposal);
        network.advance("48h --jump");
        authority.run("admin apply");
    };
    // Steps this small reach their limit long before any deadline.
    enact(&format!("admin class cpu --pages 8 --matrix-rows 1 --compute-mark {}", 10u64.pow(18)));

    let slow = selftest(&supplier, &format!("--device {device} --calibrate --runs 2"));
    assert_eq!([&slow["class"]["pages"], &slow["processors"]], [8, 1]);
    assert!(text(&slow["runs"][1]["verdict"]).contains("under its class's mark"), "{slow}");
    assert!(slow["faults"].as_array().unwrap().iter().any(|fault| fault["name"] == "TooSlow"));

    let file = supplier.home.join("report.json");
    std::fs::write(&file, slow.to_string()).unwrap();
    let calibration =
        &authority.run(&format!("worker selftest --from-reports {}", file.display()))["calibration"];
    assert_eq!(calibration, &slow["calibration"]);
    enact(text(&calibration["command"]).strip_prefix("ionet ").unwrap());

    let calibrated = selftest(&supplier, "--device host");
    assert_eq!(calibrated["class"]["calibrated"], true);
    for mark in ["memory_mark_bytes_per_second", "compute_mark_ops_per_second"] {
        assert_eq!(calibrated["class"][mark], calibration[mark]);
    }
    assert_eq!(calibrated["runs"][0]["verified"], true);
}

#[test]
fn what_the_cuda_driver_lacks_is_told_apart() {
    for (start_status, fault) in [(100, "DriverFault"), (0, "TooFewProcessors")] {
        let home = TempDir::new().unwrap();
        let driver = format!(
            "int cuInit(unsigned flags) {{ return {start_status}; }}
             int cuDeviceGetCount(int *count) {{ return *count = 0; }}
             int cuGetErrorName(int error, const char **name) {{ *name = \"stand-in\"; return 0; }}
             int cuGetErrorString(int error, const char **text) {{ return cuGetErrorName(error, text); }}"
        );
        std::fs::write(home.path().join("cuda.c"), driver).unwrap();
        let mut compile = Command::new("cc");
        compile.args(["-shared", "-fPIC", "-o", "libcuda.so", "cuda.c"]).current_dir(&home);
        assert!(compile.status().unwrap().success());
        let report = selftest(&User::new(home.path()), "--class t4 --processors 1");
        assert_eq!(report["faults"][0]["name"], fault, "{report}");
    }
}
