//! The distribution project's image registry.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::json;

use crate::eventually;
use crate::process::Process;

pub const LOGIN: (&str, &str) = ("renter", "open sesame");
const HTPASSWD: &str = "renter:$2b$04$lqn4onaHBifqVc2gcPZ8Qe235dJqwxnmUuwQGnCueaa56UYYeGb6e";

pub struct Registry {
    _process: Process,
}

impl Registry {
    /// `command` runs `docker-registry`. A later one in the same `folder` has the same images.
    pub fn start(mut command: Command, address: &str, folder: &Path, needs_login: bool) -> Result<Self> {
        let [storage, users, config, log] =
            ["storage", "users", "config.yml", "log"].map(|name| folder.join(name));
        let mut settings = json!({
            "version": 0.1,
            "log": { "accesslog": { "disabled": true } },
            "http": { "addr": address, "relativeurls": true },
            "storage": { "filesystem": { "rootdirectory": storage } },
        });
        if needs_login {
            fs::write(&users, HTPASSWD)?;
            settings["auth"] = json!({ "htpasswd": { "realm": "test", "path": users } });
        }
        fs::write(&config, settings.to_string())?;
        let process = Process::spawn(command.arg("serve").arg(config).stderr(File::create(&log)?))?;
        eventually("docker-registry listens", || {
            fs::read_to_string(&log).is_ok_and(|log| log.contains("listening on"))
        });
        Ok(Self { _process: process })
    }
}
