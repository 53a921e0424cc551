//! A real container engine with storage of its own, in a network namespace with no route out, for tests
//! and benchmarks. It is Podman, or Docker if `IONET_SCRATCH_ENGINE=docker`. It takes root. Its
//! containers end and its files go when it is dropped, and also if this process is killed.

mod lan;
mod registry;

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
pub use lan::{Cable, HUB, Lan};
pub use registry::{LOGIN, Registry};
use tempfile::{NamedTempFile, TempDir};

use crate::{cluster_image, eventually, skip};

/// An image that every scratch engine has, with all of BusyBox's programs in /bin.
pub const BUSYBOX: &str = "localhost/ionet/busybox";
/// The name server that containers are told of. Nothing is there unless a test puts it there.
pub const NAME_SERVER: &str = "192.168.77.53";
/// Where, in the engine's namespace, a test may serve a registry over plain HTTP.
pub const REGISTRY: &str = "127.0.0.1:5000";

/// The folder is removed from outside the namespace, where nothing is mounted in it.
const SUPERVISOR: &str = r#"unshare --mount --net sh serve.sh "$1"; rm -rf "$PWD""#;

pub struct ScratchEngine {
    kind: &'static str,
    folder: TempDir,
    socket: PathBuf,
    supervisor: Child,
}

fn output_of(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {name}: is it installed?"))?;
    ensure!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// Whether a test that needs an engine should return at once. See [`skip`].
pub fn is_missing() -> bool {
    let is_root = fs::metadata("/proc/self").is_ok_and(|process| process.uid() == 0);
    let absent = [kind(), "runc", "nft", "ip", "busybox", "docker-registry"]
        .into_iter()
        .find(|name| locate(name).is_none());
    let need = if is_root { absent } else { Some("root") };
    need.map(|need| skip(format!("{need}, for containers"))).is_some()
}

fn kind() -> &'static str {
    if env::var("IONET_SCRATCH_ENGINE").is_ok_and(|kind| kind == "docker") { "docker" } else { "podman" }
}

/// The same, for a test that needs Docker too.
pub fn either_is_missing() -> bool {
    is_missing() || locate("dockerd").is_none().then(|| skip("Docker, from `.ci/docker`")).is_some()
}

