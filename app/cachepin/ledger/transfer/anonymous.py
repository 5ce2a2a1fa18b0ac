"""Leaves out the names of machines, projects, agent types, MCP tools and private servers."""

import hashlib
from functools import lru_cache

from msgspec.structs import replace

from cachepin.config.price_list import is_a_listed_provider
from cachepin.ledger.transfer.records import Agent, Call, Record, Session, Source
from cachepin.messages.fingerprint import Fingerprint, Shape
from cachepin.servers.addresses import is_local
from cachepin.servers.server import LOCAL_MODEL, recorded_server

_MCP_PREFIX = "mcp__"


class Anonymiser:
    """Causes need to know which names are equal, so those become hashes."""

    def __init__(self, salt: str) -> None:
        self._salt = salt
        self._shape = lru_cache(64)(self._shape_without_names)
        self._server = lru_cache(256)(self._server_without_a_name)

    def record(self, record: Record) -> Record:
        match record:
            case Source() | Agent():
                return replace(record, name=None)
            case Session():
                return replace(record, project=None, repository=None)
            case Call():
                return replace(
                    record,
                    tools=", ".join(map(self._tool, record.tools.split(", "))),
                    server=record.server and self._server(record.server),
                    model=_without_a_folder(record.model),
                    requested_model=record.requested_model and _without_a_folder(record.requested_model),
                )
        return record

    def fingerprint(self, prefix: Fingerprint) -> Fingerprint:
        parameters = dict(prefix.parameters)
        if "model" in parameters:
            parameters["model"] = _without_a_folder(parameters["model"])
        if _MCP_PREFIX in parameters.get("tool_choice", ""):
            parameters["tool_choice"] = self._hash(parameters["tool_choice"])
        return replace(prefix, shape=self._shape(prefix.shape), parameters=parameters)

    def _shape_without_names(self, shape: Shape) -> Shape:
        return replace(shape, tools=tuple(replace(tool, name=self._tool(tool.name)) for tool in shape.tools))

    def _tool(self, name: str) -> str:
        if not name.startswith(_MCP_PREFIX):
            return name
        server, _, tool = name.removeprefix(_MCP_PREFIX).partition("__")
        return f"{_MCP_PREFIX}{self._hash(server)}__{self._hash(tool)}"

    def _server_without_a_name(self, address: str) -> str:
        """It is still priced as it was: a host without a dot counts as local."""
        server = recorded_server(address)
        if address == LOCAL_MODEL.address or server.is_anthropic:
            return address
        if is_local(server.host):
            return f"local-{self._hash(address)}"
        return address if is_a_listed_provider(address) else f"{self._hash(address)}.invalid"

    def _hash(self, name: str) -> str:
        return hashlib.sha256(f"{self._salt} {name}".encode()).hexdigest()[:8]


def _without_a_folder(model: str) -> str:
    """Some local servers name a model by its file's path."""
    is_a_path = model.startswith(("/", "~")) or "\\" in model or model.endswith(".gguf")
    return model.replace("\\", "/").rpartition("/")[2] if is_a_path else model
