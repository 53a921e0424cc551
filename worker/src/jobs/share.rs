//! A device's part of its host, and whether an image can run on that.

use anyhow::{Result, ensure};
use ionet_job::Spec;
use ionet_proof::THREADS_PER_PROCESSOR;
use ionet_sandbox::Card;

use crate::inventory::{Gpu, Inventory};

const FIRST_CUDA_FOR_BLACKWELL: [u32; 2] = [12, 8];

#[derive(Clone, Debug)]
pub struct Share {
    pub gpus: Vec<Gpu>,
    /// The device's processors, and the host's.
    pub fraction: (u64, u64),
    /// What renters are told. A job gets that much even if it is over the device's part.
    pub claimed_memory_bytes: u64,
    pub driver_version: Option<String>,
    pub cuda_version: Option<(u32, u32)>,
}

impl Default for Share {
    fn default() -> Self {
        Self::of(&Inventory::default(), Vec::new(), 1)
    }
}

impl Share {
    /// A device with no GPUs has so many pairs of cores.
    pub fn of(host: &Inventory, gpus: Vec<Gpu>, processors: u8) -> Self {
        let all = if gpus.is_empty() { host.cpu_cores / THREADS_PER_PROCESSOR } else { host.gpus.len() };
        let own = u64::from(processors.max(1));
        Self {
            gpus,
            fraction: (own, own.max(all as u64)),
            claimed_memory_bytes: 0,
            driver_version: host.driver_version.clone(),
            cuda_version: host.cuda_version,
        }
    }

    /// Rounded down.
    pub fn part_of(&self, whole: u64) -> u64 {
        whole.saturating_mul(self.fraction.0) / self.fraction.1
    }

    pub fn cards(&self) -> Vec<Card> {
        self.gpus.iter().map(|gpu| Card { uuid: gpu.uuid.clone(), minor: gpu.minor }).collect()
    }

    /// Holds the image to what it says of itself, as NVIDIA's runtime would at the start, when that is paid for.
    pub fn check_driver(&self, spec: &Spec, image_variables: &[String]) -> Result<()> {
        let variable = |name: &str| {
            let of_image = image_variables.iter().find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
            spec.env.get(name).map(String::as_str).or(of_image).filter(|value| !value.is_empty())
        };
        let is_waived =
            variable("NVIDIA_DISABLE_REQUIRE").is_some_and(|value| !["0", "false"].contains(&value));
        let Some((gpu, (major, minor))) = self.gpus.first().zip(self.cuda_version).filter(|_| !is_waived)
        else {
            return Ok(());
        };
        let driver = self.driver_version.as_deref().unwrap_or_default();
        if let Some(needs) = variable("NVIDIA_REQUIRE_CUDA") {
            let holds = |term: &str| holds(term, gpu, &[major, minor], &numbers(driver));
            ensure!(
                needs.split_whitespace().any(|choice| choice.split(',').all(holds)),
                "the image needs {}, and this host's driver {driver} has CUDA {major}.{minor}; \
                 choose an older image, or add `driver>=` to the job's `machine`",
                needs.split([' ', ',']).next().unwrap_or(needs)
            );
        }
        let too_old =
            variable("CUDA_VERSION").filter(|version| numbers(version)[..] < FIRST_CUDA_FOR_BLACKWELL[..]);
        let too_old = too_old.filter(|_| gpu.compute_capability >= Some((10, 0)));
        ensure!(
            too_old.is_none(),
            "the image has CUDA {}, and a Blackwell card needs 12.8; if the job brings its own, set NVIDIA_DISABLE_REQUIRE to 1",
            too_old.unwrap_or_default()
        );
        Ok(())
    }
}

fn numbers(version: &str) -> Vec<u32> {
    version.split('.').map_while(|part| part.parse().ok()).collect()
}

/// A term is like `cuda>=12.8`, `driver<536` or `brand=tesla`. One that cannot be judged here holds.
fn holds(term: &str, gpu: &Gpu, cuda: &[u32], driver: &[u32]) -> bool {
    let (subject, rest) = term.split_at(term.find(['<', '>', '=', '!']).unwrap_or(0));
    let value = rest.trim_start_matches(['<', '>', '=', '!']);
    let own = match subject {
        "cuda" => cuda,
        "driver" => driver,
        "brand" => return gpu.brand.as_ref().is_none_or(|brand| (brand == value) == rest.starts_with('=')),
        _ => return true,
    };
    let wanted = numbers(value);
    let order = own.iter().chain(std::iter::repeat(&0)).take(wanted.len()).cmp(&wanted);
    match &rest[..rest.len() - value.len()] {
        ">=" => order.is_ge(),
        ">" => order.is_gt(),
        "<=" => order.is_le(),
        "<" => order.is_lt(),
        "!=" => order.is_ne(),
        _ => order.is_eq(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(
        brand: &str,
        capability: u32,
        driver: &str,
        cuda: (u32, u32),
        image: &[&str],
    ) -> Option<String> {
        let gpu =
            Gpu { brand: Some(brand.into()), compute_capability: Some((capability, 0)), ..Gpu::default() };
        let share = Share {
            gpus: vec![gpu],
            driver_version: Some(driver.into()),
            cuda_version: Some(cuda),
            ..Share::default()
        };
        let variables = Vec::from_iter(image.iter().map(|&pair| pair.to_owned()));
        share.check_driver(&Spec::default(), &variables).err().map(|error| error.to_string())
    }

    #[test]
    fn an_image_runs_where_any_one_of_its_choices_holds() {
        let image = ["NVIDIA_REQUIRE_CUDA=cuda>=13.0 brand=tesla,driver>=535,driver<536"];
        assert_eq!(refusal("geforce", 8, "580.95.05", (13, 0), &image), None);
        assert_eq!(refusal("tesla", 8, "535.104.05", (12, 2), &image), None);
        assert!(
            refusal("geforce", 8, "535.104.05", (12, 2), &image)
                .unwrap()
                .contains("needs cuda>=13.0, and this host's driver 535.104.05 has CUDA 12.2")
        );
        assert!(refusal("tesla", 8, "570.86.15", (12, 8), &image).is_some());
        assert_eq!(refusal("tesla", 8, "570.86.15", (12, 8), &[image[0], "NVIDIA_DISABLE_REQUIRE=1"]), None);
    }

    #[test]
    fn a_blackwell_card_takes_no_image_from_before_it() {
        let on =
            |capability, version| refusal("geforce", capability, "580.95.05", (13, 0), &[version]).is_some();
        assert_eq!(
            [on(12, "CUDA_VERSION=12.6.3"), on(12, "CUDA_VERSION=12.8.0"), on(9, "CUDA_VERSION=12.6.3")],
            [true, false, false]
        );
    }
}
