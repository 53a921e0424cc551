"""Unpacks archives that a stranger's host wrote.

`tarfile`'s own extraction is not used, since early releases of Python 3.10 have no filter for it.
"""

import os
import shutil
import tarfile
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from ._errors import InvalidInput, UnsafeArchive


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Gives a hidden folder, whose contents move into `folder` only if nothing fails."""
    is_new = not os.path.lexists(folder)
    # A host chooses the names, so it must find nothing of the user's to replace or to link to.
    if not is_new and (not folder.is_dir() or any(folder.iterdir())):
        raise InvalidInput(f"{folder} is not an empty folder; name a new one")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".ionet-partial-", dir=folder) as stage:
            yield Path(stage)
            for path in list(Path(stage).iterdir()):
                path.rename(folder / path.name)
    except BaseException:
        if is_new:
            with suppress(OSError):
                folder.rmdir()
        raise


def unpack(file: IO[bytes], folder: Path) -> None:
    """The folder must be empty."""
    try:
        with tarfile.open(fileobj=file, mode="r:", encoding="utf-8") as archive:
            links = []
            for member in archive:
                path = inside(folder, member.name)
                (path if member.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
                if member.issym():
                    links.append((path, member.linkname))
                elif member.islnk():
                    os.link(inside(folder, member.linkname), path)
                elif not member.isdir():
                    _write_file(archive, member, path)
        # Links come after every file and folder, so that nothing is written through one.
        for path, target in links:
            _write_link(folder, path, target)
    except (tarfile.TarError, ValueError, FileExistsError, FileNotFoundError, NotADirectoryError) as cause:
        raise UnsafeArchive(f"the archive is damaged, or its entries clash: {cause}") from None


def inside(folder: Path, name: str) -> Path:
    if not _is_downward(PurePosixPath(name)):
        raise UnsafeArchive(f"the archive's entry {name!r} lies outside its folder")
    return folder / name


def _is_downward(path: PurePosixPath) -> bool:
    if os.name == "nt" and (":" in str(path) or "\\" in str(path) or PureWindowsPath(path).is_reserved()):
        return False
    return not path.is_absolute() and ".." not in path.parts


def _write_file(archive: tarfile.TarFile, member: tarfile.TarInfo, path: Path) -> None:
    # A sparse entry of a few bytes could fill the disk.
    source = archive.extractfile(member) if member.isreg() and not member.issparse() else None
    if source is None:
        raise UnsafeArchive(f"the archive's entry {member.name!r} is no plain file, folder or link")
    with source, path.open("xb") as file:
        shutil.copyfileobj(source, file)
    path.chmod(member.mode & 0o755 | 0o600)
    with suppress(OverflowError, ValueError):
        os.utime(path, (member.mtime, member.mtime))


def _write_link(folder: Path, path: Path, target: str) -> None:
    name = path.relative_to(folder)
    parts = PurePosixPath(target).parts
    ups = next((place for place, part in enumerate(parts) if part != ".."), len(parts))
    # A `..` further on could follow another link, and so climb higher than it seems to.
    if target and ups < len(name.parts) and _is_downward(PurePosixPath(*parts[ups:])):
        path.symlink_to(target)
    else:
        warnings.warn(f"left out the link {str(name)!r}, which leads out of the folder to {target!r}", stacklevel=4)
