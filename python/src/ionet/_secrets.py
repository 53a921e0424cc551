"""The secrets that the cloud keeps for an account."""

from ._api import Api
from ._errors import InvalidInput
from ._records import Secret, record


class Secrets:
    """Setting and removing take an `admin` key. No value is ever read back."""

    def __init__(self, api: Api) -> None:
        self._api = api

    def list(self) -> list[Secret]:
        return [record(Secret, one) for one in self._api.get(["secrets"])["items"]]

    def set(self, name: str, value: str) -> Secret:
        if not isinstance(value, str):
            raise InvalidInput(f"a secret is text, and not {type(value).__name__}")
        return record(Secret, self._api.write("PUT", ["secrets", name], {"value": value}))

    def remove(self, name: str) -> None:
        self._api.write("DELETE", ["secrets", name])
