//! The files that go into the container and come out of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::node::{Fault, Node, no_advice};
use super::renter::{Files, Renter};
use super::{Input, RemoteInput, remote, values};
use crate::spec::{MAX_OUTPUTS, check_path};
use crate::{Store, Volume};

const MAX_INPUTS: usize = 1_024;
const VOLUME_SAVE_SECONDS: u32 = 60;

/// A path in the container, made absolute and given one spelling.
pub fn in_container(typed: &str, workdir: Option<&str>) -> Result<String, String> {
    let base = match workdir {
        _ if typed.starts_with('~') => return Err(format!("`{typed}` needs a shell; write the whole path")),
        _ if typed.starts_with('/') => "",
        Some(workdir) => workdir,
        None => {
            return Err(format!("`{typed}` is relative, and there is no absolute `workdir` to start from"));
        }
    };
    let parts = base.split('/').chain(typed.split('/')).filter(|part| !["", "."].contains(part));
    let path = format!("/{}", parts.collect::<Vec<_>>().join("/"));
    check_path(&path).map(|()| path).map_err(|error| error.0)
}

/// Those on the renter's machine, and those that the node fetches.
pub fn inputs(
    node: &Node,
    workdir: Option<&str>,
    store: Option<&Store>,
    renter: &Renter,
) -> Result<(Vec<Input>, Vec<RemoteInput>), Fault> {
    let (mut lines, mut local, mut remote) = (BTreeMap::new(), Vec::new(), Vec::new());
    for item in at_most(node, MAX_INPUTS)? {
        let (from, to) = if item.is_map() {
            let fields = item.fields(&["from", "to"], no_advice)?;
            (fields.require("from", Node::text)?, fields.read("to", Node::text)?)
        } else {
            let text = item.text()?;
            let colon = text.rfind(":/").filter(|&colon| !text[colon..].starts_with("://"));
            colon.map_or((text, None), |colon| (&text[..colon], Some(&text[colon + 1..])))
        };
        let to = if from.contains("://") {
            let input = remote_input(from, to, workdir, store, renter).map_err(|cause| item.fault(cause))?;
            &remote.push_mut(input).to
        } else {
            let input = input(local.len(), from, to, workdir, renter).map_err(|cause| item.fault(cause))?;
            &local.push_mut(input).to
        };
        if let Some(other) = lines.insert(to.clone(), item.line) {
            return Err(item.fault(format!("the input on line {other} also goes to {to}")));
        }
    }
    Ok((local, remote))
}

fn remote_input(
    typed: &str,
    to: Option<&str>,
    workdir: Option<&str>,
    store: Option<&Store>,
    renter: &Renter,
) -> Result<RemoteInput, String> {
    let (origin, shown, name) = remote::read(typed, store, renter)?;
    let to = match to {
        Some(to) if !to.ends_with('/') && to != "." => to.into(),
        _ if name.is_empty() || to.or(workdir).is_none() => {
            return Err(format!("say where {shown} goes, with `workdir` or {{from: URL, to: /PATH}}"));
        }
        folder => format!("{}/{name}", folder.unwrap_or(".")),
    };
    Ok(RemoteInput { shown, origin, to: below_root(in_container(&to, workdir)?)? })
}

/// A mapping, or just its `path`.
pub fn saved_folder(node: &Node, workdir: Option<&str>, usual_seconds: u32) -> Result<(String, u32), Fault> {
    let path = |node: &Node| node.parse(|typed| to_keep(typed, workdir));
    if !node.is_map() {
        return Ok((path(node)?, usual_seconds));
    }
    let fields = node.fields(&["path", "every"], no_advice)?;
    let every = fields.parse("every", |text| values::seconds(text, 1))?;
    Ok((fields.require("path", path)?, every.unwrap_or(usual_seconds)))
}

