"""Many jobs that differ only in their variables."""

from __future__ import annotations

from collections import Counter
from decimal import Decimal

from ._api import Api, Json
from ._job import Job


class Sweep:
    """The attributes are as of the last `refresh`, `wait` or `stop`. `counts` has the number of jobs in each state."""

    id: str
    counts: Counter[str]
    cost: Decimal
    has_ended: bool

    def __init__(self, api: Api, reply: Json) -> None:
        self._api = api
        self._update(reply)

    def __repr__(self) -> str:
        return f"<ionet.Sweep {self.id} {dict(self.counts)}>"

    def refresh(self) -> Sweep:
        return self._update(self._api.get(["sweeps", self.id]))

    def wait(self, timeout: float | None = None) -> Sweep:
        """Waits until every job has ended, whatever the results. After `timeout` seconds it raises `Timeout`."""
        self._api.wait_for(["sweeps", self.id], {}, lambda reply: self._update(reply).has_ended, timeout)
        return self

    def jobs(self) -> list[Job]:
        """Gives them in the order of the items."""
        jobs = (Job(self._api, reply) for reply in self._api.get_all(["jobs"], {"sweep": self.id}))
        return sorted(jobs, key=lambda job: job.item or 0)

    def stop(self) -> Sweep:
        """Stops every job that has not ended, and returns at once."""
        return self._update(self._api.write("POST", ["sweeps", self.id, "stop"]))

    def _update(self, reply: Json) -> Sweep:
        self.id = reply["id"]
        self.counts = Counter(reply["counts"])
        self.cost = Decimal(reply["cost"])
        self.has_ended = reply["has_ended"]
        return self
