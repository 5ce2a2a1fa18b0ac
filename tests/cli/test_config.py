"""Options as people type them, and our files as people keep them."""

import json
import os
from argparse import Namespace
from typing import Literal, get_args, get_origin, get_type_hints

import pytest

from cachepin.cli.config import config, shown
from cachepin.config.configuration import Configuration, load_configuration
from cachepin.errors import CachepinError
from tests.support.needs import posix_only
from tests.support.processes import cachepin, failure

TYPED = [
    ("projector", "off", "off"),
    ("projector", "mmproj.gguf", "mmproj.gguf"),
    ("model", "on", "on"),
    ("monthly_budget_usd", "$400", 400),
    ("monthly_budget_usd", "$1,250.50", 1250.5),
    ("keep_warm_daily_usd", "2.5", 2.5),
    ("context", "64K", 65536),
    ("cache_disk_mb", "0", 0),
    ("unload_after_minutes", "0", 0),
    ("temperature", "0.7", 0.7),
    ("session_line", "Off", False),
]


def documented_values():
    kinds = get_type_hints(Configuration)
    for name, default in Configuration().options().items():
        values = (True, False) if isinstance(default, bool) else (default,)
        if get_origin(kinds.get(name)) is Literal:
            values = get_args(kinds[name])
        yield from ((name, shown(value), value) for value in values)


def test_every_value_of_every_option_is_set_and_read_back(home, capsys):
    for name, text, value in [*TYPED, *documented_values()]:
        config(home, Namespace(name=name, value=text, json=True))
        assert json.loads(capsys.readouterr().out) == {name: value}
        assert json.loads(home.configuration.read_text()).get(name, value) == value


@pytest.mark.parametrize(("name", "text"), [("parallel", "on"), ("daily_budget_usd", "1,5"), ("theme", "off")])
def test_a_value_that_could_be_misread_is_refused(home, name, text):
    with pytest.raises(CachepinError, match=name):
        config(home, Namespace(name=name, value=text, json=True))


@posix_only
def test_a_linked_configuration_is_written_through(home, tmp_path):
    home.create()
    (real := tmp_path / "dotfile.json").write_text('{"theme": "dark"}')
    home.configuration.symlink_to(real)
    cachepin("config", "gpu_layers", "-1")
    assert home.configuration.is_symlink()
    assert json.loads(real.read_text()) == {"version": 1, "theme": "dark", "gpu_layers": -1}


@posix_only
@pytest.mark.parametrize(("name", "command"), [("config.json", "config"), ("prices.json", "report")])
def test_a_huge_file_is_refused_unread(home, name, command):
    home.create()
    with (home.root / name).open("wb") as file:
        file.truncate(9 * 2**30)
    assert f"{name} is larger than" in cachepin(command, code=1).stderr


@posix_only
def test_a_pipe_is_refused_unread(home):
    home.create()
    os.mkfifo(home.configuration)
    assert "not a regular file" in failure("config")
    home.configuration.unlink()
    assert load_configuration(home) == Configuration()
