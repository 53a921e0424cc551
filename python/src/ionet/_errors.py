"""The errors that the package raises."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._job import Job


class Error(Exception):
    """`name` is the cloud's own, which can be more exact than the class. `status` is that of the HTTP reply."""

    def __init__(self, message: str, *, name: str | None = None, status: int | None = None) -> None:
        super().__init__(message)
        self.name = name or type(self).__name__
        self.status = status


class InvalidInput(Error):
    """An argument or a setting cannot be used."""


class InvalidJob(InvalidInput):
    """The job's keys, or the files that they name, cannot be used."""


class LinkLeadsOut(InvalidJob):
    """A link among the inputs leads to something that was not named."""


class Unauthorized(Error):
    """There is no API key, or the cloud does not know it."""


class Forbidden(Error):
    """The key's scope does not allow it."""


class OutOfCredit(Error):
    """The account has no money."""


class NotFound(Error):
    """The account has no such thing, or has it no longer."""


class Conflict(Error):
    """It cannot be done as things stand. `name` says why, such as `NotRunning` or `VolumeInUse`."""


class RateLimited(Error):
    """The cloud still refused the request when the retries ran out."""


class CloudUnreachable(Error):
    """No answer of the cloud's came. A write may have been carried out all the same."""


class Timeout(Error, TimeoutError):
    """A wait ran out. The job or sweep goes on."""


class UnsafeArchive(Error):
    """An archive is damaged, or would write outside its folder."""


class JobFailed(Error):
    """A job failed or was stopped. `name` is that of its `error`."""

    job: Job


_BY_STATUS: dict[int, type[Error]] = {
    400: InvalidInput,
    401: Unauthorized,
    402: OutOfCredit,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    410: NotFound,
    413: InvalidInput,
    429: RateLimited,
    502: CloudUnreachable,
    503: CloudUnreachable,
    504: CloudUnreachable,
}
_BY_NAME = {kind.__name__: kind for kind in (InvalidInput, InvalidJob, LinkLeadsOut)}


def from_reply(status: int, name: str, message: str) -> Error:
    kind = _BY_NAME.get(name) or _BY_STATUS.get(status, Error)
    return kind(message, name=name, status=status)
