"""Leaves out the names of machines, projects, branches and agents, and of private tools, models and servers."""

import re
from collections.abc import Callable
from functools import lru_cache

from msgspec.structs import replace

from cachepin.config.listed_models import listed_name
from cachepin.config.stores.price_list import is_a_listed_provider
from cachepin.ledger.transfer.records import HIDDEN_AGENT, Agent, Call, Compaction, Record, Session, Source, Total
from cachepin.messages.caller import MAIN
from cachepin.messages.fingerprint import Fingerprint, Shape
from cachepin.messages.models import Maker, claude_model, maker_of
from cachepin.servers.addresses import is_local
from cachepin.servers.server import LOCAL_MODEL, recorded_server

_MCP_PREFIX = "mcp__"
_BUILT_IN_TOOL = re.compile(r"([A-Z][A-Za-z]+)?")
_CLOUD_REGION = re.compile(r"(us|eu|ap|ca|sa|me|af|il|mx)(-(gov|(north|south)?(east|west|central)?)){0,2}(-?\d)?")
_PUBLIC_CLAUDE = re.compile(
    r"((us|us-gov|eu|apac|jp|au|global)\.)?(anthropic[./])?claude([-.](opus|sonnet|haiku|fable|mythos|\d\d?))+"
    r"(-latest|-v\d)?([-@]20\d{6})?(-v\d(:\d)?)?(-fast)?"
)
_PLACE_OF_A_MODEL = {Maker.ANTHROPIC: "claude", Maker.OTHER: "another-model", Maker.UNKNOWN: "model"}
"""What stands in for a private name still says whether Claude answered."""
_LONG_WINDOW = "[1m]"
_PAID_ENDING = re.compile(r"[:-]cloud$")


class Anonymiser:
    """Causes need to know which names are equal, so those become keyed hashes."""

    def __init__(self, hash_of: Callable[[str], str]) -> None:
        self._hash = hash_of
        self._shape = lru_cache(64)(self._shape_without_names)
        self._server = lru_cache(256)(self._server_without_a_name)
        self._model = lru_cache(256)(self._model_without_a_name)

    def record(self, record: Record) -> Record:
        match record:
            case Source():
                return replace(record, name=None, is_named=0)
            case Agent():
                parent = record.parent and self._agent(record.parent)
                return replace(record, agent=self._agent(record.agent), name=None, parent=parent)
            case Compaction():
                return replace(record, agent=self._agent(record.agent))
            case Total():
                return replace(record, model=self._model(record.model))
            case Session():
                return replace(record, project=None, repository=None, origin=None)
            case Call():
                return replace(
                    record,
                    agent=self._agent(record.agent),
                    branch="",
                    tools=", ".join(map(self._tool, record.tools.split(", "))),
                    server=record.server and self._server(record.server),
                    named_server=record.named_server and self._server(record.named_server),
                    model=self._model(record.model),
                    requested_model=record.requested_model and self._model(record.requested_model),
                )
        return record

    def fingerprint(self, prefix: Fingerprint) -> Fingerprint:
        parameters = dict(prefix.parameters)
        if "model" in parameters:
            parameters["model"] = self._model(parameters["model"])
        if '"name"' in parameters.get("tool_choice", ""):
            parameters["tool_choice"] = self._hash(parameters["tool_choice"])
        return replace(prefix, shape=self._shape(prefix.shape), parameters=parameters)

    def _shape_without_names(self, shape: Shape) -> Shape:
        return replace(shape, tools=tuple(replace(tool, name=self._tool(tool.name)) for tool in shape.tools))

    def _agent(self, agent: str) -> str:
        """An agent's id may hold its name and its team's."""
        return agent if agent == MAIN or HIDDEN_AGENT.fullmatch(agent) else f"{self._hash(agent)}-hidden"

    def _tool(self, name: str) -> str:
        if _BUILT_IN_TOOL.fullmatch(name):
            return name
        if not name.startswith(_MCP_PREFIX):
            return self._hash(name)
        server, _, tool = name.removeprefix(_MCP_PREFIX).partition("__")
        return f"{_MCP_PREFIX}{self._hash(server)}__{self._hash(tool)}"

    def _model_without_a_name(self, model: str) -> str:
        """A public model keeps its price, whatever account or folder stood around its name."""
        if model.endswith(_LONG_WINDOW):
            return self._model(model.removesuffix(_LONG_WINDOW)) + _LONG_WINDOW
        last = model.rpartition("/")[2]
        for name in (model, last):
            if not name or _PUBLIC_CLAUDE.fullmatch(name):
                return name
        claude = claude_model(model)
        if claude is not None:
            return claude.api_name
        ending = ":cloud" if _PAID_ENDING.search(model) else ""
        return listed_name(model) or f"{_PLACE_OF_A_MODEL[maker_of(model)]}-{self._hash(model)}{ending}"

    def _server_without_a_name(self, address: str) -> str:
        """It is still priced as it was: a host without a dot counts as local."""
        server = recorded_server(address)
        if address == LOCAL_MODEL.address or server.is_anthropic:
            return address
        if is_local(server.host):
            return f"local-{self._hash(address)}"
        if not is_a_listed_provider(address):
            return f"{self._hash(address)}.invalid"
        # A provider may give each customer a host. So only the labels stay by which the provider is known.
        labels = server.host.split(".")
        for place, label in enumerate(labels):
            hidden = [*labels[:place], self._hash(label), *labels[place + 1 :]]
            if not _CLOUD_REGION.fullmatch(label) and is_a_listed_provider(".".join(hidden)):
                labels = hidden
        return ".".join(labels)