pub fn volume(node: &Node, workdir: Option<&str>) -> Result<Volume, Fault> {
    let (path, every_seconds) = saved_folder(node, workdir, VOLUME_SAVE_SECONDS)?;
    if path.contains(':') {
        return Err(node.fault("give only its path in the container. It belongs to the job's `name`, and no host's folder is mounted"));
    }
    if ["/proc", "/sys", "/dev", "/etc"].iter().any(|kept| Path::new(&path).starts_with(kept)) {
        return Err(node.fault(format!("{path} is the system's; choose a folder like /data")));
    }
    Ok(Volume { path, every_seconds, folder: None })
}

fn input(
    number: usize,
    typed: &str,
    to: Option<&str>,
    workdir: Option<&str>,
    renter: &Renter,
) -> Result<Input, String> {
    if typed.is_empty() {
        return Err("an input is empty; the job file's own folder is `.`".into());
    }
    let (from, is_file) = match renter.files {
        Files::Beside(folder) => on_this_machine(&renter.path(folder, typed))?,
        Files::Sent { inputs: None, .. } => (typed.into(), true),
        Files::Sent { inputs: Some(folder), .. } => sent(&folder.join(number.to_string()))
            .ok_or_else(|| format!("`{typed}` was not sent with the job"))?,
    };
    let name = Path::new(typed).file_name().or(from.file_name()).unwrap_or_default().to_string_lossy();
    let is_below_job_file = !typed.starts_with(['/', '~']) && typed.split('/').all(|part| part != "..");
    let to = match to {
        Some(to) if is_file && matches!(to.rsplit('/').next(), Some("" | ".")) => {
            format!("{to}/{name}")
        }
        Some(to) => to.into(),
        None if workdir.is_none() => {
            return Err(format!("say where `{typed}` goes, with `workdir` or {{from: {typed}, to: /PATH}}"));
        }
        None if is_below_job_file => typed.into(),
        None => name.into(),
    };
    Ok(Input { from, to: below_root(in_container(&to, workdir)?)? })
}

/// Its path, and whether it is a file.
fn on_this_machine(joined: &Path) -> Result<(PathBuf, bool), String> {
    let from = joined.canonicalize().map_err(|error| format!("cannot read {}: {error}", joined.display()))?;
    let is_file = from.is_file();
    if !is_file && !from.is_dir() {
        return Err(format!("{} is neither a file nor a folder", from.display()));
    }
    // Whoever packs it needs to know that what was named is a link.
    let link =
        || Some(std::path::absolute(joined).ok()?.parent()?.canonicalize().ok()?.join(joined.file_name()?));
    Ok((link().filter(|link| link.is_symlink()).unwrap_or(from), is_file))
}

fn sent(folder: &Path) -> Option<(PathBuf, bool)> {
    let entry = std::fs::read_dir(folder).ok()?.next()?.ok()?;
    let kind = entry.file_type().ok().filter(|kind| !kind.is_symlink() && !folder.is_symlink())?;
    Some((entry.path(), kind.is_file()))
}

pub fn outputs(node: &Node, workdir: Option<&str>) -> Result<Vec<String>, Fault> {
    let mut lines = BTreeMap::new();
    let read = |item: &Node| {
        let path = item.parse(|typed| to_keep(typed, workdir))?;
        let name = path.rsplit('/').next().unwrap_or_default();
        match lines.insert(name.to_owned(), item.line) {
            Some(other) => {
                Err(item.fault(format!("the output on line {other} would also be saved as `{name}`")))
            }
            None => Ok(path),
        }
    };
    at_most(node, MAX_OUTPUTS)?.iter().map(read).collect()
}

/// A file or folder that is copied out of the container.
fn to_keep(typed: &str, workdir: Option<&str>) -> Result<String, String> {
    if typed.is_empty() || typed.contains(['*', '?']) {
        return Err("name a file or a folder, with no wildcard".into());
    }
    below_root(in_container(typed, workdir)?)
}

fn below_root(path: String) -> Result<String, String> {
    if path == "/" { Err("name a path below `/`".into()) } else { Ok(path) }
}

fn at_most(node: &Node, limit: usize) -> Result<&[Node], Fault> {
    match node.items().get(limit) {
        Some(extra) => Err(extra.fault(format!("a job may have {limit}; name a folder instead"))),
        None => Ok(node.items()),
    }
}
