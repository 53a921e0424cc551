"""Turns Python values into a job file's. The cloud decides whether they make a job."""

import os
from collections.abc import Iterable, Mapping
from datetime import timedelta
from decimal import Decimal
from enum import Enum
from numbers import Real
from pathlib import PurePath
from typing import Any

from ._api import Json
from ._errors import InvalidJob


def job_file(keys: Mapping[str, object]) -> Json:
    job: Json = {}
    for key, value in keys.items():
        if value is None:
            continue
        if _folded(key) == "env" and isinstance(value, Mapping):
            job[key] = as_variables(value, key)
        else:
            job[key] = _converted(value, key)
    return job


def as_variables(values: Mapping[Any, object], where: str) -> dict[str, str]:
    if not isinstance(values, Mapping):
        raise InvalidJob(f"{where}: give a dict of variables, like {{'LR': 0.1}}")
    return {as_text(name, where): as_text(value, f"{where}: {name}") for name, value in values.items()}


def as_text(value: object, where: str) -> str:
    if isinstance(value, Enum):
        return as_text(value.value, where)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str | Real | Decimal):
        return str(value)
    if isinstance(value, PurePath):
        return value.as_posix()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    raise InvalidJob(f"{where}: give text, a number, a bool or a path, and not {type(value).__name__}")


def as_setting(value: object, where: str) -> str:
    """A job file's amounts take no exponent, and its times take a unit."""
    if isinstance(value, float | Decimal):
        # Twelve digits drop the noise of binary arithmetic, as in 0.1 + 0.2.
        number = Decimal(f"{value:.12g}") if isinstance(value, float) else value.normalize()
        return f"{number:f}"
    if isinstance(value, timedelta):
        hours, rest = divmod(value, timedelta(hours=1))
        return f"{as_setting(value.total_seconds(), where)}s" if rest else f"{hours}h"
    return as_text(value, where)


def lookup(mapping: object, key: str) -> Any:
    """Finds a key by any of the spellings that a job file allows."""
    if not isinstance(mapping, dict):
        return None
    return next((value for typed, value in mapping.items() if _folded(typed) == _folded(key)), None)


def as_list(value: object) -> list[Any]:
    """In a job file, a lone value stands for a list of one."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _folded(key: str) -> str:
    return key.lower().replace("-", "").replace("_", "").replace(" ", "")


def _converted(value: object, where: str) -> object:
    if value is None:
        return None
    if isinstance(value, Mapping):
        return {as_text(key, where): _converted(inner, where) for key, inner in value.items()}
    is_argument = _folded(where) in ("command", "args")
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | os.PathLike):
        items = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        return [as_text(item, where) if is_argument else _converted(item, where) for item in items]
    return as_text(value, where) if is_argument else as_setting(value, where)
