use ionet_job::Job;

use crate::{LEAST, Project, SECRET};

/// Each case is the lines after the least job, the line to blame, and a part of the cause.
fn assert_refused(cases: &[(&str, usize, &str)]) {
    let project = Project::new();
    let mistakes = cases.iter().filter_map(|(lines, line, cause)| {
        let error = project.read(format!("{LEAST}{lines}\n")).err().map(|error| error.to_string());
        let error = error.unwrap_or_else(|| "accepted".into());
        let is_right = error.contains(&format!("job.yaml, line {line}: ")) && error.contains(cause);
        (!is_right || error.contains(SECRET)).then(|| format!("{lines:.80?}: {error}\n"))
    });
    let mistakes: String = mistakes.collect();
    assert!(mistakes.is_empty(), "{mistakes}");
}

#[test]
fn an_unknown_or_repeated_key_gets_its_line() {
    assert_refused(&[
        ("\n# note\ncomand: ls", 5, "there is no key `comand`; did you mean `command`?"),
        ("Max-Prise: 3", 3, "did you mean `max_price`?"),
        ("shm_size: 1g", 3, "did you mean `shared_memory`?"),
        ("gpu: h100", 3, "`machine: gpu=h100"),
        ("colour: red", 3, "the keys are image, hours"),
        ("ports:\n- port: 1\n  pubic: true", 5, "ports: there is no key `pubic`; did you mean `public`?"),
        ("Hours: 2", 3, "`hours` is already on line 2"),
        ("env:\n  A: 1\n  A: 2", 5, "A is also set on line 4"),
        ("env: {HF_TOKEN: 1}\nsecrets: [HF_TOKEN]", 4, "also set on line 3"),
        ("nodes: 3\nversion: 2", 4, "version 1, not 2"),
        ("\"\\e[2J\": 1", 3, "no key `?[2J`"),
    ]);
}

#[test]
fn a_cluster_that_cannot_be_built_gets_its_line() {
    assert_refused(&[
        ("nodes: 0", 3, "not a whole number from 1 to 64"),
        ("nodes: 65", 3, "from 1 to 64"),
        ("gpus: 1.5", 3, "not a whole number"),
        ("nodes: 2\ngpus: 16", 4, "give `nodes` or `gpus`"),
        ("replicas: 2", 3, "did you mean `nodes`?"),
        ("heal:\n  after: 20", 4, "like 30s or 5m"),
        ("heal: {after: 1s}", 3, "from 5s"),
        ("heal: {otherwise: wait}", 3, "neither stop nor shrink"),
        ("state: /work/state", 3, "needs a `store`"),
        ("store: s3://runs\nstate: /work/*", 4, "no wildcard"),
    ]);
}

#[test]
fn no_key_loosens_the_confinement() {
    for key in
        ["privileged", "volumes", "network", "network_mode", "cap-add", "Devices", "securityContext", "ipc"]
    {
        assert_refused(&[(&format!("{key}: host"), 3, "cannot loosen its confinement")]);
    }
}

#[test]
fn what_yaml_would_misread_is_named() {
    assert_refused(&[
        ("env:\n\tA: 1", 4, "a tab"),
        ("env:\n  A: 1\n\tB: 2", 5, "a tab"),
        ("ports:\n\t- 80", 4, "a tab"),
        ("env:\n\u{a0}\u{a0}A: 1", 4, "no-break spaces"),
        ("name:\u{a0}a\nbudget: 1", 3, "no-break space"),
        ("command: “ls -l”", 3, "curly quotes"),
        ("command: echo loss: 3", 3, "quote a value"),
        ("command:\n- echo\n- loss: 3", 5, "put it in quotes"),
        ("env: {A: !abc }", 3, "in quotes"),
        ("env:\n  A: &abc", 4, "in quotes"),
        ("env:\n  A=1\n  B=2", 4, "a line of its own"),
        ("env:\n- name: A\n  value: 1", 4, "Kubernetes"),
        ("env: [HOME]", 3, "goes under `secrets`"),
        ("name: a\0\nbudget: 5", 3, "control character"),
        ("---\nimage: other", 3, "a second document"),
    ]);
}

