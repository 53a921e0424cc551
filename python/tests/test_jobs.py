from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import pytest
from support import BUSYBOX, TIMEOUT, UNPLACEABLE, FaultyNetwork, lose

import ionet

TEXT = "naïve 日本語 🚀 \"double\" 'single' \\n $HOME #: {x}\n\tsecond line\u2028\u0085 "


@pytest.fixture(scope="module")
def failed(cloud: ionet.Cloud) -> ionet.Job:
    env = {"TEXT": TEXT, "INT": 7, "FLOAT": 1e-5, "FLAG": True, "EXACT": Decimal("1.10"), "WORD": "null", "EMPTY": ""}
    command = 'printf "%s|" "$TEXT" $INT $FLOAT $FLAG $EXACT $WORD "$EMPTY"; echo; echo oops >&2; exit 3'
    return cloud.run(**BUSYBOX, env=env, command=command).wait(TIMEOUT)


def test_variables_arrive_as_they_were_given(failed: ionet.Job) -> None:
    assert failed.logs(["stdout"]) == f"{TEXT}|7|1e-05|true|1.10|null||\n"


def test_the_log_has_both_streams_and_none_of_the_clouds_words(failed: ionet.Job) -> None:
    assert failed.logs(["stderr"]) == "oops\n"
    assert failed.logs(["cloud"])
    assert sorted(failed.logs()) == sorted(failed.logs(["stdout"]) + "oops\n")


def test_only_check_raises_for_a_failed_job(failed: ionet.Job) -> None:
    assert (failed.wait().state, failed.exit_code) == ("failed", 3)
    with pytest.raises(ionet.JobFailed) as raised:
        failed.check()
    assert (raised.value.name, raised.value.job) == ("JobFailed", failed)


def test_a_followed_log_rides_out_lost_replies(failed: ionet.Job) -> None:
    with ionet.Cloud(transport=FaultyNetwork("/logs", lose, times=2)) as cloud:
        assert "".join(cloud.job(failed.id).stream_logs()) == failed.logs()


@pytest.fixture(scope="module")
def running(cloud: ionet.Cloud) -> Iterator[ionet.Job]:
    command = "trap exit TERM; echo ready; sleep 600 & wait"
    job = cloud.run(**BUSYBOX, command=command, ports=[{"port": 8000, "public": True}], grace=timedelta(seconds=5))
    yield job.wait_until_running(TIMEOUT)
    assert job.stop().wait(TIMEOUT).state == "stopped"


def test_a_line_comes_while_the_job_runs(running: ionet.Job) -> None:
    assert next(running.stream_logs()) == "ready\n"
    assert running.logs() == "ready\n"


def test_a_wait_runs_out_and_the_job_goes_on(running: ionet.Job) -> None:
    with pytest.raises(ionet.Timeout):
        running.wait(0.3)
    assert running.refresh().state == "running"


def test_extending_adds_hours(running: ionet.Job) -> None:
    assert running.extend(2).hours == 3


def test_a_public_port_has_an_endpoint(running: ionet.Job) -> None:
    [endpoint] = running.endpoints()
    assert endpoint.port == 8000
    assert endpoint.api_key not in repr(endpoint)


def test_a_running_job_has_no_outputs_yet(running: ionet.Job) -> None:
    with pytest.raises(ionet.Conflict) as raised:
        running.files()
    assert raised.value.name == "NotEnded"


def test_a_plan_takes_pythons_own_values(cloud: ionet.Cloud) -> None:
    keys: dict[str, Any] = BUSYBOX | {"hours": timedelta(days=1), "budget": 100.1 + 0.2, "max_price": Decimal("1E+2")}
    plan = cloud.plan(**keys, command=("sleep", 1), workdir=Path("/work"), name=None)
    assert plan.hours == 24
    assert Decimal(0) < plan.hourly < plan.first_deposit


def test_a_name_finds_its_job(cloud: ionet.Cloud, name: str) -> None:
    job = cloud.run(**UNPLACEABLE, name=f"{name}/a b?é").stop()
    assert cloud.job(f"{name}/a b?é").id == job.id


def test_a_lost_reply_makes_no_second_job(cloud: ionet.Cloud, name: str) -> None:
    network = FaultyNetwork("/jobs", lose, times=2)
    with ionet.Cloud(transport=network) as unlucky:
        job = unlucky.run(**UNPLACEABLE, name=name).stop()
    assert len(network.requests) == 3
    assert [one.id for one in cloud.jobs(name=name)] == [job.id]
