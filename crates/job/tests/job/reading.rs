use std::collections::BTreeMap;

use ionet_job::topology::{Heal, Otherwise, SavedState};
use ionet_job::{Input, Job, Size, Spec, Store, StoreKeys, Topology};

use crate::{Project, SECRET};

fn documented() -> &'static str {
    let page = include_str!("../../../../docs/reference/job-file.md");
    page.split("```").find_map(|block| block.strip_prefix("yaml\n")).unwrap()
}

fn variables(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

#[test]
fn the_documented_job_is_read_whole() {
    let project = Project::new();
    let from = project.folder.path().canonicalize().unwrap().join("train.py");
    let store = Store {
        style: None,
        endpoint: "https://s3.us-east-1.amazonaws.com".into(),
        region: "us-east-1".into(),
        bucket: "acme-runs".into(),
        prefix: "finetune/".into(),
        access_key: String::new(),
        secret_key: String::new(),
        session_token: None,
    };
    let expected = Job {
        name: Some("finetune".into()),
        machine: "gpu=h100 gpus>=8".into(),
        size: Size::Nodes(1),
        hours: 6,
        commit: false,
        budget: Some(150_000_000),
        max_price: None,
        pay_in: "usdc".into(),
        forwards: vec![6006],
        public_ports: vec![],
        inputs: vec![Input { from, to: "/work/train.py".into() }],
        remote_inputs: vec![],
        retries: 0,
        secret_sources: vec!["$HF_TOKEN".into()],
        shell_keys: Some(StoreKeys {
            access_key: "id".into(),
            secret_key: SECRET.into(),
            session_token: None,
        }),
        spec: Spec {
            version: 1,
            image: "ghcr.io/acme/train:1.4".into(),
            command: ["/bin/sh", "-c", "python train.py --out model"].map(Into::into).into(),
            workdir: Some("/work".into()),
            env: variables(&[("EPOCHS", "3")]),
            secrets: variables(&[("HF_TOKEN", SECRET)]),
            has_inputs: true,
            outputs: vec!["/work/model".into()],
            store: Some(store),
            ..Spec::default()
        },
    };
    assert!(project.read(documented()).unwrap() == expected);
}

#[test]
fn any_of_a_clusters_keys_makes_one() {
    let project = Project::new();
    assert_eq!(project.with("ray: false").spec.cluster, None);
    let job = project.with("gpus: 16\nmachine: gpu=h100\nray: yes\nports: [8265, 80]");
    assert_eq!((job.size, job.forwards), (Size::Gpus(16), vec![80, 8265, 10001]));
    assert_eq!(
        job.spec.cluster,
        Some(Topology { ray: true, machine: "gpu=h100".into(), ..Topology::default() })
    );

    let job =
        project.with("workdir: /w\nstore: s3://runs\nstate: ckpt/\nheal: {within: 1h, Otherwise: Shrink}");
    let Topology { heal, state, .. } = job.spec.cluster.unwrap();
    assert_eq!(heal, Heal { after_seconds: 20, within_seconds: 3_600, otherwise: Otherwise::Shrink });
    assert_eq!(state, Some(SavedState { path: "/w/ckpt".into(), every_seconds: 300, named: None }));
}

#[test]
fn a_committed_cluster_looks_for_a_replacement_until_a_held_forfeit_is_freed() {
    let within = |keys| Project::new().with(keys).spec.cluster.unwrap().heal.within_seconds;
    let keys = [
        "nodes: 2",
        "nodes: 2\ncommit: true",
        "commit: true\nheal: {after: 5s}",
        "commit: true\nheal: {within: 1m}",
    ];
    assert_eq!(keys.map(within), [600, 2_400, 2_400, 60]);
}

#[test]
fn how_it_was_saved_changes_nothing() {
    let (project, clean) = (Project::new(), documented());
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let variants: [Vec<u8>; _] = [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.into(),
        clean.replace('\n', "\r").into(),
        clean.replace('\n', "  \n\n").into(),
        clean.replace('\n', " # note\n").into(),
        clean.trim_end().into(),
        format!("{clean}\u{1a}").into(),
        format!("---\n{clean}version: 1\ndisk:\n---\n").into(),
        clean
            .replace("image:", "Image:")
            .replace("workdir", "WORK-DIR")
            .replace("hours: ", "Hours :\t")
            .into(),
    ];
    let expected = project.read(clean).unwrap();
    for (at, variant) in variants.iter().enumerate() {
        assert!(project.read(variant).unwrap() == expected, "variant {at}");
    }
    let json = "{\n\t\"image\": \"busybox\",\n\t\"hours\": 1,\n\t\"registry\": null\n}";
    assert!(project.read(json).unwrap() == project.with(""));
}

#[test]
fn values_stay_as_typed() {
    let project = Project::new();
    for typed in ["1.10", "007", "no", "1e3", "0x1F", "1_000", "null", "~", "12:30", "$HOME", "a#b", "é"] {
        let expected = variables(&[("a", "1"), ("A", typed)]);
        assert_eq!(project.with(&format!("env:\n  A: {typed}\n  a: 1")).spec.env, expected);
        assert_eq!(project.with(&format!("env:\n- A={typed}\n- a: 1")).spec.env, expected);
    }
    assert_eq!(
        project.with("command: [run, 1.10, 010, no, ' ']").spec.command,
        ["run", "1.10", "010", "no", " "]
    );
    assert_eq!(project.with("command: |\r\n  one\r\n  \ttwo\r\n").spec.command[2], "one\n\ttwo\n");
    assert_eq!(project.with("name: &run seven\nenv: {RUN: *run}").spec.env["RUN"], "seven");
}

#[test]
fn amounts_are_exact() {
    let project = Project::new();
    for (typed, micro) in
        [("$5", 5_000_000), ("0.29", 290_000), ("5 USD", 5_000_000), ("9007199254.740993", (1 << 53) + 1)]
    {
        let job = project.with(&format!("budget: {typed}\nmaxPrice: '{typed}'"));
        assert_eq!((job.budget, job.max_price), (Some(micro), Some(micro)));
    }
    for (typed, bytes) in [
        ("1GiB", 1 << 30),
        ("50 GB", 50_000_000_000),
        ("2g", 2 << 30),
        ("1.5Ti", 3 << 39),
        ("4.35 MB", 4_350_000),
    ] {
        let spec = project.with(&format!("disk: {typed}\nshared-memory: {typed}")).spec;
        assert_eq!((spec.disk_bytes, spec.shared_memory_bytes), (Some(bytes), Some(bytes)));
    }
    for (typed, hours) in [("010", 10), ("2.0", 2), ("6h", 6), ("3 days", 72), ("120m", 2), ("8784", 8_784)] {
        assert_eq!(project.read(format!("image: a\nhours: {typed}")).unwrap().hours, hours);
    }
}

#[test]
fn terms_and_ports_are_read() {
    let job = Project::new().with(
        "machine: [gpu=t4, price<1]\ncommit: Yes\npay_in: $IO\n\
         ports: [8888, {port: 8000, public: true}, {port: 22, public: no}, 8000/tcp]",
    );
    assert_eq!((job.machine.as_str(), job.commit, job.pay_in.as_str()), ("gpu=t4 price<1", true, "$IO"));
    assert_eq!((job.forwards, job.public_ports), (vec![8888, 22, 8000], vec![8000]));
}

#[test]
fn inputs_arrive_where_the_docs_say() {
    let project = Project::new();
    let folder = project.folder.path().canonicalize().unwrap();
    for (typed, from, to) in [
        ("data/rows.csv", "data/rows.csv", "/work/data/rows.csv"),
        ("./data/", "data", "/work/data"),
        (".", "", "/work"),
        ("data/../train.py", "train.py", "/work/train.py"),
        ("~/rows.csv", "data/rows.csv", "/work/rows.csv"),
        ("{from: data, to: /data/}", "data", "/data"),
        ("data:/data", "data", "/data"),
        ("{from: train.py, to: /app/}", "train.py", "/app/train.py"),
        ("{from: train.py, to: .}", "train.py", "/work/train.py"),
        ("{from: train.py, to: main.py}", "train.py", "/work/main.py"),
    ] {
        let inputs = project.with(&format!("workdir: /work/\ninputs:\n- {typed}")).inputs;
        assert_eq!(inputs, [Input { from: folder.join(from), to: to.into() }], "{typed}");
    }
}

#[test]
fn secrets_come_from_variables_and_files() {
    let project = Project::new();
    let job = project.with(
        "secrets:\n  HF_TOKEN:\n  A: $HF_TOKEN\n  B: ${HF_TOKEN}\n  C: {file: token}\n\
         registry: {username: $oauthtoken, password: {file: token}}",
    );
    assert_eq!(job.spec.secrets, variables(&["HF_TOKEN", "A", "B", "C"].map(|name| (name, SECRET))));
    let login = job.spec.registry.unwrap();
    assert_eq!([login.username, login.password], ["$oauthtoken", SECRET]);
    assert_eq!(job.secret_sources, [project.folder.path().join("token").to_str().unwrap(), "$HF_TOKEN"]);
    assert_eq!(project.with("secrets: [HF_TOKEN]").spec.secrets["HF_TOKEN"], SECRET);
}

#[test]
fn the_file_outranks_the_aws_variables_and_keys_are_never_mixed() {
    let mut project = Project::new();
    project.variables.extend([
        ("AWS_DEFAULT_REGION", "auto"),
        ("AWS_ENDPOINT_URL", "http://other.example"),
        ("AWS_ENDPOINT_URL_S3", "http://s3.example:9000/"),
        ("AWS_SESSION_TOKEN", "temporary"),
    ]);
    let read = |store: &str| {
        let job = project.with(&format!("outputs: /out\nstore: {store}"));
        let store = job.shell_keys.into_iter().fold(job.spec.store.unwrap(), Store::with_keys);
        [
            store.endpoint,
            store.region,
            store.prefix,
            store.access_key,
            store.session_token.unwrap_or_default(),
        ]
    };
    assert_eq!(read("s3://runs"), ["http://s3.example:9000", "auto", "", "id", "temporary"]);
    assert_eq!(
        read(
            "{url: s3://runs/a//b/, endpoint: r2.example, region: eu, access_key: $HF_TOKEN, secret_key: $HF_TOKEN}"
        ),
        ["https://r2.example", "eu", "a/b/", SECRET, ""]
    );
}

#[test]
fn keys_that_the_file_does_not_name_stay_out_of_the_spec() {
    let mut project = Project::new();
    project.variables.push(("AWS_SESSION_TOKEN", SECRET));
    assert!(!project.with("outputs: /out\nstore: s3://runs/a").spec.to_json().contains(SECRET));
}

#[test]
fn a_variable_is_empty_if_the_file_says_so() {
    let project = Project::new();
    for lines in ["env: {A: ''}", "env:\n- A="] {
        assert_eq!(project.with(lines).spec.env, variables(&[("A", "")]));
    }
}

#[test]
fn a_grace_is_in_the_spec_only_if_the_file_sets_one() {
    let project = Project::new();
    assert_eq!(project.with("grace: 5m").spec.grace_seconds, Some(300));
    assert!(!project.with("").spec.to_json().contains("grace"));
}

#[test]
fn merge_keys_work_and_a_mappings_own_keys_outrank_them() {
    let job = Project::new().with("x-usual: &usual {A: 1, B: 2}\nenv:\n  <<: *usual\n  B: 3\n");
    assert_eq!(job.spec.env, [("A".into(), "1".into()), ("B".into(), "3".into())].into());
}

#[test]
fn an_images_own_program_and_an_unattended_run_are_described() {
    let job = Project::new().with("args: --name 'a b'\nuser: 1000\nidle: 30m\nretries: 3\nvolume: /data\n");
    assert_eq!((job.spec.args, job.spec.user), (vec!["--name".into(), "a b".into()], Some("1000".into())));
    assert_eq!(
        (job.spec.idle_seconds, job.retries, job.spec.restart.unwrap().most),
        (Some(1_800), 3, Some(3))
    );
    assert_eq!(job.spec.volume.map(|volume| (volume.path, volume.every_seconds)), Some(("/data".into(), 60)));
}