#[test]
fn a_doubtful_value_is_never_guessed() {
    assert_refused(&[
        ("budget: 1,000", 3, "budget: `1,000` is not an amount"),
        ("budget: -5", 3, "not an amount"),
        ("budget: 1e3", 3, "not an amount"),
        ("budget: 0", 3, "over $0"),
        ("max_price: 0.0000001", 3, "decimal places"),
        ("disk: 50", 3, "with a unit"),
        ("disk: 0GB", 3, "nothing"),
        ("disk: 9999999TiB", 3, "too large"),
        ("commit: maybe", 3, "neither true nor false"),
        ("machine: {gpu: h100}", 3, "write a filter"),
        ("ports: [65536]", 3, "not a TCP port"),
        ("ports: ['8080:80']", 3, "only the container's"),
        ("ports:\n- 80\n- 80", 5, "twice"),
        ("ports: [{public: true}]", 3, "`port` is required"),
    ]);
    let project = Project::new();
    for (file, cause) in [
        ("", "it is empty"),
        ("- a", "`key: value` lines"),
        ("hours: 1", "`image` is required"),
        ("image: a", "`hours` is required"),
        ("image: a b\nhours: 1", "line 1: image: \"a b\" is not an image's name"),
        ("image: a\nhours: 1.5", "round up"),
        ("image: a\nhours: 90m", "round up"),
        ("image: a\nhours: 0", "from 1 to 8784"),
        ("image: a\nhours: 4294967297", "from 1 to 8784"),
    ] {
        let error = project.read(file).err().unwrap().to_string();
        assert!(error.contains(cause), "{file:?}: {error}");
    }
    let missing = Job::read(&project.folder.path().join("absent.yaml")).err().unwrap();
    assert!(missing.to_string().contains("absent.yaml: No such file"));
}

#[test]
fn paths_must_exist_and_be_unambiguous() {
    assert_refused(&[
        ("workdir: work", 3, "is relative"),
        ("inputs: [absent:/a]", 3, "No such file"),
        ("inputs: [train.py]", 3, "say where `train.py` goes"),
        ("inputs: [/dev/null:/a]", 3, "neither a file nor a folder"),
        ("inputs: [data:/a/../etc]", 3, "without `..`"),
        ("inputs: [data:/]", 3, "below `/`"),
        ("inputs:\n- data:/a\n- train.py:/a", 5, "line 4 also goes to /a"),
        ("outputs: [model]", 3, "no absolute `workdir`"),
        ("outputs: [/out/*.pt]", 3, "no wildcard"),
        ("outputs:\n- /a/log\n- /b/log/", 5, "also be saved as `log`"),
        ("store: s3://runs", 3, "under `outputs`"),
        ("outputs: /a\nstore: https://runs.example/a", 4, "s3://BUCKET/PREFIX"),
        ("outputs: /a\nstore: s3://runs/../other", 4, "no `.` or `..`"),
    ]);
}

#[test]
fn a_secret_in_the_file_is_refused_and_not_repeated() {
    assert_refused(&[
        ("secrets: {A: hunter2}", 3, "holds no secrets"),
        ("secrets: {A: $hunter2!}", 3, "holds no secrets"),
        ("secrets: [A=hunter2]", 3, "a variable's name"),
        ("secrets: [UNSET]", 3, "UNSET is not set"),
        ("secrets: {A: {file: absent}}", 3, "No such file"),
        ("secrets: {A: {file: train.py}}", 3, "is empty"),
        ("registry:\n  username: me\n  password: hunter2", 5, "registry: password: a job file holds no"),
        ("outputs: /a\nstore: s3://id:hunter2@runs", 4, "s3://BUCKET/PREFIX"),
        ("outputs: /a\nstore: {url: s3://runs, endpoint: 'https://id:hunter2@s3.example'}", 4, "no keys"),
        ("outputs: /a\nstore: {url: s3://runs, secret_key: $HF_TOKEN}", 4, "both"),
    ]);
}

