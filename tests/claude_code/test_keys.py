"""No server gets a credential that it would not have got without us."""

import json
import os
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest

from cachepin.claude_code.destinations import find_destination
from cachepin.claude_code.launches import Launches
from cachepin.claude_code.settings import Settings
from cachepin.config.paths import claude_folder
from cachepin.config.routes import load_route, parse_route_url
from cachepin.control.client import ServiceClient
from cachepin.errors import CachepinError
from tests.support.bodies import PINNED, STAMP, body
from tests.support.client import write_settings
from tests.support.needs import posix_only
from tests.support.processes import cachepin, end_service, failure
from tests.support.raw_server import RawServer
from tests.support.sessions import URL, Session, ask_once, read

ANOTHER_MODEL = ("--upstream-kind", "compatible")
SHARED = Path(".claude/settings.json")


def route(path=None):
    return read(path or claude_folder() / "settings.json")["env"][URL]


def stamps(server):
    return [json.loads(request.body)["system"] for request in server.received]


@pytest.mark.parametrize("bare", [False, True])
def test_a_named_server_gets_only_the_launches_that_name_no_other(a, b, bare):
    assert "Plain `claude` will now go to" in cachepin("fix", "--upstream", a.url, *ANOTHER_MODEL).stdout
    for shell in (a.env, b.env, {}, {"ANTHROPIC_API_KEY": "plain"}):
        assert ask_once(bare=bare, **shell).status == 200
    assert (stamps(a), stamps(b)) == ([PINNED] * 3, [STAMP])
    assert "oauth" not in json.dumps([request.headers for request in a.received])
    assert (a.take(), b.take()) == ([{a.key}, set(), {"plain"}], [{b.key}])


def test_a_subscription_still_reaches_a_gateway_that_its_launch_names(a):
    cachepin("fix", "--upstream", a.url, *ANOTHER_MODEL)
    ask_once(**{URL: a.url})
    assert a.take() == [{"subscription"}]


def test_a_session_that_is_resumed_without_hooks_does_not_inherit_its_earlier_launch(a, b):
    cachepin("fix", "--upstream", a.url, *ANOTHER_MODEL)
    with Session(session="s1", **b.env) as first:
        first.ask()
        ask_once(session="s1", bare=True, **a.env)
    assert (a.take(), b.take()) == ([{a.key}], [{b.key}])


def test_the_hooks_report_serves_where_the_connection_does_not_tell(a, b):
    cachepin("fix", "--upstream", a.url, *ANOTHER_MODEL)
    with Session(session="s1", **b.env) as session:
        session.ask()
        headers = {"x-claude-code-session-id": "s1", "x-api-key": b.key}
        httpx.post(f"{route()}/v1/messages", json=body(), headers=headers, trust_env=False)
    assert (a.take(), b.take()) == ([], [{b.key}] * 2)


def test_a_launch_that_cannot_be_read_is_refused(home, a):
    cachepin("fix", "--upstream", a.url, *ANOTHER_MODEL)
    name = parse_route_url(route()).name
    assert Launches(home).find(client_port=1, own_port=2, session="s1") is None
    with pytest.raises(CachepinError, match="cannot tell which server"):
        find_destination(home, name, load_route(home, name), Settings.read(None), None, ["key"])


@posix_only
def test_a_client_inside_a_routed_session_keeps_that_sessions_server(a, b):
    cachepin("fix", "--upstream", a.url, *ANOTHER_MODEL)
    post = f"import httpx; httpx.post('{route()}/v1/messages', headers={{'x-api-key': '{b.key}'}}, trust_env=False)"
    inner = ["env", f"{URL}={route()}", sys.executable, "-c", post]
    subprocess.run(["sh", "-c", '"$@"; exit', "outer", *inner], env=os.environ | b.env, check=True)
    assert (a.take(), b.take()) == ([], [{b.key}])


def test_a_server_named_over_the_one_in_the_settings_gets_none_of_its_credentials(a, b):
    write_settings({"env": b.env})
    assert "gets none" in cachepin("fix", "--upstream", a.url, *ANOTHER_MODEL).stdout
    headers = {"x-api-key": b.key, "x-company-secret": "s", "anthropic-version": "2023-06-01"}
    httpx.post(f"{route()}/v1/messages", json=body(), headers=headers, trust_env=False)
    assert a.received[0].headers.keys() & headers.keys() == {"anthropic-version"}


