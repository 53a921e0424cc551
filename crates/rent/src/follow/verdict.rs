//! Whether a job that has ended did what it was run for.

use ionet_job::Status;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Succeeded,
    /// The rental ended first, so the job's own exit code does not count.
    RentalEnded,
    /// It holds the exit code, unless the job did not run to its end.
    Failed(Option<i32>),
    /// The job succeeded, and did not leave all of its `outputs`.
    OutputsAbsent,
    /// The job succeeded, and the node could not keep all that it left.
    OutputsLeftOut,
    /// The job succeeded, and its volume is not saved as the job left it.
    VolumeNotSaved,
}

impl Verdict {
    /// A stable name for scripts and its cause, unless the job succeeded.
    pub fn fault(self) -> Option<(&'static str, String)> {
        let incomplete = |cause| ("OutputsIncomplete", format!("{cause}; the rest were kept"));
        Some(match self {
            Self::Succeeded => return None,
            Self::RentalEnded => ("RentalEnded", "the rental ended before the job did".into()),
            Self::Failed(Some(code)) => ("JobFailed", format!("the job exited with {code}")),
            Self::Failed(None) => ("JobFailed", "the job did not run to its end".into()),
            Self::VolumeNotSaved => ("VolumeNotSaved", "the volume is not saved as the job left it".into()),
            Self::OutputsAbsent => incomplete("the job did not leave all of its `outputs`"),
            Self::OutputsLeftOut => incomplete("the node could not keep all of the outputs"),
        })
    }

    pub fn of_job(status: &Status) -> Self {
        match status.exit_code {
            _ if status.was_idle => Self::of_outputs(status),
            _ if status.grace_until.is_some() => Self::RentalEnded,
            Some(0) => Self::of_outputs(status),
            code => Self::Failed(code),
        }
    }

    pub fn of_outputs(status: &Status) -> Self {
        match &status.outputs {
            Some(outputs) if !outputs.absent.is_empty() => Self::OutputsAbsent,
            Some(outputs) if !outputs.left_out.is_empty() => Self::OutputsLeftOut,
            _ if status.volume.as_ref().is_some_and(|volume| volume.fault.is_some()) => Self::VolumeNotSaved,
            _ => Self::Succeeded,
        }
    }
}
