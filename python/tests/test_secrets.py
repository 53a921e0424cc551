import json
from pathlib import Path

import pytest
from support import BUSYBOX, TIMEOUT, FaultyNetwork, lose

import ionet


def test_each_source_of_a_secret_reaches_the_job(
    cloud: ionet.Cloud, name: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    cloud.secrets.set(name, "of-the-account")
    monkeypatch.setenv("LOCAL", "of-the-shell")
    monkeypatch.setenv("GIVEN", "overridden")
    (tmp_path / "token").write_text("of-a-file\n")
    secrets = {"KEPT": f"${name}", "LOCAL": None, "FILE": {"file": tmp_path / "token"}, "GIVEN": {"env": "GIVEN"}}
    job = cloud.run(**BUSYBOX, secrets=secrets, variables={"GIVEN": "given"}, command="echo $KEPT $LOCAL $FILE $GIVEN")
    assert job.check(TIMEOUT).logs() == "of-the-account of-the-shell of-a-file given\n"
    cloud.secrets.remove(name)


def test_a_secret_is_listed_until_it_is_removed(cloud: ionet.Cloud, name: str) -> None:
    secret = cloud.secrets.set(name, "value")
    assert secret in cloud.secrets.list()
    cloud.secrets.remove(name)
    assert secret not in cloud.secrets.list()


def test_only_named_variables_are_sent(cloud: ionet.Cloud, monkeypatch: pytest.MonkeyPatch) -> None:
    for variable in ("TOKEN", "PASSWORD", "oauthtoken", "UNNAMED", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(variable, "value")
    network = FaultyNetwork("/plans", lose, times=0)
    registry = {"username": "$oauthtoken", "password": "${PASSWORD}"}
    with ionet.Cloud(transport=network) as watched, pytest.raises(ionet.InvalidJob, match="AWS_ACCESS_KEY_ID"):
        watched.plan(**BUSYBOX, secrets=["TOKEN"], registry=registry, outputs="/out", store="s3://bucket")
    assert set(json.loads(network.requests[0].content)["variables"]) == {"TOKEN", "PASSWORD"}


def test_a_secret_that_nobody_has_is_named(cloud: ionet.Cloud, name: str) -> None:
    with pytest.raises(ionet.InvalidJob, match=name):
        cloud.run(**BUSYBOX, secrets=[name])
