import os
import traceback

import httpx
import pytest
from support import BUSYBOX

import ionet


def mocked(replies: list[httpx.Response], retry_for: float = 30) -> ionet.Cloud:
    transport = httpx.MockTransport(lambda request: replies.pop(0))
    return ionet.Cloud("https://cloud.invalid", "ionet_key_test", transport=transport, retry_for=retry_for)


def refusal(status: int, name: str, retry_after: int = 0) -> httpx.Response:
    body = {"error": {"name": name, "message": "no"}}
    return httpx.Response(status, json=body, headers={"Retry-After": str(retry_after)})


def test_a_mistyped_key_gets_the_clouds_advice(cloud: ionet.Cloud) -> None:
    with pytest.raises(ionet.InvalidJob, match="did you mean `command`") as raised:
        cloud.run(**BUSYBOX, comand="true")
    assert (raised.value.name, raised.value.status) == ("InvalidJob", 400)


def test_none_is_not_sent_as_a_variables_text(cloud: ionet.Cloud) -> None:
    with pytest.raises(ionet.InvalidJob, match="env: SEED"):
        cloud.run(**BUSYBOX, env={"SEED": None})


@pytest.mark.parametrize("unknown", ["job_unknown", "..", "../account"])
def test_an_unknown_job_is_not_found(cloud: ionet.Cloud, unknown: str) -> None:
    with pytest.raises(ionet.NotFound, match="has no job"):
        cloud.job(unknown)


def test_a_wrong_key_is_refused_and_not_shown(cloud: ionet.Cloud, name: str) -> None:
    with ionet.Cloud(api_key=f"ionet_key_{name}") as stranger, pytest.raises(ionet.Unauthorized) as raised:
        stranger.account()
    assert name not in "".join(traceback.format_exception(raised.value)) + repr(stranger)


def test_a_key_that_may_only_read_cannot_run(cloud: ionet.Cloud, name: str) -> None:
    headers = {"Authorization": f"Bearer {os.environ['IONET_API_KEY']}"}
    with httpx.Client(base_url=cloud.url, headers=headers, trust_env=False, timeout=60) as http:
        key = http.post("/v1/keys", json={"name": name, "scope": "read"}).raise_for_status().json()
        with ionet.Cloud(api_key=key["secret"]) as reader, pytest.raises(ionet.Forbidden):
            reader.run(**BUSYBOX)
        http.delete(f"/v1/keys/{key['id']}").raise_for_status()


def test_an_empty_account_is_out_of_credit() -> None:
    with pytest.raises(ionet.OutOfCredit):
        mocked([refusal(402, "OutOfCredit")]).run(**BUSYBOX)


def test_a_passing_refusal_is_retried_no_sooner_than_it_asks(monkeypatch: pytest.MonkeyPatch) -> None:
    pauses: list[float] = []
    monkeypatch.setattr("time.sleep", pauses.append)
    replies = [refusal(429, "RateLimited", 7), httpx.Response(502), httpx.Response(200, json={"items": []})]
    assert mocked(replies, retry_for=600).secrets.list() == []
    assert (len(pauses), pauses[0]) == (2, 7)


def test_a_rate_limit_that_outlasts_the_retries_is_raised() -> None:
    with pytest.raises(ionet.RateLimited):
        mocked([refusal(429, "RateLimited", 3_600)]).account()


def test_a_redirect_is_not_followed() -> None:
    with pytest.raises(ionet.CloudUnreachable, match="redirect"):
        mocked([httpx.Response(307, headers={"Location": "https://other.invalid"})]).account()


def test_another_servers_page_is_not_taken_for_a_reply() -> None:
    with pytest.raises(ionet.CloudUnreachable, match="not IO Cloud's"):
        mocked([httpx.Response(200, html="<h1>Welcome</h1>")]).account()
