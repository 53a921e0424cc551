"""Finds the cloud's URL and the API key where the CLI does."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx

from ._errors import InvalidInput, Unauthorized

_LOGIN_VERSION = 1
_KEY_PREFIX = "ionet_key_"


@dataclass(frozen=True)
class Login:
    url: str
    api_key: str = field(repr=False)


def home() -> Path:
    return Path(os.environ.get("IONET_HOME") or os.path.expanduser("~/.ionet"))


def find_login(url: str | None, api_key: str | None) -> Login:
    url = _setting(url, "IONET_CLOUD_URL")
    api_key = _setting(api_key, "IONET_API_KEY")
    if api_key is None:
        saved = _saved_login()
        if saved is None:
            raise Unauthorized("there is no API key; run `ionet login`, or set IONET_CLOUD_URL and IONET_API_KEY")
        if url is not None and _checked_url(url) != saved.url:
            raise Unauthorized(
                f"the saved key is for {saved.url}, and there is none for {_checked_url(url)}; "
                "run `ionet login`, or set IONET_API_KEY"
            )
        return saved
    if url is None:
        saved = _saved_login()
        url = saved.url if saved else (_read_json(home() / "network.json") or {}).get("cloud_url")
    if not isinstance(url, str):
        raise InvalidInput("there is an API key but no cloud; pass `url`, or set IONET_CLOUD_URL")
    return Login(_checked_url(url), _checked_key(api_key))


def _setting(given: str | None, variable: str) -> str | None:
    # An empty argument stays, and is refused later, so that it never falls back on another account's key.
    if given is not None:
        return given.strip()
    return os.environ.get(variable, "").strip() or None


def _saved_login() -> Login | None:
    path = home() / "cloud.json"
    saved = _read_json(path)
    if saved is None:
        return None
    match saved:
        case {"version": version, "url": str(url), "api_key": str(api_key)} if version == _LOGIN_VERSION:
            return Login(_checked_url(url), _checked_key(api_key))
    raise InvalidInput(f"{path} is damaged or from a newer ionet; run `ionet login`, or upgrade this package")


def _read_json(path: Path) -> dict[str, Any] | None:
    try:
        found = json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except OSError as cause:
        raise InvalidInput(f"cannot read {path}: {cause.strerror}") from None
    except ValueError:
        found = None
    if not isinstance(found, dict):
        raise InvalidInput(f"{path} is not a JSON object")
    return found


def _checked_url(typed: str) -> str:
    # The message does not repeat the text, which may be a key in the wrong place.
    refusal = InvalidInput("a cloud's URL is like https://cloud.example, with no key, login or query in it")
    try:
        url = httpx.URL(typed if "://" in typed else f"https://{typed}")
    except (httpx.InvalidURL, UnicodeError):
        raise refusal from None
    has_extras = url.userinfo or url.query or url.fragment or _KEY_PREFIX in typed
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65_535 or has_extras:
        raise refusal
    return str(url).rstrip("/")


def _checked_key(api_key: str) -> str:
    if not re.fullmatch(r"[!-~]+", api_key):
        raise InvalidInput(f"an API key is one word, which begins with {_KEY_PREFIX}")
    return api_key
