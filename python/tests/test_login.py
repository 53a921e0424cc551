import json
import socket
from pathlib import Path

import pytest

import ionet

KEY = "ionet_key_test"


@pytest.fixture
def home(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.delenv("IONET_CLOUD_URL", raising=False)
    monkeypatch.delenv("IONET_API_KEY", raising=False)
    monkeypatch.setenv("IONET_HOME", str(tmp_path))
    return tmp_path


def log_in(home: Path, version: int = 1) -> None:
    (home / "cloud.json").write_text(json.dumps({"version": version, "url": "https://saved.invalid/", "api_key": KEY}))


def test_with_no_key_it_says_how_to_get_one(home: Path) -> None:
    with pytest.raises(ionet.Unauthorized, match="ionet login"):
        ionet.Cloud()


def test_a_saved_key_goes_only_to_its_own_cloud(home: Path) -> None:
    log_in(home)
    assert ionet.Cloud().url == ionet.Cloud("saved.invalid").url == "https://saved.invalid"
    with pytest.raises(ionet.Unauthorized):
        ionet.Cloud("https://other.invalid")


def test_the_url_comes_from_the_nearest_setting(home: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("IONET_API_KEY", KEY)
    (home / "network.json").write_text('{"cloud_url": "https://network.invalid"}')
    assert ionet.Cloud().url == "https://network.invalid"
    log_in(home)
    assert ionet.Cloud().url == "https://saved.invalid"
    monkeypatch.setenv("IONET_CLOUD_URL", "https://variable.invalid")
    assert ionet.Cloud().url == "https://variable.invalid"
    assert ionet.Cloud("https://argument.invalid").url == "https://argument.invalid"


def test_a_newer_login_is_refused(home: Path) -> None:
    log_in(home, version=2)
    with pytest.raises(ionet.InvalidInput, match="newer"):
        ionet.Cloud()


@pytest.mark.parametrize(("url", "key"), [(KEY, KEY), ("https://cloud.invalid", f"{KEY}\nmore"), ("ftp://cloud", KEY)])
def test_a_bad_setting_is_refused_without_showing_the_key(home: Path, url: str, key: str) -> None:
    with pytest.raises(ionet.InvalidInput) as raised:
        ionet.Cloud(url, key)
    assert KEY not in str(raised.value)


def test_loopback_takes_no_proxy(cloud: ionet.Cloud, monkeypatch: pytest.MonkeyPatch) -> None:
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        with ionet.Cloud(retry_for=0) as direct:
            assert direct.account().id == cloud.account().id
