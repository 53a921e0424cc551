"""Chooses what is uploaded of a job's local inputs. The cloud applies the ignore files afterwards."""

import fnmatch
import os
import posixpath
import re
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ._api import Json
from ._errors import InvalidJob, LinkLeadsOut
from ._keys import as_list, lookup
from ._login import home

# The cloud would leave these out too, but by then they would have left this machine.
_PRIVATE_NAMES = (".git", ".env", ".env.*", ".env-*", ".env~", "*.env", ".envrc", ".ssh", ".aws", ".netrc", ".ionet")
_PRIVATE_NAME = re.compile("|".join(map(fnmatch.translate, _PRIVATE_NAMES)))


@dataclass(frozen=True)
class Entry:
    """A file, folder or link, with its name in the archive."""

    name: str
    path: Path
    status: os.stat_result
    link_target: str = ""


def local_path(typed: str) -> Path:
    return Path(os.path.expanduser(typed) if typed.startswith("~/") else typed)


def local_inputs(job: Json) -> list[Path]:
    """Gives them in the order in which the cloud numbers them."""
    sources = map(_source_of, as_list(lookup(job, "inputs")))
    return [local_path(typed) for typed in sources if typed and "://" not in typed]


def select(inputs: Sequence[Path]) -> list[Entry]:
    try:
        return _Selection(inputs).entries()
    except OSError as cause:
        raise InvalidJob(f"cannot read {cause.filename}: {cause.strerror}") from None


def _source_of(item: object) -> str | None:
    if isinstance(item, str):
        colon = item.rfind(":/")
        return item if colon < 0 or item.startswith("://", colon) else item[:colon]
    source = lookup(item, "from")
    return source if isinstance(source, str) else None


def _real(path: Path, *, strict: bool = True) -> Path:
    return Path(os.path.realpath(path, strict=strict))


class _Selection:
    def __init__(self, inputs: Sequence[Path]) -> None:
        self._inputs = inputs
        self._home = _real(home(), strict=False)
        self._skipped: set[Path] = set()

    def entries(self) -> list[Entry]:
        found = [entry for number, named in enumerate(self._inputs) for entry in self._walk(number, named)]
        names = {entry.path: entry.name for entry in found}
        kept = (self._relinked(entry, names) if stat.S_ISLNK(entry.status.st_mode) else entry for entry in found)
        return [entry for entry in kept if entry is not None]

    def _walk(self, number: int, named: Path) -> Iterator[Entry]:
        root = _real(named)
        if not (root.is_file() or root.is_dir()) or not root.name:
            raise InvalidJob(f"{named} is neither a file nor a folder below the root")
        if named.is_symlink() and not self._is_private(named) and self._leads_to_secret(named, root):
            raise LinkLeadsOut(f"{named} is a link to {root}, which may hold secrets; to send it, name that path")
        pending = [Entry(f"{number}/{root.name}", root, root.stat())]
        while pending:
            entry = pending.pop()
            yield entry
            if not stat.S_ISDIR(entry.status.st_mode):
                continue
            for path in sorted(entry.path.iterdir(), reverse=True):
                status = path.lstat()
                if self._is_wanted(path, status.st_mode):
                    pending.append(Entry(f"{entry.name}/{path.name}", path, status))
                else:
                    self._skipped.add(path)

    def _is_wanted(self, path: Path, mode: int) -> bool:
        if self._is_private(path) or path.name == ".venv":
            return False
        if stat.S_ISDIR(mode):
            return not (path / "pyvenv.cfg").exists()
        return stat.S_ISREG(mode) or stat.S_ISLNK(mode)

    def _is_private(self, path: Path) -> bool:
        return path == self._home or _PRIVATE_NAME.match(path.name) is not None

    def _leads_to_secret(self, link: Path, target: Path) -> bool:
        around_link = (_real(link.parent) / link.name).parents
        return any(self._is_private(path) for path in (target, *target.parents) if path not in around_link)

    def _relinked(self, link: Entry, names: dict[Path, str]) -> Entry | None:
        """Points a link at its target's place in the archive, or gives None if it is left out with that target."""
        typed = Path(os.readlink(link.path))
        target = _real(link.path, strict=False)
        if target in names:
            return replace(link, link_target=posixpath.relpath(f"/{names[target]}", f"/{posixpath.dirname(link.name)}"))
        if self._skipped.intersection((target, *target.parents)) or self._leads_to_secret(link.path, target):
            return None
        # An input that is named through the link needs a folder in its place.
        if any(_real(above.parent) / above.name == link.path for named in self._inputs for above in named.parents):
            return None
        # The job may be what makes the target.
        if not os.path.exists(target) and not typed.is_absolute() and ".." not in typed.parts:
            return replace(link, link_target=typed.as_posix())
        raise LinkLeadsOut(
            f"the link {link.path} leads out of what is sent, to {target}; add the link to `inputs` to send that too"
        )
