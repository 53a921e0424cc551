import io
import os
import tarfile
from pathlib import Path

import httpx
import pytest
from support import BUSYBOX, TIMEOUT, UNPLACEABLE, FaultyNetwork, cut, lose

import ionet

DATA = bytes(range(256)) * 4_001
LONG_NAME = "é" * 100


def write(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="module")
def job(cloud: ionet.Cloud, tmp_path_factory: pytest.TempPathFactory) -> ionet.Job:
    script = "#!/bin/sh\nmkdir /tmp/out; find . ! -type d | sort; cp data/blob /tmp/out; ln -s blob /tmp/out/latest\n"
    kept = {"run.sh": script, LONG_NAME: "", ".gitignore": "*.log\n", ".env.named": "A=1"}
    left_out = {".env": "A=2", ".git/config": "", "env/pyvenv.cfg": "", "debug.log": ""}
    project = write(tmp_path_factory.mktemp("project"), kept | left_out)
    (project / "run.sh").chmod(0o755)
    (project / "alias").symlink_to(project / "run.sh")
    (project / "settings").symlink_to(".env")
    elsewhere = write(tmp_path_factory.mktemp("elsewhere"), {"a": "", "b": ""})
    (elsewhere / "blob").write_bytes(DATA)
    (project / "data").symlink_to(elsewhere)
    inputs = [".", Path("data"), ".env.named", f"{elsewhere}/a:/work/renamed", {"from": elsewhere / "b", "to": "in/"}]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project)
        job = cloud.run(**BUSYBOX, workdir="/work", inputs=inputs, outputs="/tmp/out", command="./alias")
    return job.check(TIMEOUT)


def test_inputs_arrive_without_what_is_private_or_ignored(job: ionet.Job) -> None:
    names = [".env.named", ".gitignore", "alias", "data/a", "data/b", "data/blob", "in/b", "renamed", "run.sh"]
    assert job.logs().splitlines() == [f"./{name}" for name in [*names, LONG_NAME]]


def test_an_output_is_listed_and_read(job: ionet.Job) -> None:
    assert job.files() == [ionet.OutputFile("out/blob", len(DATA))]
    assert job.read("out/blob") == DATA


def test_a_download_that_is_cut_once_arrives_whole(job: ionet.Job, tmp_path: Path) -> None:
    with ionet.Cloud(transport=FaultyNetwork("/archive", cut)) as cloud:
        folder = cloud.job(job.id).download(tmp_path / "new")
    assert os.listdir(folder) == ["out"]
    assert os.readlink(folder / "out/latest") == "blob"
    assert (folder / "out/blob").read_bytes() == DATA


def test_a_download_that_is_cut_for_good_leaves_nothing(job: ionet.Job, tmp_path: Path) -> None:
    cloud = ionet.Cloud(transport=FaultyNetwork("/archive", cut), retry_for=0)
    with cloud, pytest.raises(ionet.CloudUnreachable):
        cloud.job(job.id).download(tmp_path / "new")
    assert os.listdir(tmp_path) == []


def test_a_download_replaces_nothing(job: ionet.Job, tmp_path: Path) -> None:
    with pytest.raises(ionet.InvalidInput, match="not an empty folder"):
        job.download(write(tmp_path, {"mine": ""}))


def test_private_files_never_leave_the_machine(
    cloud: ionet.Cloud, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    private = [".env", "deep/.env.local", ".git/config", ".venv/lib", "env/pyvenv.cfg", "home/cloud.json"]
    project = write(tmp_path / "project", dict.fromkeys([*private, "main.py"], ""))
    monkeypatch.setenv("IONET_HOME", str(project / "home"))
    uploads = []

    class Recorder(httpx.HTTPTransport):
        def handle_request(self, request: httpx.Request) -> httpx.Response:
            if request.url.path.endswith("/uploads"):
                uploads.append(request.read())
            return super().handle_request(request)

    with ionet.Cloud(transport=Recorder()) as recorded:
        recorded.run(**UNPLACEABLE, workdir="/work", inputs=["https://example.invalid/data", project]).stop()
    with tarfile.open(fileobj=io.BytesIO(uploads[0])) as archive:
        assert archive.getnames() == ["0/project", "0/project/deep", "0/project/main.py"]


def test_a_link_that_leads_out_is_named(cloud: ionet.Cloud, tmp_path: Path) -> None:
    write(tmp_path, {"project/main.py": "", "outside": ""})
    (tmp_path / "project/stray").symlink_to("../outside")
    with pytest.raises(ionet.LinkLeadsOut, match="stray"):
        cloud.run(**BUSYBOX, workdir="/work", inputs=tmp_path / "project")


def test_a_named_link_brings_no_secret_along(cloud: ionet.Cloud, tmp_path: Path) -> None:
    write(tmp_path, {".ssh/key": ""})
    (tmp_path / "data").symlink_to(".ssh/key")
    with pytest.raises(ionet.LinkLeadsOut, match="secrets"):
        cloud.run(**BUSYBOX, workdir="/work", inputs=tmp_path / "data")


def test_a_missing_input_is_named(cloud: ionet.Cloud, tmp_path: Path) -> None:
    with pytest.raises(ionet.InvalidJob, match="cannot read .*absent"):
        cloud.run(**BUSYBOX, workdir="/work", inputs=tmp_path / "absent")


def test_a_job_goes_on_from_an_uploaded_volume(cloud: ionet.Cloud, name: str, tmp_path: Path) -> None:
    cloud.volumes.upload(name, write(tmp_path / "seed", {"steps": "one\n"}))
    cloud.run(**BUSYBOX, name=name, volume="/data", command="echo two >> /data/steps").check(TIMEOUT)
    assert (cloud.volumes.download(name, tmp_path / "saved") / "steps").read_text() == "one\ntwo\n"
    cloud.volumes.remove(name)


def test_a_volumes_copy_outlasts_it(cloud: ionet.Cloud, name: str, tmp_path: Path) -> None:
    cloud.volumes.upload(name, write(tmp_path, {"file": "text"}))
    cloud.volumes.copy(name, f"{name}-copy")
    cloud.volumes.remove(name)
    listed = [(one.name, one.files, one.bytes) for one in cloud.volumes.list() if one.name.startswith(name)]
    assert listed == [(f"{name}-copy", 1, 4)]
    cloud.volumes.remove(f"{name}-copy")


def test_an_upload_rides_out_a_lost_reply(cloud: ionet.Cloud, name: str, tmp_path: Path) -> None:
    (tmp_path / "blob").write_bytes(DATA * 8)
    with ionet.Cloud(transport=FaultyNetwork("/uploads", lose)) as unlucky:
        assert unlucky.volumes.upload(name, tmp_path).bytes == len(DATA) * 8
    cloud.volumes.remove(name)
