"""The entry point: one account on one cloud."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING

import httpx

from ._api import Api, Json
from ._errors import Conflict, InvalidInput
from ._inputs import local_inputs, select
from ._job import Job
from ._keys import as_setting, as_variables, job_file
from ._login import find_login
from ._records import Account, JobState, Plan, Usage, record
from ._secrets import Secrets
from ._sources import named_files, named_variables
from ._sweep import Sweep
from ._upload import upload
from ._volumes import Volumes

if TYPE_CHECKING:
    from typing_extensions import Self


class Cloud:
    """With no arguments, it takes IONET_CLOUD_URL and IONET_API_KEY, or else what `ionet login` saved.

    A request that may yet pass is tried again for `retry_for` seconds. Threads may share one `Cloud`.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        retry_for: float = 30,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._api = Api(find_login(url, api_key), retry_for, transport)
        self.volumes = Volumes(self._api)
        self.secrets = Secrets(self._api)

    def __repr__(self) -> str:
        return f"<ionet.Cloud {self.url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def url(self) -> str:
        return self._api.url

    def close(self) -> None:
        """Closes its connections. The jobs go on."""
        self._api.close()

    def run(
        self,
        *,
        variables: Mapping[str, str] | None = None,
        only_once: bool = False,
        older_volume: bool = False,
        **keys: object,
    ) -> Job:
        """Queues a job, and returns at once. `keys` are a job file's, of which `image` and `hours` are required.

        `variables` stand in for this process's, where the job names one as the source of a secret.
        `only_once` refuses the job while the same one has not ended.
        `older_volume` goes on from an earlier save of its volume, if the last one cannot be had.
        """
        new = _new_job(keys, variables) | {"only_once": only_once, "older_volume": older_volume}
        return Job(self._api, self._api.write("POST", ["jobs"], self._with_inputs(new)))

    def plan(self, *, variables: Mapping[str, str] | None = None, **keys: object) -> Plan:
        """Chooses and prices machines as if the job were started now. It books nothing, and uploads no input."""
        reply = self._api.write("POST", ["plans"], _new_job(keys, variables))
        return record(Plan, reply | {"machine_class": reply["class"]})

    def map(
        self,
        items: Iterable[Mapping[str, object]],
        *,
        width: int | None = None,
        budget: Decimal | float | str | None = None,
        variables: Mapping[str, str] | None = None,
        only_once: bool = False,
        older_volume: bool = False,
        **keys: object,
    ) -> Sweep:
        """Queues one job for each item, with the item added to its `env`. The rest is as for `run`.

        At most `width` run at once, and together they cost at most `budget` dollars.
        """
        if width is not None and not isinstance(width, int):
            raise InvalidInput("`width` is a whole number")
        sweep: Json = {
            "items": [as_variables(item, f"item {number}") for number, item in enumerate(items)],
            "width": width,
            "budget": None if budget is None else as_setting(budget, "budget"),
        }
        each = _new_job(keys, variables) | {"only_once": only_once, "older_volume": older_volume}
        return Sweep(self._api, self._api.write("POST", ["sweeps"], sweep | {"each": self._with_inputs(each)}))

    def job(self, id_or_name: str) -> Job:
        """A name stands for its job that has not ended, or else for its latest."""
        return Job(self._api, self._api.get(["jobs", id_or_name]))

    def jobs(self, *, state: JobState | None = None, name: str | None = None, live: bool = False) -> Iterator[Job]:
        """Gives the account's jobs, the newest first. With `live`, only those that have not ended."""
        replies = self._api.get_all(["jobs"], {"state": state, "name": name, "live": live})
        return (Job(self._api, reply) for reply in replies)

    def sweep(self, id: str) -> Sweep:
        return Sweep(self._api, self._api.get(["sweeps", id]))

    def account(self) -> Account:
        return record(Account, self._api.get(["account"]))

    def usage(
        self,
        by: str | Iterable[str] = ("day", "member", "name"),
        *,
        since: date | str | None = None,
        until: date | str | None = None,
    ) -> list[Usage]:
        """Adds up what was charged. The days are in UTC, and both ends count."""
        query = {"by": by if isinstance(by, str) else ",".join(by), "from": _day(since), "to": _day(until)}
        return [record(Usage, row) for row in self._api.get(["usage"], query)["items"]]

    def _with_inputs(self, new: Json) -> Json:
        inputs = local_inputs(new["job"])
        if not inputs:
            return new
        # A plan finds a mistyped key before a long upload. A lack of machines only means that the job will wait.
        with suppress(Conflict):
            self._api.write("POST", ["plans"], new)
        return new | {"upload": upload(self._api, select(inputs))}


def _new_job(keys: Mapping[str, object], variables: Mapping[str, str] | None) -> Json:
    job = job_file(keys)
    given = as_variables(variables or {}, "variables")
    return {"job": job, "variables": named_variables(job) | given, "files": named_files(job)}


def _day(day: date | str | None) -> str | None:
    return f"{day:%Y-%m-%d}" if isinstance(day, date) else day
