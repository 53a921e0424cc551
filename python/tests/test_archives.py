"""An honest host writes none of these archives, so they are made here."""

import io
import os
import tarfile
from pathlib import Path

import httpx
import pytest

import ionet

Member = tuple[str, bytes, str]


def download(members: list[Member], folder: Path) -> None:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, kind, target in members:
            member = tarfile.TarInfo(name)
            member.type = kind
            member.linkname = target
            member.mode = 0o6777
            archive.addfile(member)
    transport = httpx.MockTransport(lambda request: httpx.Response(200, content=buffer.getvalue()))
    ionet.Cloud("https://cloud.invalid", "ionet_key_test", transport=transport).volumes.download("any", folder)


@pytest.mark.parametrize(
    "members",
    [
        [("fine", tarfile.REGTYPE, ""), ("../../escaped", tarfile.REGTYPE, "")],
        [("up", tarfile.SYMTYPE, "."), ("up/file", tarfile.REGTYPE, "")],
        [("a/up", tarfile.SYMTYPE, ".."), ("a/up/out", tarfile.SYMTYPE, "../..")],
        [("hard", tarfile.LNKTYPE, "../../mine")],
        [("pipe", tarfile.FIFOTYPE, "")],
        [("twice", tarfile.REGTYPE, ""), ("twice", tarfile.REGTYPE, "")],
    ],
)
def test_an_unsafe_archive_leaves_nothing(members: list[Member], tmp_path: Path) -> None:
    (tmp_path / "mine").touch()
    with pytest.raises(ionet.UnsafeArchive):
        download(members, tmp_path / "out")
    assert os.listdir(tmp_path) == ["mine"]


def test_an_absolute_name_is_refused(tmp_path: Path) -> None:
    with pytest.raises(ionet.UnsafeArchive):
        download([(str(tmp_path / "escaped"), tarfile.REGTYPE, "")], tmp_path / "out")
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("target", ["/nowhere", "../..", "top/.."])
def test_a_link_that_leads_out_is_left_out(target: str, tmp_path: Path) -> None:
    with pytest.warns(UserWarning, match="a/out"):
        download([("a/top", tarfile.SYMTYPE, ".."), ("a/out", tarfile.SYMTYPE, target)], tmp_path)
    assert os.listdir(tmp_path / "a") == ["top"]


def test_a_file_loses_its_dangerous_modes(tmp_path: Path) -> None:
    download([("tool", tarfile.REGTYPE, "")], tmp_path)
    assert (tmp_path / "tool").stat().st_mode & 0o7777 == 0o755
