"""The command `model`: shows the local model, installs its engine, or lists, downloads, loads, uses or unloads one."""

import sys
from argparse import Namespace
from enum import StrEnum
from pathlib import Path

from cachepin.cli.fix import show_proposal
from cachepin.cli.output import print_json, say
from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient
from cachepin.engine.protocol import EngineState
from cachepin.engine.setup import install
from cachepin.engine.setup.download import download_model
from cachepin.engine.setup.found_models import find_models
from cachepin.engine.setup.suggested_models import suggest_models
from cachepin.errors import CachepinError
from cachepin.operations.install_engine import install_engine
from cachepin.operations.local_model import choose_model, load_model, use_local_model
from cachepin.operations.model_words import describe_model

_MB = 2**20


class _Action(StrEnum):
    INSTALL = "install"
    LIST = "list"
    DOWNLOAD = "download"
    LOAD = "load"
    USE = "use"
    UNLOAD = "unload"


def model(home: Home, arguments: Namespace) -> None:
    if arguments.action == _Action.DOWNLOAD:
        _download(home, arguments.name)
        return
    if arguments.name:
        choose_model(home, Path(arguments.name))
    match arguments.action:
        case _Action.INSTALL:
            _install(home, arguments)
        case _Action.LIST:
            _list(home, arguments)
        case _Action.USE:
            show_proposal(use_local_model(home, Path.cwd()), arguments)
        case _Action.LOAD:
            _show(load_model(home), arguments)
        case _Action.UNLOAD:
            _show(_unload(home), arguments)
        case _:
            _show(_current_state(home), arguments)


def _current_state(home: Home) -> EngineState:
    client = ServiceClient.find(home)
    if client is None:
        return EngineState()
    return client.status().engine


def _unload(home: Home) -> EngineState:
    client = ServiceClient.find(home)
    if client is None:
        return EngineState()
    return client.engine("unload").engine


def _show(state: EngineState, arguments: Namespace) -> None:
    if arguments.json:
        print_json(state)
        return
    say(*describe_model(state), *state.warnings)
    if not install.is_installed():
        say(install.MISSING)


def _install(home: Home, arguments: Namespace) -> None:
    result = install_engine(home, _show_news)
    if arguments.json:
        print_json({"result": result})
    else:
        say(result)


def _list(home: Home, arguments: Namespace) -> None:
    found = find_models(home.models)
    suggested = suggest_models()
    if arguments.json:
        suggestions = [{"name": one.name, "about_gb": one.about_gb, "fit": fit} for one, fit in suggested]
        print_json({"found": found, "suggested": suggestions})
        return
    if found:
        say("On this machine, for `cachepin model use NAME`:")
        say(*(f"  {one.name} ({one.size_bytes / 10**9:.1f} GB, kept by {one.kept_by})" for one in found))
    say("For `cachepin model download NAME`, with an estimate for this machine:")
    say(*(f"  {one.name} (about {one.about_gb} GB). {fit}. {one.why}." for one, fit in suggested))


def _download(home: Home, name: str | None) -> None:
    if not name:
        raise CachepinError("Name a model on Hugging Face. `cachepin model list` suggests some.")
    path = download_model(name, home.models, _show_progress)
    choose_model(home, path)
    say(f"Saved as {path}. `cachepin model use` sets Claude Code up for it.")


def _show_progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        print(f"{done / _MB:,.0f} of {total / _MB:,.0f} MB", end="\r", file=sys.stderr)


def _show_news(news: str) -> None:
    if sys.stderr.isatty():
        print(news, file=sys.stderr)
