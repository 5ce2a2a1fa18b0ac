"""Which settings a launch reads. The expected values were measured on the real client."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cachepin.claude_code.settings.flags import read_flags
from cachepin.config.paths import claude_folder
from tests.support.client import write_settings
from tests.support.sessions import URL

SOURCES = "--setting-sources"
INLINE = json.dumps({"env": {URL: "inline"}})


@pytest.fixture(autouse=True)
def a_url_in_every_file(home):
    files = {
        "user": claude_folder() / "settings.json",
        "cowork": claude_folder() / "cowork_settings.json",
        "project": Path(".claude/settings.json"),
        "local": Path(".claude/settings.local.json"),
        "other": Path("other/.claude/settings.json"),
        "file": Path("given.json"),
    }
    for name, path in files.items():
        write_settings({"env": {URL: name}}, path)


def possible_urls(arguments, client="2.1.358", **environment):
    flags = read_flags(arguments, environment, Path.cwd())
    possible = flags.possible_settings(Path.cwd(), {URL: "shell"}, client=client)
    return {settings.variable(URL).value for settings in possible}


@pytest.mark.parametrize(
    ("arguments", "urls"),
    [
        (["--bare", "--safe-mode", "--managed-settings", INLINE], {"local"}),
        ([SOURCES, "user"], {"user"}),
        ([f"{SOURCES}= project , user"], {"project"}),
        ([SOURCES, ""], {"shell"}),
        (["--", SOURCES, "user"], {"local"}),
        (["--restricted", SOURCES, "user"], {"shell"}),
        (["--project-config-root", "other"], {"other"}),
        (["--settings", "given.json", SOURCES, ""], {"file"}),
        (["--settings=given.json", "--settings", INLINE], {"inline"}),
        (["--settings", "missing.json"], {"local"}),
        ([SOURCES, "user", f"{SOURCES}=project"], {"user", "project"}),
        (["--append-system-prompt", f"{SOURCES}=user"], {"local", "project", "user", "shell"}),
        (None, {"local", "project", "user", "shell"}),
    ],
)
def test_flags_choose_the_settings(arguments, urls):
    assert possible_urls(arguments) == urls


def test_an_older_client_may_rank_its_sources_as_they_are_listed():
    assert possible_urls([SOURCES, "local,user"], client="2.1.88") == {"local", "user"}
    assert possible_urls([SOURCES, "local,user"], client="2.1.170") == {"local"}


@pytest.mark.parametrize(
    ("variable", "url"),
    [("RESTRICTED", "shell"), ("PROVIDER_MANAGED_BY_HOST", "shell"), ("USE_COWORK_PLUGINS", "cowork")],
)
def test_the_environment_chooses_them_too(variable, url):
    assert possible_urls([SOURCES, "user"], **{f"CLAUDE_CODE_{variable}": "1"}) == {url}
    assert possible_urls([SOURCES, "user"], **{f"CLAUDE_CODE_{variable}": "0"}) == {"user"}


@given(st.lists(st.sampled_from([SOURCES, "--settings", "--", "-n", "user", "{", ""]) | st.text("=,-/ é{", max_size=5)))
def test_any_command_line_gives_settings_that_exist(arguments):
    urls = possible_urls(arguments)
    assert urls and urls <= {"local", "project", "user", "shell"}
