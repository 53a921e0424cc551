//! The entries that make OpenSSH reach a job by its name.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use ionet_job::Slot;
use ionet_job::volume::folder_name;
use ionet_rent::ProgressStore;
use serde_json::json;

use crate::context::Context;
use crate::failure::invalid;
use crate::files;
use crate::output::Output;

const SUFFIX: &str = ".ionet";
/// The server is this very machine's own process, so its key proves nothing. The node's key is checked against the chain.
const OPTIONS: &str = "  User job
  StrictHostKeyChecking no
  UserKnownHostsFile /dev/null
  LogLevel ERROR
  ForwardAgent no
  ForwardX11 no
";

fn own_path(context: &Context) -> Result<PathBuf> {
    Ok(std::path::absolute(context.home().join("ssh_config"))?)
}

fn users_path() -> PathBuf {
    std::env::home_dir().unwrap_or_default().join(".ssh/config")
}

pub async fn install(context: &Context) -> Result<Output> {
    let (own, users, entries) = (own_path(context)?, users_path(), write(context).await?);
    include(&own, &users).with_context(|| format!("cannot write {}", users.display()))?;
    eprintln!(
        "{} now includes these, from {}. Try `ssh NAME`, or `ssh NAME{SUFFIX}`.",
        users.display(),
        own.display()
    );
    Ok(Output::new(entries.trim_end(), json!({"config": entries, "path": own})))
}

/// Adds a new job's name, if the entries have been installed.
pub async fn refresh(context: &Context) -> Result<()> {
    if own_path(context)?.exists() { write(context).await.map(drop) } else { Ok(()) }
}

/// The job and the node that a host stands for: `NAME`, `NAME.ionet` or `node-1.NAME.ionet`.
pub async fn target(context: &Context, host: &str) -> Result<(String, Option<Slot>)> {
    let host = host.strip_suffix(SUFFIX).unwrap_or(host);
    let names = names(context).await?;
    let numbered =
        host.strip_prefix("node-").and_then(|rest| rest.split_once('.')).filter(|_| !names.contains(host));
    let (host, node) =
        numbered.and_then(|(node, rest)| Some((rest, Some(node.parse().ok()?)))).unwrap_or((host, None));
    let name = names.iter().find(|name| *name == host).or(names.iter().find(|name| alias(name) == host));
    Ok((name.map_or(host, String::as_str).into(), node))
}

async fn names(context: &Context) -> Result<BTreeSet<String>> {
    if let Some(cloud) = context.cloud()? {
        let jobs: Vec<ionet_cloud::wire::Job> = cloud.every(&["jobs"], &[("live", "true")]).await?;
        // A teammate chose some of these, and a sweep may have thousands.
        let me = cloud.get::<ionet_cloud::wire::Account>(&["account"], &[]).await?.email;
        return Ok(jobs
            .into_iter()
            .filter(|job| job.member == me && job.sweep.is_none())
            .filter_map(|job| job.name)
            .collect());
    }
    Ok(context.progress_store().rentals().await?.into_iter().filter_map(|(_, record)| record.name).collect())
}

/// A name as a host's, which has no space or pattern in it, and no dot, so that it is no real machine's.
fn alias(name: &str) -> String {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let alias = if is_plain { name.into() } else { folder_name(name).replace('=', "-") };
    if alias.starts_with('-') { format!("job{alias}") } else { alias }
}

async fn write(context: &Context) -> Result<String> {
    let users = std::fs::read_to_string(users_path()).unwrap_or_default();
    let hosts = users.lines().map(|line| line.split([' ', '\t', '=']).filter(|word| !word.is_empty()));
    let taken: BTreeSet<&str> = hosts
        .flat_map(|mut words| words.next().filter(|key| key.eq_ignore_ascii_case("host")).map(|_| words))
        .flatten()
        .collect();
    // A job must not take the place of one of the user's own machines.
    let aliases = names(context).await?.iter().map(|name| alias(name)).collect::<Vec<_>>();
    let aliases = aliases
        .into_iter()
        .map(|alias| if alias == "localhost" || taken.contains(&*alias) { alias + SUFFIX } else { alias });

    let variables = context.as_variables()?.into_iter().map(|(name, value)| format!("{name}={value}"));
    let words = Vec::from_iter(variables.chain([std::env::current_exe()?.display().to_string()]));
    if words.iter().any(|word| word.contains(char::is_control)) {
        return Err(invalid("OpenSSH's configuration cannot hold a path or a URL with a line break"));
    }
    let command = shlex::try_join(words.iter().map(String::as_str))?.replace('%', "%%");
    let hosts = aliases.chain([format!("*{SUFFIX}")]).collect::<Vec<_>>().join(" ");
    let entries = format!("Host {hosts}\n  ProxyCommand env {command} ssh --stdio '%n'\n{OPTIONS}");
    files::write(&own_path(context)?, entries.as_bytes())?;
    Ok(entries)
}

/// It goes first, since a line after a `Host` holds for that host alone.
fn include(own: &Path, users: &Path) -> std::io::Result<()> {
    let line = format!("Include \"{}\"\n", own.display());
    // It may be a link into a repository of dotfiles.
    let real = users.canonicalize().unwrap_or_else(|_| users.into());
    let old = match std::fs::read(&real) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        old => old?,
    };
    if String::from_utf8_lossy(&old).contains(line.trim_end()) {
        return Ok(());
    }
    ionet_support::files::write(&real, &[line.as_bytes(), &old].concat())
}
