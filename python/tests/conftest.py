"""The tests need a real cloud with two workers, and an `admin` key for it."""

import os
import uuid
from collections.abc import Iterator

import pytest

import ionet


@pytest.fixture(scope="session")
def cloud() -> Iterator[ionet.Cloud]:
    # A saved login is not enough, so that the tests never spend a developer's own credit.
    if not (os.environ.get("IONET_CLOUD_URL") and os.environ.get("IONET_API_KEY")):
        pytest.fail("set IONET_CLOUD_URL and IONET_API_KEY to those of a local network's cloud")
    with ionet.Cloud() as cloud:
        yield cloud


@pytest.fixture
def name() -> str:
    """A name that no earlier run has used, and that suits a job, a volume and a secret."""
    return f"py_{uuid.uuid4().hex[:12]}"
