"""Talks to the running service. It uses http.client, which starts fast and knows no HTTP proxy."""

from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from cachepin.config.files import load_json
from cachepin.config.paths import Home
from cachepin.control.status import Address, Status, StopWhen
from cachepin.errors import BAD_JSON, CachepinError

T = TypeVar("T")


class ServiceDownError(CachepinError):
    def __init__(self) -> None:
        super().__init__("The cachepin service did not answer. `cachepin status` shows whether it is running.")


class _Health(msgspec.Struct):
    version: str
    pid: int
    home: str


def last_address(home: Home) -> Address | None:
    with suppress(CachepinError, OSError):
        return load_json(home.service_address, Address, version=1)
    return None


class ServiceClient:
    def __init__(self, address: Address) -> None:
        self.address = address
        self.version = ""

    @classmethod
    def find(cls, home: Home) -> "ServiceClient | None":
        """None where the service is down. Whoever holds its port gets no token before it has shown to be ours."""
        address = last_address(home)
        if address is None:
            return None
        client = cls(address)
        with suppress(CachepinError):
            health = client.call("GET", "health", _Health, timeout=2)
            client.version = health.version
            if health.pid == address.pid and health.home == home.identity:
                return client
        return None

    def status(self, after: int | None = None) -> Status:
        """With `after`, waits until the revision differs from it, for half a minute at most."""
        return self.call("GET", "status" if after is None else f"status?after={after}", Status)

    def change_options(self, changes: Mapping[str, Any]) -> Status:
        return self.call("POST", "options", Status, changes)

    def catch_up(self, folders: list[Path]) -> Status:
        """Our own comes first. A service of release 0.1 reads only that one, and takes only text."""
        wanted = {"folder": str(folders[0]), "others": "\n".join(map(str, folders[1:]))}
        return self.call("POST", "catch-up", Status, wanted, timeout=600)

    def keep_warm(self, session: str) -> None:
        self.call("POST", "keep-warm", Status, session)

    def announce(self) -> None:
        """Ends every wait in `status`, so that the tray sees at once a change made outside the service."""
        self.call("POST", "announce", Status)

    def engine(self, action: str) -> Status:
        """`load` or `unload`."""
        return self.call("POST", f"engine/{action}", Status, timeout=900)

    def excerpt(self, rebuild: int) -> str:
        return self.call("GET", f"excerpt?id={rebuild}", str)

    def stop(self, when: StopWhen) -> None:
        self.call("POST", f"stop?when={when}", Status)

    def call(self, method: str, route: str, kind: type[T], body: object = None, timeout: float = 45) -> T:
        import http.client  # only once there is a service to ask: it brings in ssl and email

        headers = {} if route == "health" else {"authorization": f"Bearer {self.address.token}"}
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", self.address.port, timeout=timeout)) as connection:
                content = None if body is None else msgspec.json.encode(body)
                connection.request(method, f"/_cachepin/{route}", content, headers)
                response = connection.getresponse()
                if response.status != 200 and route != "health":  # which also answers while a model loads
                    raise CachepinError(msgspec.json.decode(response.read())["error"]["message"])
                return msgspec.json.decode(response.read(), type=kind)
        except (OSError, http.client.HTTPException, LookupError, TypeError, *BAD_JSON):
            raise ServiceDownError from None
