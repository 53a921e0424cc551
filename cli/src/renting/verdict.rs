//! The exit status that tells a script how a job ended.

use anyhow::Result;
use ionet_rent::Verdict;

use crate::failure::failed_job;
use crate::output::Output;

/// It is also what `timeout` exits with.
const RENTAL_ENDED: i32 = 124;
const OUTPUTS_INCOMPLETE: i32 = 125;

/// A job's exit code becomes the command's, unless it is one of the two above.
pub fn conclude(verdict: Verdict, output: Output) -> Result<Output> {
    let incomplete =
        |cause| ("OutputsIncomplete", format!("{cause}; the rest were kept"), OUTPUTS_INCOMPLETE);
    let (name, message, exit_status) = match verdict {
        Verdict::Succeeded => return Ok(output),
        Verdict::RentalEnded => ("RentalEnded", "the rental ended before the job did".into(), RENTAL_ENDED),
        Verdict::Failed(Some(code)) => {
            let is_reserved = [RENTAL_ENDED, OUTPUTS_INCOMPLETE].contains(&code);
            ("JobFailed", format!("the job exited with {code}"), if is_reserved { 1 } else { code })
        }
        Verdict::Failed(None) => ("JobFailed", "the job did not run to its end".into(), 1),
        Verdict::VolumeNotSaved => {
            ("VolumeNotSaved", "the volume is not saved as the job left it".into(), OUTPUTS_INCOMPLETE)
        }
        Verdict::OutputsAbsent => incomplete("the job did not leave all of its `outputs`"),
        Verdict::OutputsLeftOut => incomplete("the node could not keep all of the outputs"),
    };
    Err(failed_job(name, message, exit_status, output))
}