/// It begins with where `.ci/docker` unpacks.
fn search_path() -> OsString {
    let mut path = OsString::from(concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/docker/bin:"));
    path.extend(env::var_os("PATH"));
    path
}

pub fn locate(program: &str) -> Option<PathBuf> {
    env::split_paths(&search_path()).map(|folder| folder.join(program)).find(|file| file.is_file())
}

/// Copies one of this machine's programs to /bin of `root`, with its libraries.
pub fn install_program(root: &Path, name: &str) -> Result<()> {
    let program = locate(name).with_context(|| format!("`{name}` is not on the PATH"))?;
    let libraries = output_of(Command::new("ldd").arg(&program))?;
    for library in libraries.split_whitespace().filter_map(|word| word.strip_prefix('/')) {
        fs::create_dir_all(root.join(library).parent().context("a library has no folder")?)?;
        fs::copy(Path::new("/").join(library), root.join(library))?;
    }
    Ok(fs::copy(program, root.join("bin").join(name)).map(drop)?)
}

/// Fills `root` with BusyBox, as a start for an image.
pub fn install_busybox(root: &Path) -> Result<()> {
    let busybox = locate("busybox").context("`busybox` is not on the PATH: install busybox-static")?;
    for (folder, mode) in [("", 0o755), ("bin", 0o755), ("etc", 0o755), ("root", 0o700), ("tmp", 0o1777)] {
        fs::create_dir_all(root.join(folder))?;
        fs::set_permissions(root.join(folder), fs::Permissions::from_mode(mode))?;
    }
    fs::write(root.join("etc/passwd"), "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n")?;
    fs::write(root.join("etc/group"), "root:x:0:\nnogroup:x:65534:\n")?;
    fs::copy(&busybox, root.join("bin/busybox"))?;
    for program in output_of(Command::new(&busybox).arg("--list"))?.lines().filter(|&name| name != "busybox")
    {
        symlink("busybox", root.join("bin").join(program))?;
    }
    Ok(())
}

fn configure(folder: &Path) -> Result<()> {
    // Podman's own limits on files and processes are above what a confined machine may grant.
    let podman = format!(
        r#"[containers]
default_ulimits = ["nofile=4096:4096", "nproc=16384:16384"]
dns_servers = ["{NAME_SERVER}"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
[network]
network_config_dir = "/run/networks"
"#
    );
    let docker = serde_json::json!({
        "dns": [NAME_SERVER],
        "exec-opts": ["native.cgroupdriver=cgroupfs"],
        "cdi-spec-dirs": [folder.join("cdi")],
    });
    let registries = format!("[[registry]]\nlocation = \"{REGISTRY}\"\ninsecure = true\n");
    fs::create_dir(folder.join(".docker"))?;
    fs::write(folder.join(".docker/config.json"), "{}")?;
    fs::write(folder.join("containers.conf"), podman)?;
    fs::write(folder.join("daemon.json"), docker.to_string())?;
    fs::create_dir(folder.join("cdi"))?;
    fs::create_dir_all(folder.join(".config/containers"))?;
    fs::write(folder.join(".config/containers/registries.conf"), registries)?;
    Ok(fs::write(folder.join("serve.sh"), include_str!("serve.sh"))?)
}

impl ScratchEngine {
    pub fn start() -> Result<Self> {
        Self::start_sharing(kind(), None)
    }

    pub fn docker() -> Result<Self> {
        Self::start_sharing("docker", None)
    }

    /// It also has [`cluster_image::NAME`]. Podman reads that in place, and Docker gets a copy.
    pub fn with_cluster_image() -> Result<Self> {
        let folder = cluster_image::folder().canonicalize().context("run `.ci/cluster-image` first")?;
        let engine = Self::start_sharing(kind(), Some(&folder.join("store")))?;
        if engine.kind == "docker" {
            engine.import(cluster_image::NAME, &folder.join("root"), &["ENV PATH=/opt/python/bin:/bin"])?;
        }
        Ok(engine)
    }

    fn start_sharing(kind: &'static str, images: Option<&Path>) -> Result<Self> {
        let folder = TempDir::with_prefix("engine-")?;
        ensure!(folder.path().metadata()?.uid() == 0, "a scratch engine takes root, to make its namespaces");
        configure(folder.path())?;
        let log = folder.path().join("log");
        let mut command = Command::new("sh");
        command.args(["-c", SUPERVISOR, "sh", kind]).current_dir(folder.path()).env("PATH", search_path());
        command.envs(images.map(|store| ("SHARED_IMAGES", store)));
        // Its own group, so that Ctrl-C does not end it before it has cleaned up.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(File::create(&log)?);
        let log = File::open(log)?;
        let socket = folder.path().join("engine.sock");
        let mut engine = Self { kind, folder, socket, supervisor: command.spawn()? };
        eventually("the engine listens", || {
            if engine.supervisor.try_wait()?.is_some() {
                bail!("{kind} did not start: {}", io::read_to_string(&log)?);
            }
            Ok(UnixStream::connect(&engine.socket).is_ok())
        })?;
        let root = TempDir::new()?;
        install_busybox(root.path())?;
        engine.import(BUSYBOX, root.path(), &[r#"CMD ["sh"]"#])?;
        Ok(engine)
    }

    pub fn socket(&self) -> &Path {
        &self.socket
    }

    /// The engine's home folder, where Podman looks for the host's own logins. Docker finds devices in its `cdi`.
    pub fn home(&self) -> &Path {
        self.folder.path()
    }

    /// The file of the engine's network namespace, which is the host's to a container.
    pub fn network_namespace(&self) -> PathBuf {
        self.folder.path().join("network")
    }

    /// A command that runs in that namespace.
    pub fn on_host(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("nsenter");
        command.arg(format!("--net={}", self.network_namespace().display())).arg(program);
        command
    }

    /// Makes an image of the folder `root`. `changes` are lines of a Dockerfile, such as `VOLUME /data`.
    pub fn import(&self, image: &str, root: &Path, changes: &[&str]) -> Result<()> {
        let file = NamedTempFile::new_in(self.folder.path())?;
        let mut archive = tar::Builder::new(io::BufWriter::new(file.as_file()));
        archive.follow_symlinks(false);
        archive.sparse(false);
        archive.append_dir_all(".", root)?;
        archive.into_inner()?.flush()?;
        let changes = changes.iter().flat_map(|change| ["--change", change]);
        let arguments = ["import"].into_iter().chain(changes).map(OsStr::new);
        self.client(arguments.chain([file.path().as_os_str(), image.as_ref()])).map(drop)
    }

    /// Puts an image that is named for [`REGISTRY`] there.
    pub fn push(&self, image: &str) -> Result<()> {
        // Podman's client may insist on TLS unless it is told otherwise, and Docker's has no such flag.
        self.client(["push", "--tls-verify=false", image]).or_else(|_| self.client(["push", image])).map(drop)
    }

    /// Runs the engine's own command line, as the host's operator would, and gives what it printed.
    pub fn client(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        let mut command = Command::new(self.kind);
        command.arg(if self.kind == "podman" { "--url" } else { "--host" });
        command.arg(format!("unix://{}", self.socket.display())).args(arguments);
        output_of(
            command
                .env("PATH", search_path())
                .env("HOME", self.home())
                .env("REGISTRY_AUTH_FILE", self.home().join(".docker/config.json")),
        )
    }
}

impl Drop for ScratchEngine {
    fn drop(&mut self) {
        drop(self.supervisor.stdin.take());
        self.supervisor.wait().ok();
    }
}
