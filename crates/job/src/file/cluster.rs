//! The keys that make a job a cluster's.

use super::node::{Fault, Fields, Node, no_advice};
use super::{Size, paths, values};
use crate::topology::{Heal, MAX_NODES, Otherwise, SavedState, Topology};

const MAX_GPUS: u16 = MAX_NODES * u8::MAX as u16;
const DEFAULT_SAVE_SECONDS: u32 = 300;
/// Nodes hear from each other once a second, and a question to one may take five.
const SHORTEST_SILENCE_SECONDS: u32 = 5;

/// A lost host's forfeit is held for half an hour, and late in a commitment that is all its replacement would cost.
/// Giving up sooner would stop the cluster, and forfeit the discount on every other node.
const COMMITTED_SEARCH_SECONDS: u32 = 40 * 60;

pub fn read(
    fields: &Fields,
    workdir: Option<&str>,
    machine: &str,
) -> Result<(Size, Option<Topology>), Fault> {
    let nodes = fields.parse("nodes", |text| values::count(text, MAX_NODES))?;
    let gpus = fields.read("gpus", |node| match nodes {
        Some(_) => Err(node.fault("give `nodes` or `gpus`; for each node's GPUs, write `machine: gpus>=8`")),
        None => node.parse(|text| values::count(text, MAX_GPUS)),
    })?;
    let ray = fields.parse("ray", values::flag)?.unwrap_or(false);
    let mut usual = Heal::default();
    if fields.parse("commit", values::flag)? == Some(true) {
        usual.within_seconds = COMMITTED_SEARCH_SECONDS;
    }
    let heal = fields.read("heal", |node| heal(node, usual))?;
    let state = fields.read("state", |node| state(node, workdir))?;
    let is_cluster = nodes.or(gpus).is_some() || ray || heal.is_some() || state.is_some();
    let topology =
        Topology { ray, machine: machine.into(), heal: heal.unwrap_or(usual), state, ..Topology::default() };
    Ok((gpus.map_or(Size::Nodes(nodes.unwrap_or(1)), Size::Gpus), is_cluster.then_some(topology)))
}

fn heal(node: &Node, usual: Heal) -> Result<Heal, Fault> {
    let fields = node.fields(&["after", "within", "otherwise"], no_advice)?;
    let otherwise = |text: &str| match text.to_lowercase().as_str() {
        "stop" => Ok(Otherwise::Stop),
        "shrink" => Ok(Otherwise::Shrink),
        _ => Err(format!("`{text}` is neither stop nor shrink")),
    };
    let after = fields.parse("after", |text| values::seconds(text, SHORTEST_SILENCE_SECONDS))?;
    let within = fields.parse("within", |text| values::seconds(text, 0))?;
    Ok(Heal {
        after_seconds: after.unwrap_or(usual.after_seconds),
        within_seconds: within.unwrap_or(usual.within_seconds),
        otherwise: fields.parse("otherwise", otherwise)?.unwrap_or(usual.otherwise),
    })
}

fn state(node: &Node, workdir: Option<&str>) -> Result<SavedState, Fault> {
    let (path, every_seconds) = paths::saved_folder(node, workdir, DEFAULT_SAVE_SECONDS)?;
    Ok(SavedState { path, every_seconds, named: None })
}
