"""The volumes that the cloud keeps for an account."""

import os
import tempfile
from pathlib import Path

from ._api import SLOW_REPLY_SECONDS, Api, Json
from ._download import staged, unpack
from ._errors import InvalidInput
from ._inputs import select
from ._records import Volume, record
from ._upload import upload


class Volumes:
    """A volume has the name of the job that it belongs to."""

    def __init__(self, api: Api) -> None:
        self._api = api

    def list(self) -> list[Volume]:
        return [record(Volume, one) for one in self._api.get(["volumes"])["items"]]

    def download(self, name: str, folder: str | os.PathLike[str]) -> Path:
        """Puts all of its last save, or none, in a new or empty folder, and gives its path."""
        destination = Path(folder).expanduser()
        with staged(destination) as stage, tempfile.TemporaryFile(dir=stage) as file:
            self._api.download(["volumes", name, "archive"], {}, file, SLOW_REPLY_SECONDS)
            unpack(file, stage)
        return destination

    def upload(self, name: str, folder: str | os.PathLike[str]) -> Volume:
        """Makes a new volume of what the folder holds, less what would stay behind if it were an input."""
        source = Path(folder).expanduser()
        if not source.is_dir():
            raise InvalidInput(f"{source} is not a folder")
        return self._make(name, {"upload": upload(self._api, select([source]))})

    def copy(self, name: str, new_name: str) -> Volume:
        """Makes a new volume of another's last save."""
        return self._make(new_name, {"copy_of": name})

    def remove(self, name: str, *, older_volume: bool = False) -> None:
        """Deletes it for good. `older_volume` goes on although its last job's last save cannot be had."""
        self._api.write("DELETE", ["volumes", name], query={"older_volume": older_volume}, seconds=SLOW_REPLY_SECONDS)

    def _make(self, name: str, source: Json) -> Volume:
        return record(Volume, self._api.write("PUT", ["volumes", name], source, seconds=SLOW_REPLY_SECONDS))
