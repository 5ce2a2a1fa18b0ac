"""`model`."""

import sys
from argparse import Namespace
from pathlib import Path

from cachepin.actions.local_model import choose_model, load_model, use_local_model
from cachepin.actions.model_words import describe_model
from cachepin.cli.fix import show_plan
from cachepin.cli.output import print_json, say
from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient
from cachepin.engine import install
from cachepin.engine.download import SUGGESTIONS, download_model
from cachepin.engine.protocol import EngineState
from cachepin.errors import CachepinError


def model(home: Home, arguments: Namespace) -> None:
    action, name, client = arguments.action, arguments.name, ServiceClient.find(home)
    if action == "download":
        _download(home, name)
        return
    if name:
        choose_model(home, Path(name))
    if action == "use":
        show_plan(use_local_model(home, Path.cwd()), arguments)
        return
    if action == "load":
        state = load_model(home)
    else:
        state = (client.engine(action) if action else client.status()).engine if client else EngineState()
    if arguments.json:
        print_json(state)
    else:
        say(*describe_model(state), *state.warnings, *([] if install.is_installed() else [install.missing_engine()]))


def _download(home: Home, name: str | None) -> None:
    if not name:
        raise CachepinError(f"Name a model on Hugging Face, such as {', '.join(SUGGESTIONS)}.")

    def progress(done: int, total: int) -> None:
        if sys.stderr.isatty():
            print(f"{done / 2**20:,.0f} of {total / 2**20:,.0f} MB", end="\r", file=sys.stderr)

    choose_model(home, path := download_model(name, home.models, progress))
    say(f"Saved as {path}. `cachepin model use` sets Claude Code up for it.")
