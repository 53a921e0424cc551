"""Gathers the variables and files that a job names as sources of secrets. Nothing else of this machine's is read."""

import os
from collections.abc import Iterator
from pathlib import Path

from ._api import Json
from ._errors import InvalidJob
from ._inputs import local_path
from ._keys import as_list, lookup


def named_variables(job: Json) -> dict[str, str]:
    """Leaves out a variable that is unset or empty, so that the account's secret fills in."""
    names = (_variable_name(source) for source in _sources(job))
    return {name: os.environ[name] for name in names if name and os.environ.get(name)}


def named_files(job: Json) -> dict[str, str]:
    paths = (lookup(source, "file") for source in _sources(job))
    return {typed: _read_secret(local_path(typed)) for typed in paths if isinstance(typed, str)}


def _sources(job: Json) -> Iterator[object]:
    for item in as_list(lookup(job, "secrets")):
        pairs = item.items() if isinstance(item, dict) else [(item, None)]
        for name, source in pairs:
            yield {"env": name} if source is None else source
    registry = lookup(job, "registry")
    # A user name that is text is taken as typed, even if it is `$oauthtoken`.
    if isinstance(username := lookup(registry, "username"), dict):
        yield username
    yield lookup(registry, "password")
    for key in ("access_key", "secret_key", "session_token"):
        yield lookup(lookup(job, "store"), key)


def _variable_name(source: object) -> str | None:
    if isinstance(source, str) and source.startswith("$"):
        return source[2:-1] if source.startswith("${") and source.endswith("}") else source[1:]
    name = lookup(source, "env")
    return name.lstrip("$") if isinstance(name, str) else None


def _read_secret(path: Path) -> str:
    try:
        data = path.read_bytes()
        # PowerShell writes UTF-16, and Notepad can begin UTF-8 with a mark.
        text = data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    except OSError as cause:
        raise InvalidJob(f"cannot read {path}: {cause.strerror}") from None
    except ValueError:
        raise InvalidJob(f"{path} is not a file of text") from None
    secret = text.rstrip("\r\n")
    if not secret:
        raise InvalidJob(f"{path} is empty")
    return secret
