"""HTTP requests to the cloud, with retries that never make a write twice."""

import ipaddress
import json
import math
import random
import ssl
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import IO, Any, TypeVar
from urllib.parse import quote

import httpx

from ._errors import CloudUnreachable, Error, InvalidInput, RateLimited, Timeout, from_reply
from ._login import Login

Json = dict[str, Any]
Route = Sequence[str]
Query = Mapping[str, str | int | bool | None]
T = TypeVar("T")

_RETRIED_STATUSES = (429, 502, 503, 504)
_FIRST_PAUSE = 0.2
_LONGEST_PAUSE = 5.0
_CONNECT_SECONDS = 10.0
_REPLY_SECONDS = 60.0
# The cloud packs or unpacks a whole volume before it answers.
SLOW_REPLY_SECONDS = 1_800.0
# Proxies often cut a request that has been silent for 30 seconds.
_LONG_POLL_SECONDS = 20
# A wait can last for days, so it bears a longer outage than a single call does.
_WAIT_PATIENCE_FACTOR = 20
_PAGE_SIZE = 1_000


class Api:
    def __init__(self, login: Login, retry_for: float, transport: httpx.BaseTransport | None) -> None:
        self.url = login.url
        self._login = login
        self._retry_for = retry_for
        # A client that is given a transport takes no proxy from the environment.
        if transport is None and _is_loopback(httpx.URL(login.url).host):
            transport = httpx.HTTPTransport()
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {login.api_key}"}, transport=transport, follow_redirects=False
        )

    def close(self) -> None:
        self._http.close()

    def get(self, route: Route, query: Query | None = None) -> Json:
        return self._send(lambda: self._request("GET", route, query), self._read_json, self._retry_for)

    def get_all(self, route: Route, query: Query | None = None) -> Iterator[Json]:
        cursor = None
        while True:
            page = self.get(route, {**(query or {}), "limit": _PAGE_SIZE, "cursor": cursor})
            yield from page["items"]
            cursor = page["next"]
            if cursor is None:
                return

    def long_poll(self, route: Route, query: Query, deadline: float = math.inf) -> Json:
        """Asks the cloud to hold its reply until there is news, but not past the deadline."""

        def build() -> httpx.Request:
            left = max(0.0, deadline - time.monotonic())
            held = {**query, "wait": int(min(left, _LONG_POLL_SECONDS))}
            return self._request("GET", route, held, seconds=min(left + 2, _REPLY_SECONDS))

        return self._send(build, self._read_json, self._retry_for * _WAIT_PATIENCE_FACTOR, deadline)

    def wait_for(self, route: Route, query: Query, is_done: Callable[[Json], bool], timeout: float | None) -> None:
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            try:
                if is_done(self.long_poll(route, query, deadline)):
                    return
            except (CloudUnreachable, RateLimited) as cause:
                if time.monotonic() < deadline:
                    raise
                raise Timeout(f"there was no news of {route[-1]} within {timeout} s: {cause}") from cause
            left = deadline - time.monotonic()
            if left <= 0:
                raise Timeout(f"{route[-1]} did not get there within {timeout} s, and goes on")
            # A cloud that is shutting down answers at once, and so does one that is asked to wait under a second.
            time.sleep(min(left, _FIRST_PAUSE))

    def write(
        self,
        method: str,
        route: Route,
        body: Json | None = None,
        query: Query | None = None,
        seconds: float = _REPLY_SECONDS,
    ) -> Json:
        headers = {"Idempotency-Key": uuid.uuid4().hex, "Content-Type": "application/json"}
        content = json.dumps(body or {}, separators=(",", ":")).encode()
        return self._send(
            lambda: self._request(method, route, query, headers, content, seconds), self._read_json, self._retry_for
        )

    def upload(self, chunks: Callable[[], Iterable[bytes]], size: int) -> str:
        """Gives the upload's id. `chunks` is called again for each try."""
        headers = {
            "Idempotency-Key": uuid.uuid4().hex,
            "Content-Type": "application/x-tar",
            "Content-Length": str(size),
        }
        reply = self._send(
            lambda: self._request("POST", ["uploads"], None, headers, chunks(), SLOW_REPLY_SECONDS),
            self._read_json,
            self._retry_for,
        )
        return str(reply["id"])

    def download(self, route: Route, query: Query, file: IO[bytes], seconds: float = _REPLY_SECONDS) -> None:
        """Fills the file and rewinds it. A body that breaks off is fetched again from its start."""

        def save(response: httpx.Response) -> None:
            file.seek(0)
            file.truncate()
            file.writelines(response.iter_bytes())
            file.seek(0)

        self._send(lambda: self._request("GET", route, query, seconds=seconds), save, self._retry_for)

    def _request(
        self,
        method: str,
        route: Route,
        query: Query | None,
        headers: Mapping[str, str] | None = None,
        content: bytes | Iterable[bytes] | None = None,
        seconds: float = _REPLY_SECONDS,
    ) -> httpx.Request:
        return self._http.build_request(
            method,
            "/".join([self.url, "v1", *map(_path_segment, route)]),
            params={name: value for name, value in (query or {}).items() if value is not None},
            headers=headers,
            content=content,
            timeout=httpx.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS), pool=None),
        )

    def _send(
        self,
        build: Callable[[], httpx.Request],
        read: Callable[[httpx.Response], T],
        patience: float,
        deadline: float = math.inf,
    ) -> T:
        pause = _FIRST_PAUSE
        while True:
            retry_after = 0.0
            try:
                response = self._http.send(build(), stream=True)
                try:
                    if response.is_success:
                        return read(response)
                    error = self._refusal(response)
                finally:
                    response.close()
                if response.status_code not in _RETRIED_STATUSES:
                    raise error
                retry_after = _retry_after(response)
            except httpx.RequestError as cause:
                reason = str(cause) or type(cause).__name__
                error = CloudUnreachable(self._without_key(f"cannot reach {self.url}: {reason}"))
                if _is_bad_certificate(cause):
                    raise error from None
            # Patience runs from the first failure, so that a long upload gets a second try.
            deadline = min(deadline, time.monotonic() + patience)
            left = deadline - time.monotonic()
            if left <= 0 or retry_after > patience:
                raise error
            time.sleep(min(left, max(retry_after, pause * random.uniform(0.5, 1))))
            pause = min(pause * 2, _LONGEST_PAUSE)

    def _read_json(self, response: httpx.Response) -> Json:
        found = _parsed(response)
        if not isinstance(found, dict):
            raise CloudUnreachable(f"the answer of {self.url} is not IO Cloud's; check the URL")
        return found

    def _refusal(self, response: httpx.Response) -> Error:
        status = response.status_code
        match _parsed(response):
            case {"error": {"name": str(name), "message": str(message)}}:
                return from_reply(status, name, self._without_key(message))
        advice = ", and a redirect is not followed; use the URL that it leads to" if response.is_redirect else ""
        kind = RateLimited if status == 429 else CloudUnreachable
        return kind(f"{self.url} answered {status}{advice}", status=status)

    def _without_key(self, text: str) -> str:
        return text.replace(self._login.api_key, "[the API key]")


def _parsed(response: httpx.Response) -> object:
    try:
        return json.loads(response.read())
    except ValueError:
        return None


def _path_segment(part: str) -> str:
    if not isinstance(part, str) or not part.strip():
        raise InvalidInput("a name or an id is text, and is not empty")
    # A name like `..` must not be taken for a step in the path.
    return quote(part.strip(), safe="", errors="replace").replace(".", "%2E")


def _retry_after(response: httpx.Response) -> float:
    seconds = response.headers.get("Retry-After", "")
    return float(seconds) if seconds.isdecimal() else 0.0


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def _is_bad_certificate(error: BaseException | None) -> bool:
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None
