"""The one configuration file. Flags are never saved to it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from cachepin.config.files import load_json, save_json
from cachepin.config.paths import Home
from cachepin.config.stores.pauses import lift_pauses
from cachepin.errors import CachepinError
from cachepin.fixes import FIXES
from cachepin.fixes.betas import BetaMode
from cachepin.fixes.rewriter import Switches
from cachepin.pricing.formatting import printable
from cachepin.savings.actions import ACTIONS
from cachepin.savings.actions.action import Action

VERSION = 1
DEFAULT_PORT = 18787
LONGEST_SOURCE_NAME = 80


class Configuration(msgspec.Struct, frozen=True, kw_only=True):
    version: int = VERSION
    port: Annotated[int, msgspec.Meta(ge=1, le=65535)] = DEFAULT_PORT
    fixes: dict[str, bool] = {}
    """Only the fixes that the user has switched; the rest follow their defaults."""
    betas: BetaMode = "pass"
    keep_warm: bool = False
    keep_warm_daily_usd: Annotated[float, msgspec.Meta(ge=0, le=10**4)] = 5
    compact: Literal["ask", "auto", "off"] = "ask"
    compact_above: Annotated[int, msgspec.Meta(ge=0, le=10**7)] = 0
    """0 is learned from the history."""
    compact_daily_usd: Annotated[float, msgspec.Meta(ge=0, le=10**4)] = 25
    lean_prompt: bool = False
    session_line: bool = True
    session_line_above: Annotated[int, msgspec.Meta(ge=0, le=10**7)] = 100_000
    warn_before_rebuild: bool = True
    hold_lapsed_prompt: bool = False
    record_bodies: bool = False
    notify_rebuilds: bool = True
    notify_expiry: bool = True
    notify_limits: bool = True
    daily_budget_usd: Annotated[float, msgspec.Meta(ge=0, le=10**6)] = 0
    monthly_budget_usd: Annotated[float, msgspec.Meta(ge=0, le=10**7)] = 0
    claude_folders: str = ""
    """Separated as in PATH."""
    source_name: Annotated[str, msgspec.Meta(max_length=LONGEST_SOURCE_NAME)] = ""
    theme: Literal["system", "light", "dark"] = "system"
    model: str = ""
    context: Annotated[int, msgspec.Meta(ge=0, le=2**24)] = 0
    """0 is the largest window that fits, up to 128K."""
    kv_type: Literal["auto", "f16", "q8_0", "q4_0"] = "auto"
    gpu_layers: Annotated[int, msgspec.Meta(ge=-1, le=999)] = -1
    parallel: Annotated[int, msgspec.Meta(ge=1, le=32)] = 4
    threads: Annotated[int, msgspec.Meta(ge=0, le=512)] = 0
    """0 is one for each performance core."""
    chat_template: str = ""
    speculation: Literal["auto", "off"] = "auto"
    projector: str = "auto"
    keep_thinking: bool = True
    temperature: Annotated[float, msgspec.Meta(ge=-1, le=10)] = -1
    """This and the next four follow the request or the model while they are negative."""
    top_k: Annotated[int, msgspec.Meta(ge=-1, le=10**6)] = -1
    top_p: Annotated[float, msgspec.Meta(ge=-1, le=1)] = -1
    min_p: Annotated[float, msgspec.Meta(ge=-1, le=1)] = -1
    repeat_penalty: Annotated[float, msgspec.Meta(ge=-1, le=10)] = -1
    cache_ram_mb: Annotated[int, msgspec.Meta(ge=0, le=2**24)] = 4096
    cache_disk_mb: Annotated[int, msgspec.Meta(ge=0, le=2**24)] = 16384
    unload_after_minutes: Annotated[float, msgspec.Meta(ge=0, le=10**5)] = 30

    @property
    def switches(self) -> Switches:
        return Switches(frozenset(fix.name for fix in FIXES if self.fixes.get(fix.name, fix.default)), self.betas)

    @property
    def sampling(self) -> dict[str, float]:
        names = ("temperature", "top_k", "top_p", "min_p", "repeat_penalty")
        return {name: getattr(self, name) for name in names if getattr(self, name) >= 0}

    def consents_to(self, action: Action) -> bool:
        return getattr(self, action.name) in (True, "auto")

    def daily_cap_usd(self, action: Action) -> float:
        return float(getattr(self, f"{action.name}_daily_usd"))

    def options(self) -> dict[str, Any]:
        """Every option by name, with each fix as one."""
        plain = {name: getattr(self, name) for name in self.__struct_fields__ if name not in ("version", "fixes")}
        return {fix.name: fix.name in self.switches.on for fix in FIXES} | plain

    def changed(self, changes: Mapping[str, Any]) -> "Configuration":
        unknown = changes.keys() - self.options().keys()
        if unknown:
            raise CachepinError(f"There is no option {min(unknown)}. The options are {', '.join(self.options())}.")
        fixes = {fix.name: changes[fix.name] for fix in FIXES if fix.name in changes}
        merged = msgspec.structs.asdict(self) | dict(changes) | {"fixes": self.fixes | fixes}
        if changes.get("claude_folders"):
            merged["claude_folders"] = _whole_paths(str(changes["claude_folders"]))
        if isinstance(changes.get("source_name"), str):
            merged["source_name"] = printable(changes["source_name"].strip())
        if changes.get("chat_template"):
            merged["chat_template"] = _whole_path_of_a_file(str(changes["chat_template"]))
        try:
            return msgspec.convert(merged, Configuration, strict=False)
        except msgspec.ValidationError as error:
            raise CachepinError(f"That value does not suit {', '.join(changes)}: {error}.") from None


def _whole_path_of_a_file(name: str) -> str:
    path = Path(name).expanduser().absolute()
    if not path.is_file():
        raise CachepinError(f"There is no file {path}.")
    return str(path)


def _whole_paths(folders: str) -> str:
    paths = [Path(name.strip()).expanduser().absolute() for name in folders.split(os.pathsep) if name.strip()]
    for path in paths:
        if not path.is_dir():
            raise CachepinError(f"There is no folder {path}.")
    return os.pathsep.join(map(str, paths))


def load_configuration(home: Home) -> Configuration:
    return load_json(home.configuration, Configuration, version=VERSION) or Configuration()


def configuration_or_defaults(home: Home) -> Configuration:
    """For those who leave it to the service to report a broken file."""
    with suppress(CachepinError, OSError):
        return load_configuration(home)
    return Configuration()


def change_configuration(home: Home, changes: Mapping[str, Any]) -> Configuration:
    from filelock import FileLock

    with FileLock(home.lock("config")):
        configuration = load_configuration(home).changed(changes)
        # Only what the user has set is saved, so that the rest follows the defaults of later releases.
        saved = load_json(home.configuration, dict[str, Any], version=VERSION) or {}
        for name in changes:
            field = name if name in Configuration.__struct_fields__ else "fixes"
            saved[field] = getattr(configuration, field)
        save_json(home.configuration, {"version": VERSION, **saved})
        agreed_to = [action for action in ACTIONS if action.name in changes and configuration.consents_to(action)]
        lift_pauses(home, agreed_to)
    return configuration
