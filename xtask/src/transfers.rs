//! Files and commands for a running job, beside OpenSSH and rsync on the same machine.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ionet_testkit::engine::BUSYBOX;
use serde_json::{Map, Value};

use crate::testbed::Network;
use crate::testbed::measure::median;
use crate::testbed::openssh::OpenSsh;

const TURNS: usize = 3;
const EXECS: usize = 21;
const SMALL_FILES: usize = 100_000;
const LARGE_FILES: usize = 100;
const MEMORY_POLL: Duration = Duration::from_millis(250);

struct Bench<'a> {
    network: &'a Network,
    peer: OpenSsh,
    figures: Map<String, Value>,
}

pub fn run(network: &Network) -> Result<Map<String, Value>> {
    network.start_job(BUSYBOX, "name: box\ncommand: [sleep, '3600']\nvolume: {path: /data, every: 1h}")?;
    let mut bench = Bench { network, peer: OpenSsh::start(network.home.path())?, figures: Map::new() };
    bench.exec()?;
    let is_done = AtomicBool::new(false);
    let peak = thread::scope(|scope| {
        let home = network.home.path();
        let peak = scope.spawn(|| peak_rss_mib(home, &is_done));
        let outcome = bench.resave().and_then(|()| bench.small_files());
        is_done.store(true, Ordering::Relaxed);
        outcome.map(|()| peak.join().expect("reading /proc does not panic"))
    })?;
    bench.report("peak_rss_mib", peak, "of any renter's or worker's process; target <= 256");
    Ok(bench.figures)
}

