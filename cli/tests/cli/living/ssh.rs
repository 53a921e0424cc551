//! Stock OpenSSH and rsync, against an image with no sshd on a host with no open port.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::Command;

use ionet_testkit::eventually;

use super::{Week, printed};
use crate::harness::Process;

impl Week {
    /// OpenSSH finds its home in the password file, so each of its programs is told where the configuration is.
    fn shell(&self, script: &str) -> Command {
        let named =
            r#"ssh() { command ssh -F "$CONFIG" "$@"; }; scp() { command scp -q -F "$CONFIG" "$@"; }"#;
        let (config, mut command) = (self.renter.home.join(".ssh/config"), Command::new("sh"));
        command.args(["-ec", &format!("{named}\n{script}")]).current_dir(&self.laptop);
        command.env("RSYNC_RSH", format!("ssh -F {}", config.display())).env("CONFIG", config);
        command
    }

    pub fn uses_stock_openssh(&self, runs: &str) {
        printed(&mut self.ionet("ssh --config"));
        let config = std::fs::read_to_string(self.renter.home.join(".ssh/config")).unwrap();
        assert_eq!(config.matches("Include").count(), 1, "{config}");
        let run = |script: &str| printed(&mut self.shell(script));

        assert_eq!(run("echo shout | ssh box 'id -un; pwd; tr a-z A-Z'"), "jovyan\n/home/jovyan\nSHOUT\n");
        let failed = self.shell("ssh box.ionet 'echo no >&2; exit 7'").output().unwrap();
        assert_eq!((failed.status.code(), &failed.stderr[..]), (Some(7), &b"no\n"[..]));
        let terminal = run("ssh -tt box 'sleep 0.5; tty'");
        assert!(terminal.starts_with("/dev/pts/"), "{terminal:?}");
        // VS Code sends its script to a shell with no terminal.
        assert_eq!(run("echo 'echo $((6 * 7))' | ssh -T box"), "42\n");

        // Both ways at once, and past every window.
        run("head -c 12000000 /dev/urandom > weights; ssh box cat < weights | cmp - weights");
        run("scp weights box:/data/; scp box:/data/weights back; cmp weights back");
        run("mkdir -p tree/deep; seq 9 > 'tree/deep/a b'; ln -sfn deep tree/link; rm -rf copy");
        run(
            "rsync -a tree/ box:/data/tree; rsync -a box:/data/tree/ copy; diff -r tree copy; test -L copy/link",
        );
        let batch = r"mkdir made\nput tree/deep/a\\ b made/one\nrename made/one made/two\nchmod 600 made/two\nls -1 made\n";
        assert!(run(&format!(r#"printf '{batch}' | sftp -F "$CONFIG" -b - box"#)).ends_with("made/two\n"));
        assert_eq!(run("ssh box stat -c %u:%a made/two"), "1000:600\n");
        assert!(!self.shell("scp weights box:/etc/").output().unwrap().status.success());

        let forward = format!(r#"exec ssh -F "$CONFIG" -N -L "$PWD/{runs}.sock:localhost:8888" box"#);
        let (_forward, socket) =
            (Process::spawn(&mut self.shell(&forward)), self.laptop.path().join(format!("{runs}.sock")));
        eventually("ssh listens", || socket.exists());
        let (mut stream, mut reply) = (UnixStream::connect(socket).unwrap(), String::new());
        stream.write_all(b"GET /runs HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        assert_eq!(reply.matches("run\n").count().to_string(), runs, "{reply}");
    }
}
