"""Streams chosen files to the cloud as one tar archive, with no copy in memory or on disk."""

import stat
import tarfile
from collections.abc import Iterator, Sequence

from ._api import Api
from ._errors import InvalidJob
from ._inputs import Entry

_CHUNK_BYTES = 256 << 10
_END_OF_ARCHIVE = bytes(2 * tarfile.BLOCKSIZE)


def upload(api: Api, entries: Sequence[Entry]) -> str:
    size = sum(len(_header(entry)) + _size(entry) + len(_padding(entry)) for entry in entries)
    return api.upload(lambda: _chunks(entries), size + len(_END_OF_ARCHIVE))


def _chunks(entries: Sequence[Entry]) -> Iterator[bytes]:
    for entry in entries:
        yield _header(entry)
        if _size(entry):
            yield from _contents(entry)
            yield _padding(entry)
    yield _END_OF_ARCHIVE


def _header(entry: Entry) -> bytes:
    header = tarfile.TarInfo(entry.name)
    header.size = _size(entry)
    header.mode = entry.status.st_mode & 0o777
    header.mtime = max(0, int(entry.status.st_mtime))
    if entry.link_target:
        header.type = tarfile.SYMTYPE
        header.linkname = entry.link_target
    elif stat.S_ISDIR(entry.status.st_mode):
        header.type = tarfile.DIRTYPE
    return header.tobuf(tarfile.GNU_FORMAT, "utf-8")


def _size(entry: Entry) -> int:
    return entry.status.st_size if stat.S_ISREG(entry.status.st_mode) else 0


def _padding(entry: Entry) -> bytes:
    return bytes(-_size(entry) % tarfile.BLOCKSIZE)


def _contents(entry: Entry) -> Iterator[bytes]:
    """A file that has grown, such as a log, is sent at the size that its header promised."""
    left = _size(entry)
    try:
        with entry.path.open("rb") as file:
            while left:
                chunk = file.read(min(left, _CHUNK_BYTES))
                if not chunk:
                    raise InvalidJob(f"{entry.path} shrank while it was being sent")
                left -= len(chunk)
                yield chunk
    except OSError as cause:
        raise InvalidJob(f"cannot read {entry.path}: {cause.strerror}") from None
