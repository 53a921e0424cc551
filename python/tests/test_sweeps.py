from decimal import Decimal

import pytest
from support import BUSYBOX, TIMEOUT, UNPLACEABLE

import ionet


def test_a_sweep_wider_than_the_market_runs_every_item(cloud: ionet.Cloud, name: str) -> None:
    items = ({"N": number} for number in range(5))
    sweep = cloud.map(items, **BUSYBOX, name=name, command="echo $N; [ $N != 3 ]", width=5, budget=5).wait(TIMEOUT)
    jobs = cloud.sweep(sweep.id).jobs()
    assert [job.logs() for job in jobs] == ["0\n", "1\n", "2\n", "3\n", "4\n"]
    assert [job.exit_code for job in jobs] == [0, 0, 0, 1, 0]
    assert sweep.counts == {"succeeded": 4, "failed": 1}
    assert sweep.cost == sum(job.cost for job in jobs)
    assert sweep.cost == sum(row.amount for row in cloud.usage("name") if (row.name or "").startswith(name))
    assert cloud.account().credit > Decimal(0)


def test_a_stopped_sweep_lists_its_jobs_over_several_pages(cloud: ionet.Cloud, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("ionet._api._PAGE_SIZE", 2)
    sweep = cloud.map([{"N": number} for number in range(5)], **UNPLACEABLE).stop().wait(TIMEOUT)
    assert [(job.item, job.state) for job in sweep.jobs()] == [(number, "stopped") for number in range(5)]


def test_an_item_must_be_a_dict(cloud: ionet.Cloud) -> None:
    with pytest.raises(ionet.InvalidJob, match="item 0"):
        cloud.map([0.1], **BUSYBOX)  # type: ignore[list-item]
