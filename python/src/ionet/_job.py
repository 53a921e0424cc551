"""One job: its state, its log and its outputs."""

from __future__ import annotations

import io
import os
import tempfile
from collections.abc import Collection, Iterator
from datetime import datetime
from decimal import Decimal
from pathlib import Path

from ._api import Api, Json
from ._download import inside, staged, unpack
from ._errors import InvalidInput, JobFailed
from ._records import Endpoint, JobError, JobState, LogStream, OutputFile, record, utc

_OWN_STREAMS: tuple[LogStream, ...] = ("stdout", "stderr")


class Job:
    """The attributes are as of the last `refresh`, `wait`, `stop` or `extend`."""

    id: str
    name: str | None
    image: str
    hours: int
    state: JobState
    note: str | None
    warning: str | None
    exit_code: int | None
    error: JobError | None
    cost: Decimal
    item: int | None
    receipt_url: str | None
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None

    def __init__(self, api: Api, reply: Json) -> None:
        self._api = api
        self._update(reply)

    def __repr__(self) -> str:
        name = f" {self.name!r}" if self.name else ""
        return f"<ionet.Job {self.id}{name} {self.state}>"

    @property
    def has_ended(self) -> bool:
        return self.state in ("succeeded", "failed", "stopped")

    def refresh(self) -> Job:
        return self._update(self._api.get(["jobs", self.id]))

    def wait(self, timeout: float | None = None) -> Job:
        """Waits for its end, whatever the result. After `timeout` seconds it raises `Timeout`, and the job goes on."""
        self._api.wait_for(["jobs", self.id], {}, lambda reply: self._update(reply).has_ended, timeout)
        return self

    def wait_until_running(self, timeout: float | None = None) -> Job:
        """Returns too if the job has ended."""

        def has_begun(reply: Json) -> bool:
            return self._update(reply).state not in ("queued", "starting")

        self._api.wait_for(["jobs", self.id], {"until": "running"}, has_begun, timeout)
        return self

    def check(self, timeout: float | None = None) -> Job:
        """Waits for its end, and raises `JobFailed` unless it succeeded."""
        if not self.has_ended:
            self.wait(timeout)
        if self.state == "succeeded":
            return self
        error = self.error or JobError("JobFailed", "the cloud gave no reason")
        failure = JobFailed(f"{self.id} did not succeed: {error.message}", name=error.name)
        failure.job = self
        raise failure

    def stop(self) -> Job:
        """Returns at once. A running job gets its grace and is saved, which `wait` waits for."""
        return self._update(self._api.write("POST", ["jobs", self.id, "stop"]))

    def extend(self, hours: int) -> Job:
        """Gives a running job so many more hours. Its `budget` still holds."""
        if not isinstance(hours, int) or hours < 1:
            raise InvalidInput("a job is extended by whole hours, from 1")
        total = self.refresh().hours + hours
        return self._update(self._api.write("POST", ["jobs", self.id, "extend"], {"hours": total}))

    def logs(self, streams: Collection[LogStream] = _OWN_STREAMS) -> str:
        """What it has printed so far. The stream `cloud` holds the cloud's own words on its course."""
        return "".join(self._log_lines(streams, follows=False))

    def stream_logs(self, streams: Collection[LogStream] = _OWN_STREAMS) -> Iterator[str]:
        """Gives each line with its newline, from the first until the job ends. Its result is then up to date."""
        yield from self._log_lines(streams, follows=True)
        self.wait()

    def endpoints(self) -> list[Endpoint]:
        """The URLs and keys of a running job's public ports."""
        return [record(Endpoint, one) for one in self._api.get(["jobs", self.id, "ports"])["endpoints"]]

    def files(self) -> list[OutputFile]:
        """The first 10,000 plain files among the outputs of a job that has ended."""
        return [record(OutputFile, one) for one in self._api.get(["jobs", self.id, "outputs"])["files"]]

    def read(self, path: str | os.PathLike[str]) -> bytes:
        """One of `files`."""
        buffer = io.BytesIO()
        self._api.download(["jobs", self.id, "outputs", "file"], {"path": Path(path).as_posix()}, buffer)
        return buffer.getvalue()

    def download(self, folder: str | os.PathLike[str]) -> Path:
        """Puts all of the outputs, or none, in a new or empty folder, and gives its path."""
        destination = Path(folder).expanduser()
        archives = self._api.get(["jobs", self.id, "outputs"])["archives"]
        with staged(destination) as stage:
            for archive in archives:
                place = inside(stage, archive["folder"])
                place.mkdir(exist_ok=len(archives) == 1)
                with tempfile.TemporaryFile(dir=stage) as file:
                    self._api.download(["jobs", self.id, "outputs", "archive"], {"folder": archive["folder"]}, file)
                    unpack(file, place)
        return destination

    def _log_lines(self, streams: Collection[LogStream], *, follows: bool) -> Iterator[str]:
        fetch = self._api.long_poll if follows else self._api.get
        cursor = 0
        while True:
            page = fetch(["jobs", self.id, "logs"], {"cursor": cursor})
            yield from (line["text"] for line in page["lines"] if line["stream"] in streams)
            if page["is_complete"] or (not follows and page["cursor"] == cursor):
                return
            cursor = page["cursor"]

    def _update(self, reply: Json) -> Job:
        self.id = reply["id"]
        self.name = reply["name"]
        self.image = reply["image"]
        self.hours = reply["hours"]
        self.state = reply["state"]
        self.note = reply["note"]
        self.warning = reply["warning"]
        self.exit_code = reply["exit_code"]
        self.error = record(JobError, reply["error"]) if reply["error"] else None
        self.cost = Decimal(reply["cost"])
        self.item = reply["item"]
        self.receipt_url = reply["receipt_url"]
        self.created_at = utc(reply["created_at"])
        self.started_at = utc(reply["started_at"]) if reply["started_at"] else None
        self.ended_at = utc(reply["ended_at"]) if reply["ended_at"] else None
        return self
