//! Which of a host's cards are one device's. The choice is kept in the home folder, which its workers share.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ionet_client::files;
use ionet_proof::CudaProver;

use crate::home;
use crate::inventory::{Gpu, Inventory};

/// Each card's device, by UUID.
type Claims = BTreeMap<String, String>;

pub struct Wanted<'a> {
    pub device: &'a str,
    pub class: &'a str,
    pub count: usize,
    /// The operator's own choice, by UUID or by `nvidia-smi`'s number. It takes them from any other device.
    pub named: &'a [String],
}

/// The UUIDs. There are too few if the host has no more, which the worker's health then reports.
pub fn claim(home: &Path, inventory: &Inventory, wanted: &Wanted) -> Result<Vec<String>> {
    let path = home::cards_path(home);
    std::fs::create_dir_all(home)?;
    let lock = File::create(path.with_extension("lock"))?;
    lock.lock()?;
    let mut claims: Claims = files::read_json(&path)?.unwrap_or_default();
    let chosen = choose(&claims, inventory, CudaProver::uuids().ok().as_deref(), wanted)?;
    // A card that is missing for now stays this device's.
    if chosen.len() == wanted.count {
        claims.retain(|_, device| device != wanted.device);
    }
    claims.extend(chosen.iter().map(|uuid| (uuid.clone(), wanted.device.into())));
    files::write_json(&path, &claims)?;
    Ok(chosen)
}

/// The cards that no device of this home has. For a device that is yet to be registered.
pub fn unclaimed(home: &Path, inventory: &Inventory) -> Result<Vec<String>> {
    let claims: Claims = files::read_json(&home::cards_path(home))?.unwrap_or_default();
    Ok(inventory.gpus.iter().map(|gpu| gpu.uuid.clone()).filter(|uuid| !claims.contains_key(uuid)).collect())
}

/// `visible` is what CUDA shows, which `CUDA_VISIBLE_DEVICES` narrows.
fn choose(
    claims: &Claims,
    inventory: &Inventory,
    visible: Option<&[String]>,
    wanted: &Wanted,
) -> Result<Vec<String>> {
    let Wanted { device, class, count, named } = *wanted;
    if !named.is_empty() {
        let mut uuids = named.iter().map(|name| find(inventory, name)).collect::<Result<Vec<_>>>()?;
        uuids.sort();
        uuids.dedup();
        ensure!(uuids.len() == count, "the device has {count} GPUs, and --gpus names {}", uuids.len());
        return Ok(uuids);
    }
    let mut fit = Vec::from_iter(
        inventory.gpus.iter().filter(|gpu| visible.is_none_or(|uuids| uuids.contains(&gpu.uuid))),
    );
    // A name is no evidence either way, so where none is of the class, the proof decides.
    if fit.iter().any(|gpu| gpu.class == Some(class)) {
        fit.retain(|gpu| gpu.class == Some(class));
    }
    let owner = |gpu: &&Gpu| claims.get(&gpu.uuid).map(String::as_str);
    let own = fit.iter().filter(|gpu| owner(gpu) == Some(device));
    let free = fit.iter().filter(|gpu| owner(gpu).is_none());
    let chosen = Vec::from_iter(own.chain(free).take(count).map(|gpu| gpu.uuid.clone()));
    if chosen.len() < count && fit.len() >= count {
        let mut others = Vec::from_iter(fit.iter().filter_map(owner).filter(|other| *other != device));
        others.dedup();
        bail!(
            "the device needs {count} GPUs, and this host's other cards belong to {}. If that has left, name the cards with --gpus",
            others.join(", ")
        );
    }
    Ok(chosen)
}

fn find(inventory: &Inventory, name: &str) -> Result<String> {
    let numbered = name.trim().parse::<usize>().ok().and_then(|number| inventory.gpus.get(number));
    let found =
        numbered.or_else(|| inventory.gpus.iter().find(|gpu| gpu.uuid.eq_ignore_ascii_case(name.trim())));
    Ok(found
        .with_context(|| format!("this host has no GPU {name}; `nvidia-smi -L` lists them"))?
        .uuid
        .clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn devices_get_cards_of_their_own_and_keep_them() {
        let classes = ["h100", "t4", "h100", "h100"].into_iter().enumerate();
        let gpus = classes.map(|(at, class)| Gpu {
            uuid: format!("GPU-{at}"),
            class: Some(class),
            ..Gpu::default()
        });
        let (host, home) =
            (Inventory { gpus: gpus.collect(), ..Inventory::default() }, tempfile::tempdir().unwrap());
        let of = |device, count, named: &[String]| {
            claim(home.path(), &host, &Wanted { device, class: "h100", count, named })
                .map(|uuids| uuids.join(" "))
        };
        assert_eq!(
            [of("a", 1, &[]).unwrap(), of("b", 2, &[]).unwrap(), of("a", 1, &[]).unwrap()],
            ["GPU-0", "GPU-2 GPU-3", "GPU-0"]
        );
        assert!(of("c", 1, &[]).unwrap_err().to_string().contains("belong to a, b"));
        assert!(of("c", 1, &["7".into()]).unwrap_err().to_string().contains("no GPU 7"));
        assert_eq!(of("c", 1, &["0".into()]).unwrap(), "GPU-0");
        assert!(of("a", 1, &[]).is_err());
    }
}
