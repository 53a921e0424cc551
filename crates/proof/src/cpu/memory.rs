//! Taking memory only if the host has it.
//!
//! Linux grants more than it has and kills the process that then uses it, so asking is no test.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use memmap2::MmapMut;

use crate::ProverError;

/// Granted in this process and not yet written, so the host still counts it as available.
static UNWRITTEN_BYTES: AtomicU64 = AtomicU64::new(0);

/// One processor's part of [`UNWRITTEN_BYTES`], since a host's processors all start to fill at once.
pub struct Reservation(AtomicU64);

impl Reservation {
    pub fn new(bytes: u64) -> Result<Self, ProverError> {
        let available = available_bytes();
        let update = UNWRITTEN_BYTES.fetch_update(Relaxed, Relaxed, |others| {
            (bytes <= available.saturating_sub(others)).then(|| others + bytes)
        });
        match update {
            Ok(_) => Ok(Self(bytes.into())),
            Err(others) => Err(shortage(bytes, available.saturating_sub(others))),
        }
    }

    pub fn mark_written(&self, bytes: u64) {
        self.0.fetch_sub(bytes, Relaxed);
        UNWRITTEN_BYTES.fetch_sub(bytes, Relaxed);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        UNWRITTEN_BYTES.fetch_sub(*self.0.get_mut(), Relaxed);
    }
}

pub fn require(bytes: u64) -> Result<(), ProverError> {
    let available = available_bytes();
    if bytes <= available { Ok(()) } else { Err(shortage(bytes, available)) }
}

/// Zeros, which return to the host as soon as they are dropped.
pub fn map(bytes: u64) -> Result<MmapMut, ProverError> {
    let memory = MmapMut::map_anon(bytes.try_into().unwrap_or(usize::MAX)).map_err(|error| {
        ProverError::Unsupported(format!("the host refused {} MiB of memory: {error}", bytes >> 20))
    })?;
    // With small pages, nearly every triple would miss the TLB twice. A refusal only costs speed.
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    Ok(memory)
}

fn shortage(needed: u64, available: u64) -> ProverError {
    ProverError::Unsupported(format!(
        "it needs {} MiB of memory, and {} MiB are available; free some, or register fewer processors",
        needed.div_ceil(1 << 20),
        available >> 20
    ))
}

fn available_bytes() -> u64 {
    available_under(Path::new("/"))
}

/// The least that the host and this process's control groups leave. Unlimited where the system does not say.
fn available_under(root: &Path) -> u64 {
    let read = |path: &Path| fs::read_to_string(path).unwrap_or_default();
    let host = field(&read(&root.join("proc/meminfo")), "MemAvailable:").map(|kib| kib.saturating_mul(1024));
    let groups = read(&root.join("proc/self/cgroup"));
    let own_group = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let left_in = |group: &Path| {
        let folder = root.join("sys/fs/cgroup").join(group);
        let limit: u64 = read(&folder.join("memory.max")).trim().parse().ok()?;
        // The group's file cache gives way, so only its anonymous memory counts.
        Some(limit.saturating_sub(field(&read(&folder.join("memory.stat")), "anon")?))
    };
    Path::new(own_group).ancestors().filter_map(left_in).chain(host).min().unwrap_or(u64::MAX)
}

fn field(text: &str, name: &str) -> Option<u64> {
    text.split_whitespace().skip_while(|word| *word != name).nth(1)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_of_the_host_and_its_control_groups_counts() {
        let root = tempfile::tempdir().unwrap();
        let after_writing = |path: &str, text: &str| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
            available_under(root.path())
        };
        assert_eq!(after_writing("proc/self/cgroup", "0::/services/worker\n"), u64::MAX);
        assert_eq!(after_writing("proc/meminfo", "MemFree: 1 kB\nMemAvailable:   8 kB\n"), 8192);
        assert_eq!(after_writing("sys/fs/cgroup/services/memory.stat", "anon 1000\nfile 3000\n"), 8192);
        assert_eq!(after_writing("sys/fs/cgroup/services/memory.max", "max\n"), 8192);
        assert_eq!(after_writing("sys/fs/cgroup/services/memory.max", "5000\n"), 4000);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn processors_that_fill_at_once_cannot_count_on_the_same_memory() {
        let most = available_bytes() / 10 * 6;
        let first = Reservation::new(most).unwrap();
        assert!(Reservation::new(most).is_err());
        drop(first);
        assert!(Reservation::new(most).is_ok());
    }
}