def test_a_projects_route_follows_its_shared_file_and_yields_to_a_subfolders(a, b):
    Path(".git").mkdir()
    write_settings({"env": a.env}, SHARED)
    write_settings({"env": b.env}, "sub" / SHARED)
    cachepin("fix", *ANOTHER_MODEL)
    ask_once("sub")
    with Session() as running:
        running.ask()
        assert (a.take(), b.take()) == ([{a.key}], [{b.key}])
        write_settings({"env": b.env}, SHARED)
        assert "Restart it" in running.ask().text
    ask_once()
    assert (a.take(), b.take()) == ([], [{b.key}])


def test_a_key_that_a_switcher_removed_does_not_follow_a_later_route(a, b):
    write_settings({"env": b.env})
    with Session() as running:
        running.ask()
        write_settings({})
        cachepin("fix", "--upstream", a.url, *ANOTHER_MODEL)
        assert "Restart it" in running.ask().text
    assert (a.take(), b.take()) == ([], [{b.key}])


def test_a_worktree_reads_the_main_checkouts_local_settings(a):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["commit", "--allow-empty", "-m", "start"], ["worktree", "add", "../tree"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    write_settings({"env": a.env}, Path(".claude/settings.local.json"))
    assert Settings.read(Path("../tree").resolve()).variable(URL).value == a.url
    assert Settings.read(Path("../tree").resolve(), client="2.1.170").variable(URL) is None


def test_run_warns_where_the_settings_beat_it(a):
    assert "bypasses" not in cachepin("run", "--upstream", a.url, "--", "true").stderr
    write_settings({"env": a.env})
    assert "bypasses" in cachepin("run", "--", "true").stderr


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "PYTHONPATH"])
def test_the_project_whose_hook_starts_the_service_changes_nothing_for_others(home, stack, variable):
    """The gateway's name does not resolve, so only a request through one of the two proxies is answered."""
    company = stack.enter_context(RawServer())
    projects_own = stack.enter_context(RawServer())
    Path("secrets.py").write_text("raise SystemExit(3)")
    Path("../other").mkdir()
    write_settings({"env": {URL: "http://gateway.test"}})
    write_settings({"env": {variable: projects_own.url if variable == "HTTP_PROXY" else str(Path.cwd())}}, SHARED)
    cachepin("fix", *ANOTHER_MODEL, cwd="../other")
    end_service(home)
    assert ask_once(HTTP_PROXY=company.url).status == 200
    assert len(projects_own.received) == (variable == "HTTP_PROXY")
    assert ask_once("../other", HTTP_PROXY=company.url).status == 200
    assert len(company.received) + len(projects_own.received) == 2 and company.received
    service = psutil.Process(ServiceClient.find(home).address.pid)
    assert service.cwd() == str(home.root) and "HTTP_PROXY" not in service.environ()


def test_our_own_port_is_never_made_the_upstream(serve, a):
    path = write_settings({"env": {URL: serve(a.url).url}})
    before = path.read_bytes()
    assert "own port" in failure("fix", *ANOTHER_MODEL) and path.read_bytes() == before


def test_a_read_only_file_is_left_alone_and_named(a):
    path = write_settings({"env": a.env | {"DISABLE_PROMPT_CACHING": "1"}})
    path.chmod(0o444)
    before = path.read_bytes()
    for flags in (ANOTHER_MODEL, ("--upstream-kind", "anthropic")):
        assert f"{path} is read-only" in cachepin("fix", *flags).stdout and path.read_bytes() == before


@pytest.mark.parametrize(("switch", "name"), [("MANTLE", "Bedrock"), ("ANTHROPIC_GOOGLE_CLOUD", "Google Cloud")])
def test_every_cloud_is_left_alone_and_named(switch, name):
    path = write_settings({"env": {f"CLAUDE_CODE_USE_{switch}": "1"}})
    before = path.read_bytes()
    assert name in cachepin("fix", "--proxy").stdout and path.read_bytes() == before
    assert name in cachepin("status").stdout
