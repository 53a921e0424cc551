"""What several test files share."""

from collections.abc import Callable, Iterator
from typing import Any

import httpx

BUSYBOX: dict[str, Any] = {"image": "localhost/ionet/busybox", "hours": 1}
# No host has this, so such a job stays in the queue and costs nothing.
UNPLACEABLE: dict[str, Any] = {**BUSYBOX, "max_price": "0.000001"}
TIMEOUT = 300


class FaultyNetwork(httpx.HTTPTransport):
    """Lets every request reach the cloud, and spoils the first replies whose path ends as given."""

    def __init__(self, ending: str, fault: Callable[[httpx.Response], httpx.Response], times: int = 1) -> None:
        super().__init__()
        self._ending = ending
        self._fault = fault
        self._times = times
        self.requests: list[httpx.Request] = []

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        response = super().handle_request(request)
        if not request.url.path.endswith(self._ending):
            return response
        self.requests.append(request)
        if len(self.requests) > self._times:
            return response
        response.read()
        return self._fault(response)


def lose(response: httpx.Response) -> httpx.Response:
    raise httpx.ReadError("the reply was lost")


def cut(response: httpx.Response) -> httpx.Response:
    def first_half() -> Iterator[bytes]:
        yield response.content[: len(response.content) // 2]
        raise httpx.ReadError("the connection was cut")

    return httpx.Response(response.status_code, content=first_half())
