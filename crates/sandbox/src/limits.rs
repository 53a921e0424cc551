//! A job's resource limits. Docker's own would leave it 1,024 files, and NCCL too little locked memory and stack.

use std::fs;

use bollard::models::ResourcesUlimits;

use crate::processes::Process;

const FILES: u64 = 1 << 20;
const PROCESSES: u64 = 1 << 22;
const STACK_BYTES: u64 = 64 << 20;
const CAP_SYS_RESOURCE: u32 = 24;

/// An engine that may not raise its own limits refuses a job that asks for more.
pub(crate) fn for_job(engine: Option<Process>, memory_bytes: u64) -> Vec<ResourcesUlimits> {
    let engine = engine.unwrap_or(Process(rustix::process::getpid().as_raw_nonzero().get()));
    let capabilities = engine.field("CapEff").and_then(|bits| u64::from_str_radix(&bits, 16).ok());
    let may_raise = capabilities.is_some_and(|bits| bits >> CAP_SYS_RESOURCE & 1 == 1);
    let own = fs::read_to_string(engine.path("limits")).unwrap_or_default();
    let hard = |title: &str| {
        own.lines().find_map(|line| line.strip_prefix(title)?.split_whitespace().nth(1)?.parse().ok())
    };
    let wanted = [
        ("nofile", "Max open files", FILES),
        // The control group limits a job's processes. This one counts those of every job with the same user.
        ("nproc", "Max processes", PROCESSES),
        ("memlock", "Max locked memory", memory_bytes),
        ("stack", "Max stack size", STACK_BYTES),
    ];
    let limit = |(name, title, wanted): (&str, &str, u64)| {
        let value = hard(title).filter(|_| !may_raise).unwrap_or(u64::MAX).min(wanted).try_into().ok();
        ResourcesUlimits { name: Some(name.into()), soft: value, hard: value }
    };
    wanted.map(limit).into()
}
