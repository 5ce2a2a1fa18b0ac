"""Talks to the running service. It uses http.client, which starts fast and knows no HTTP proxy."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from cachepin.claude_code.hook import new_challenge, proof_of
from cachepin.config.files import load_json
from cachepin.config.paths import Home
from cachepin.control.status import Address, Health, Status, StopWhen
from cachepin.errors import BAD_JSON, CachepinError

if TYPE_CHECKING:
    from http.client import HTTPConnection

T = TypeVar("T")
_HEALTH_SECONDS = 2
_LONGEST_HEALTH = 4096


class ServiceDownError(CachepinError):
    def __init__(self) -> None:
        super().__init__("The cachepin service did not answer. `cachepin status` shows whether it is running.")


def last_address(home: Home) -> Address | None:
    with suppress(CachepinError, OSError):
        return load_json(home.service_address, Address, version=1)
    return None


def own_service_on(port: int, home: Home) -> Health | None:
    """Known by its process alone, for a service that could not write its token."""
    with suppress(ServiceDownError), _connected(port, _HEALTH_SECONDS) as connection:
        health = _health(connection, new_challenge())
        if health.home == home.identity and _is_service_on(port, health):
            return health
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
        with suppress(ServiceDownError), _connected(address.port, _HEALTH_SECONDS) as connection:
            health = client._proven_health(connection)
            client.version = health.version
            # A service that cannot write the file keeps the token of the one before it.
            client.address = msgspec.structs.replace(address, pid=health.pid)
            return client
        return None

    def status(self, after: int | None = None) -> Status:
        """With `after`, waits until the revision differs from it, for half a minute at most."""
        return self.call("GET", "status" if after is None else f"status?after={after}", Status)

    def change_options(self, changes: Mapping[str, Any]) -> Status:
        return self.call("POST", "options", Status, changes)

    def catch_up(self, folders: list[Path]) -> Status:
        return self.call("POST", "catch-up", Status, list(map(str, folders)), timeout=600)

    def keep_warm(self, session: str) -> None:
        self.call("POST", "keep-warm", Status, session)

    def compact(self, session: str) -> None:
        """Consent to one compaction, which begins within seconds. Raises CachepinError with the reason if it cannot."""
        self.call("POST", "compact", Status, session)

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
        with _connected(self.address.port, timeout) as connection:
            self._proven_health(connection)  # the port may have changed hands since the last call
            content = None if body is None else msgspec.json.encode(body)
            connection.request(
                method, f"/_cachepin/{route}", content, {"authorization": f"Bearer {self.address.token}"}
            )
            response = connection.getresponse()
            if response.status != 200:
                raise CachepinError(msgspec.json.decode(response.read())["error"]["message"])
            return msgspec.json.decode(response.read(), type=kind)

    def _proven_health(self, connection: "HTTPConnection") -> Health:
        address = self.address
        challenge = new_challenge()
        health = _health(connection, challenge)
        if health.proof is None:
            is_ours = health.pid == address.pid and _is_service_on(address.port, health)
        else:
            is_ours = health.proof == proof_of(address.token, challenge, address.port)
        if not is_ours:
            raise ServiceDownError
        return health


@contextmanager
def _connected(port: int, timeout: float) -> Iterator["HTTPConnection"]:
    import http.client  # only once there is a service to ask: it brings in ssl and email

    try:
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)) as connection:
            connection.connect()
            connection.auto_open = False  # a second connection could reach another program
            yield connection
    except (OSError, http.client.HTTPException, LookupError, TypeError, *BAD_JSON):
        raise ServiceDownError from None


def _health(connection: "HTTPConnection", challenge: str) -> Health:
    """Whatever its status: it is 503 while a model loads."""
    connection.request("GET", f"/_cachepin/health?challenge={challenge}")
    return msgspec.json.decode(connection.getresponse().read(_LONGEST_HEALTH), type=Health)


def _is_service_on(port: int, health: Health) -> bool:
    from cachepin.control.processes import is_service_on

    return is_service_on(port, health.pid)