#[test]
fn size_and_nesting_are_limited() {
    let level = |at: usize| format!("&a{at} [{}]", vec![format!("*a{}", at - 1); 9].join(", "));
    let laughs = format!("command: [&a0 ha, {}]", (1..12).map(level).collect::<Vec<_>>().join(", "));
    let public = (1..=17).map(|port| format!("\n- {{port: {port}, public: true}}")).collect::<String>();
    assert_refused(&[
        (&laughs, 3, "too many values"),
        (&format!("command:\n{}a", "- ".repeat(100_000)), 4, "over 16 levels"),
        (&format!("command: {}", "[".repeat(100_000)), 3, ""),
        (&format!("ports:{public}"), 20, "16 public ports"),
    ]);
    let project = Project::new();
    for (bytes, cause) in [(300 << 10, "256 KiB"), (1 << 20, "over 1 MiB")] {
        let error = project.read(format!("{LEAST}command: {}", "a".repeat(bytes))).err().unwrap();
        assert!(error.cause.contains(cause), "{error}");
    }
}

#[test]
fn a_variable_with_no_value_is_refused_with_a_hint() {
    assert_refused(&[
        ("env:\n  A: 1\n  HF_TOKEN:", 5, "goes under `secrets`"),
        ("env:\n- HF_TOKEN:", 4, "goes under `secrets`"),
        ("env: {HF_TOKEN}", 3, "goes under `secrets`"),
        ("env:\n  HF_TOKEN: ${HF_TOKEN}", 4, "goes under `secrets`"),
        ("env:\n- HF_TOKEN=$HF_TOKEN", 4, "goes under `secrets`"),
    ]);
}

#[test]
fn a_secret_where_its_source_belongs_is_not_repeated() {
    let token = format!("hf_{SECRET}QwErTyUiOpAsDfGhJkLzXcVbNm");
    for source in ["{env: TOKEN}", "{file: TOKEN}", "$TOKEN"] {
        assert_refused(&[(&format!("secrets:\n  A: {}", source.replace("TOKEN", &token)), 4, "***")]);
    }
    assert_refused(&[(&format!("secrets: [{token}]"), 3, "is not set")]);
}

#[test]
fn a_point_that_could_separate_thousands_is_refused() {
    assert_refused(&[
        ("disk: 1.024GB", 3, "ambiguous"),
        ("shared_memory: 2.048 MiB", 3, "ambiguous"),
        ("gpus: 1.000", 3, "ambiguous"),
    ]);
    assert!(Project::new().read("image: a\nhours: 1.000").err().unwrap().cause.contains("ambiguous"));
}

#[test]
fn a_name_that_reverses_text_is_refused() {
    assert_refused(&[("name: a\u{202e}b", 3, "printable"), ("\u{202e}a: 1", 3, "no key `?a`")]);
}

#[test]
fn a_grace_has_a_unit_and_a_limit() {
    assert_refused(&[("grace: 11m", 3, "from 0s to 10m"), ("grace: 30", 3, "like 30s or 5m")]);
    let spec = ionet_job::Spec { grace_seconds: Some(601), ..Project::new().with("").spec };
    assert!(spec.check().unwrap_err().0.contains("10 minutes"));
}

#[test]
fn what_other_tools_would_take_is_named_for_what_it_is() {
    assert_refused(&[
        ("services:\n  web: {image: nginx}", 3, "this is a Compose file"),
        ("command: [echo a, echo b]", 3, "write one string"),
        ("command: echo\nargs: [a]", 3, "takes no `args`"),
        ("autostop: 5m", 3, "did you mean `idle`?"),
        ("restart: sometimes", 3, "on-failure:COUNT"),
        ("workdir: /work\ninputs: ['gs://bucket/data']", 4, "`gs://` cannot be fetched"),
        ("workdir: /work\ninputs: ['https://me:hunter2@example.org/a']", 4, "take the login out"),
    ]);
}