impl Bench<'_> {
    fn report(&mut self, key: &str, figure: f64, note: &str) {
        println!("{key}  {figure:.2}   {note}");
        self.figures.insert(key.into(), figure.into());
    }

    fn ours(&self, arguments: &str) -> Result<f64> {
        seconds(&mut self.network.command(arguments))
    }

    fn shell(&self, script: &str) -> Result<f64> {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(self.network.home.path());
        seconds(command.env("SSH", format!("ssh -F {}", self.peer.config.display())))
    }

    /// A folder of the job's, as its host sees it.
    fn in_job(&self, folder: &str) -> Result<PathBuf> {
        Ok(self.network.hosts[0].process_of_job()?.join("root").join(folder))
    }

    fn exec(&mut self) -> Result<()> {
        self.ours("ssh --config")?;
        let ms = |one: &dyn Fn() -> Result<f64>| {
            anyhow::Ok(1e3 * median((0..EXECS).map(|_| one()).collect::<Result<_>>()?))
        };
        let ours = ms(&|| self.ours("ssh box -- true"))?;
        let (stock, peer) =
            (ms(&|| self.shell("ssh -F .ssh/config box true"))?, ms(&|| self.shell("$SSH peer true"))?);
        self.report(
            "exec_ms",
            ours,
            &format!("by stock ssh {stock:.0}, and OpenSSH to its own server {peer:.0}; target <= 300"),
        );
        Ok(())
    }

    /// The worse of two kinds of change: one file in a hundred, and a hundredth of every file.
    fn resave(&mut self) -> Result<()> {
        let data = self.in_job("data")?;
        let (data, all) = (data.display(), format!("$(seq {LARGE_FILES})"));
        let write = |files: &str, range: &str| {
            let each = format!("dd if=/dev/urandom of={data}/$file bs=500k {range} conv=notrunc status=none");
            self.shell(&format!("for file in {files}; do {each}; done; sync"))
        };
        let rsync =
            || self.shell(&format!(r#"rsync -a --inplace --fsync -e "$SSH" {data}/ "peer:$PWD/mirror""#));
        write(&all, "count=100")?;
        let first = (self.ours("volume save box")?, rsync()?);
        let mut notes = format!("the first save {:.1} and {:.1} s", first.0, first.1);
        let mut worst = 0.0;
        for (kind, files, range) in [("one file", "7", "count=100"), ("every file", &*all, "count=1 seek=40")]
        {
            let turn = |_| {
                // rsync tells files apart by whole seconds.
                thread::sleep(Duration::from_secs(1));
                write(files, range)?;
                Ok((self.ours("volume save box")?, rsync()?))
            };
            let (ours, peer) = medians(turn)?;
            worst = f64::max(worst, ours / peer);
            notes += &format!(", {kind} {ours:.2} and {peer:.2} s");
        }
        self.shell(&format!("rm -r mirror {data}/*"))?;
        self.ours("volume save box")?;
        self.report("volume_resave_vs_rsync", worst, &format!("{notes}; target <= 1.5"));
        Ok(())
    }

    fn small_files(&mut self) -> Result<()> {
        let (home, data) = (self.network.home.path(), self.in_job("data")?);
        make_small_files(&home.join("small"), SMALL_FILES)?;
        let (ours, peer) = medians(|turn| {
            self.shell("sync")?;
            let ours = self.ours(&format!("cluster cp box small :/data/{turn}"))?;
            self.shell(&format!("mkdir untarred-{turn}; sync"))?;
            Ok((ours, self.shell(&format!(r#"tar c small | $SSH peer tar x -C "$PWD/untarred-{turn}""#))?))
        })?;
        self.shell(&format!("rm -r small untarred-* {}/*", data.display()))?;
        make_small_files(&home.join("many"), 10 * SMALL_FILES)?;
        let (sent, saved) = (self.ours("cluster cp box many :/data/many")?, self.ours("volume save box")?);
        let note = format!(
            "{ours:.1} and {peer:.1} s; ten times the files take {sent:.0} s to send and {saved:.0} s to save"
        );
        self.report("small_files_vs_tar_ssh", ours / peer, &format!("{note}; target <= 1.5"));
        Ok(())
    }
}

fn medians(turn: impl FnMut(usize) -> Result<(f64, f64)>) -> Result<(f64, f64)> {
    let (ours, peer) = (0..TURNS).map(turn).collect::<Result<(Vec<_>, Vec<_>)>>()?;
    Ok((median(ours), median(peer)))
}

fn seconds(command: &mut Command) -> Result<f64> {
    let started = Instant::now();
    let output = command.stdin(Stdio::null()).output()?;
    ensure!(output.status.success(), "{:?}: {}", command.get_args(), String::from_utf8_lossy(&output.stderr));
    Ok(started.elapsed().as_secs_f64())
}

/// Of 100 to 2,000 bytes, a thousand to a folder.
fn make_small_files(root: &Path, count: usize) -> Result<()> {
    for number in 0..count {
        let folder = root.join((number / 1_000).to_string());
        if number % 1_000 == 0 {
            fs::create_dir_all(&folder)?;
        }
        fs::write(folder.join(format!("{number}.txt")), format!("{number:>99}\n").repeat(1 + number % 20))?;
    }
    Ok(())
}

/// Over every `ionet` process of that home but the chain's, with the one that fetches saves in the background.
fn peak_rss_mib(home: &Path, is_done: &AtomicBool) -> f64 {
    let mark = format!("IONET_HOME={}\0", home.display());
    let peak_mib = |process: PathBuf| {
        let read = |name| fs::read_to_string(process.join(name)).ok();
        read("status").filter(|status| status.starts_with("Name:\tionet\n"))?;
        (read("environ")?.contains(&mark) && !read("cmdline")?.contains("\0localnet\0")).then_some(())?;
        ionet_testkit::process::peak_mib(process.file_name()?.to_str()?.parse().ok()?).ok()
    };
    let mut most = 0.0;
    while !is_done.load(Ordering::Relaxed) {
        let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
        most = processes.filter_map(|entry| peak_mib(entry.path())).fold(most, f64::max);
        thread::sleep(MEMORY_POLL);
    }
    most
}
