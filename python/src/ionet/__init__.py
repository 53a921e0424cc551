"""The Python client of IO Cloud. Begin with `Cloud`."""

from ._cloud import Cloud
from ._errors import (
    CloudUnreachable,
    Conflict,
    Error,
    Forbidden,
    InvalidInput,
    InvalidJob,
    JobFailed,
    LinkLeadsOut,
    NotFound,
    OutOfCredit,
    RateLimited,
    Timeout,
    Unauthorized,
    UnsafeArchive,
)
from ._job import Job
from ._records import Account, Endpoint, JobError, JobState, LogStream, OutputFile, Plan, Secret, Usage, Volume
from ._secrets import Secrets
from ._sweep import Sweep
from ._volumes import Volumes

__all__ = [
    "Account",
    "Cloud",
    "CloudUnreachable",
    "Conflict",
    "Endpoint",
    "Error",
    "Forbidden",
    "InvalidInput",
    "InvalidJob",
    "Job",
    "JobError",
    "JobFailed",
    "JobState",
    "LinkLeadsOut",
    "LogStream",
    "NotFound",
    "OutOfCredit",
    "OutputFile",
    "Plan",
    "RateLimited",
    "Secret",
    "Secrets",
    "Sweep",
    "Timeout",
    "Unauthorized",
    "UnsafeArchive",
    "Usage",
    "Volume",
    "Volumes",
]
