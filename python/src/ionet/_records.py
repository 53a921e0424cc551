"""The cloud's replies as plain values. Fields that a newer cloud adds are ignored."""

from dataclasses import dataclass, field, fields
from datetime import datetime, timezone
from decimal import Decimal
from typing import TYPE_CHECKING, Literal, TypeVar, get_args

from ._api import Json

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

JobState = Literal["queued", "starting", "running", "succeeded", "failed", "stopped"]
LogStream = Literal["stdout", "stderr", "cloud"]
Record = TypeVar("Record", bound="DataclassInstance")


@dataclass(frozen=True)
class JobError:
    name: str
    message: str


@dataclass(frozen=True)
class Plan:
    """`hourly` is before fees, and `first_deposit` is what is held of the credit at the start."""

    machine_class: str
    devices: list[str]
    hourly: Decimal
    most_hourly: Decimal | None
    first_deposit: Decimal
    hours: int


@dataclass(frozen=True)
class OutputFile:
    path: str
    bytes: int


@dataclass(frozen=True)
class Endpoint:
    port: int
    url: str
    api_key: str = field(repr=False)


@dataclass(frozen=True)
class Volume:
    name: str
    files: int
    bytes: int
    saved_at: datetime | None
    held_by: str | None


@dataclass(frozen=True)
class Secret:
    name: str
    updated_at: datetime


@dataclass(frozen=True)
class Account:
    """`credit` is free to spend, and `held` is set aside for rentals."""

    id: str
    name: str
    credit: Decimal
    held: Decimal
    email: str | None
    scope: Literal["read", "run", "admin"]


@dataclass(frozen=True)
class Usage:
    """A field that the rows are not grouped by is None."""

    day: str | None
    member: str | None
    name: str | None
    amount: Decimal


def utc(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, timezone.utc)


def record(kind: type[Record], reply: Json) -> Record:
    values = {}
    for one in fields(kind):
        value = reply.get(one.name)
        types = (one.type, *get_args(one.type))
        if value is not None and Decimal in types:
            value = Decimal(value)
        elif value is not None and datetime in types:
            value = utc(value)
        values[one.name] = value
    return kind(**values)
