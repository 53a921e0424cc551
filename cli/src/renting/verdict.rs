//! The exit status that tells a script how a job ended.

use anyhow::Result;
use ionet_rent::Verdict;

use crate::failure::failed_job;
use crate::output::Output;

/// It is also what `timeout` exits with.
const RENTAL_ENDED: i32 = 124;
const OUTPUTS_INCOMPLETE: i32 = 125;

pub fn conclude(verdict: Verdict, output: Output) -> Result<Output> {
    let Some((name, message)) = verdict.fault() else { return Ok(output) };
    let exit_code = if let Verdict::Failed(code) = verdict { code } else { None };
    Err(failed_job(name, message, exit_status(name, exit_code), output))
}

/// A job's exit code becomes the command's, unless it is one of the two above.
pub fn exit_status(fault: &str, exit_code: Option<i32>) -> i32 {
    match (fault, exit_code) {
        ("RentalEnded" | "OutOfCredit" | "Stopped", _) => RENTAL_ENDED,
        ("OutputsIncomplete" | "VolumeNotSaved", _) => OUTPUTS_INCOMPLETE,
        ("JobFailed", Some(code)) if ![RENTAL_ENDED, OUTPUTS_INCOMPLETE].contains(&code) => code,
        _ => 1,
    }
}
