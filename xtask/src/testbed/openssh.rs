//! An OpenSSH server on loopback, as a peer.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ionet_testkit::engine::locate;
use ionet_testkit::eventually;
use ionet_testkit::process::Process;

pub struct OpenSsh {
    /// For `ssh -F`. It names the server `peer`.
    pub config: PathBuf,
    _server: Process,
}

impl OpenSsh {
    pub fn start(folder: &Path) -> Result<Self> {
        let sshd = locate("sshd").context("install openssh-server and rsync")?;
        let [key, config, server_config] =
            ["key", "peer_config", "sshd_config"].map(|name| folder.join(name));
        let made =
            Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(&key).status()?;
        ensure!(made.success(), "ssh-keygen failed");
        let (key, port) = (key.display(), TcpListener::bind("127.0.0.1:0")?.local_addr()?.port());
        let server = [
            &format!("ListenAddress 127.0.0.1:{port}\nHostKey {key}\nAuthorizedKeysFile {key}.pub"),
            "StrictModes no\nPasswordAuthentication no\nPidFile none\nLogLevel QUIET",
        ];
        let client = [
            &format!("Host peer\nHostName 127.0.0.1\nPort {port}\nIdentityFile {key}"),
            "Ciphers aes128-gcm@openssh.com\nStrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nLogLevel ERROR",
        ];
        fs::write(&server_config, server.join("\n"))?;
        fs::write(&config, client.join("\n"))?;
        // It will not start without this, which only its service makes.
        fs::create_dir_all("/run/sshd")?;
        let server = Process::spawn(Command::new(sshd).arg("-Df").arg(server_config))?;
        eventually("sshd listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Ok(Self { config, _server: server })
    }
}
