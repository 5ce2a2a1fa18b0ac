"""No server gets a credential that it would not have got without us."""

import json
import os
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest

from cachepin.claude_code.changes.proposal import FixOptions
from cachepin.claude_code.routing import ancestry
from cachepin.claude_code.routing.current import find_routing
from cachepin.claude_code.routing.destinations import find_destination
from cachepin.claude_code.routing.launches import Launches
from cachepin.claude_code.settings.combined import Settings
from cachepin.config.paths import claude_folder
from cachepin.config.stores.routes import load_route, parse_route_url
from cachepin.control.client import ServiceClient
from cachepin.errors import CachepinError
from cachepin.operations.fix import propose_fix
from cachepin.servers.server import Answers
from tests.support.bodies import PINNED, STAMP, body
from tests.support.client import write_settings
from tests.support.needs import posix_only
from tests.support.processes import cachepin, end_service, failure
from tests.support.raw_server import RawServer
from tests.support.sessions import URL, Session, ask_once, read

pytestmark = pytest.mark.slow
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


def test_a_key_of_anthropics_follows_a_route_only_to_a_server_that_it_went_to_before(home, a, monkeypatch):
    keys = [f"sk-ant-api03-{name}" for name in ("in-the-shell", "in-an-alias", "never")]
    with monkeypatch.context() as shell:
        shell.setenv(URL, a.url)
        shell.setenv("ANTHROPIC_API_KEY", keys[0])
        cachepin("fix", "--global", *ANOTHER_MODEL)
    ask_once(**{URL: a.url, "ANTHROPIC_API_KEY": keys[1]})
    a.take()
    end_service(home)
    for key in keys:
        ask_once(ANTHROPIC_API_KEY=key)
    ask_once(ANTHROPIC_AUTH_TOKEN=keys[2], ANTHROPIC_API_KEY=a.key)
    assert a.take() == [{keys[0]}, {keys[1]}, set(), {a.key}]
    assert not [path for path in home.root.rglob("*") if path.is_file() and b"sk-ant" in path.read_bytes()]


def test_a_key_of_anthropics_that_went_to_one_server_does_not_follow_to_another(a, b):
    cachepin("fix", "--upstream", a.url, *ANOTHER_MODEL)
    ask_once(**{URL: b.url, "ANTHROPIC_API_KEY": "sk-ant-api03-own"})
    ask_once(ANTHROPIC_API_KEY="sk-ant-api03-own")
    assert (a.take(), b.take()) == ([set()], [{"sk-ant-api03-own"}])


@pytest.mark.parametrize("joined", [False, True])
def test_a_launch_that_leaves_out_the_projects_settings_keeps_its_own_server(a, b, joined):
    write_settings({"env": a.env})
    write_settings({"env": {URL: b.url}}, SHARED)
    cachepin("fix", *ANOTHER_MODEL)
    ask_once(sources=["user", "local"], joined=joined)
    ask_once(sources=["local"], joined=joined, **a.env)
    ask_once(sources=["user"], given=Path(".claude/settings.local.json"), joined=joined)
    assert (a.take(), b.take()) == ([{a.key}] * 3, [])
    ask_once(sources=["local", "project"], joined=joined, ANTHROPIC_API_KEY=b.key)
    assert (a.take(), b.take()) == ([], [{b.key}])


def test_a_url_in_the_clients_state_file_keeps_its_server(a, b):
    write_settings({"env": {URL: b.url}}, claude_folder() / ".claude.json")
    cachepin("fix", "--upstream", a.url, *ANOTHER_MODEL)
    ask_once(ANTHROPIC_API_KEY=b.key)
    assert (a.take(), b.take()) == ([], [{b.key}])


def test_a_key_that_was_given_with_a_url_that_we_cannot_see_is_refused(a, b):
    """As on Windows, the client's environment shows our route, and its parent's shows no URL."""
    cachepin("fix", "--upstream", a.url, *ANOTHER_MODEL)
    assert "cannot tell which server" in ask_once(**b.env | {URL: route()}).text
    assert (a.take(), b.take()) == ([], [])


@pytest.mark.parametrize(("parent", "is_believed"), [("pwsh.exe", True), ("Code.exe", False), ("bash.exe", False)])
def test_on_windows_only_a_shell_tells_which_url_its_child_was_given(stack, monkeypatch, parent, is_believed):
    monkeypatch.setattr(ancestry, "ENVIRONMENTS_ARE_OVERWRITTEN", True)
    monkeypatch.setattr(psutil.Process, "name", lambda process: parent)
    session = stack.enter_context(Session(**{URL: "http://127.0.0.1:9/_cachepin/to/0123456789ab-added"}))
    session.ask()
    assert (ancestry.origin_of(psutil.Process(session.pid)) is not None) == is_believed


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (["kimi-k2.5", "kimi-k2.5", "qwen3.5-9b"], "compatible"),
        (["Opus 4.8", "kimi-k2.5", "qwen3.5-9b"], "mixed"),
        (["Opus 4.8", "Daily work", "Haiku 4.5"], "anthropic"),
    ],
)
def test_the_names_that_a_switcher_gives_to_claudes_tiers_show_who_answers(home, a, labels, kind):
    env = dict(a.env)
    for tier, label in zip(("opus", "sonnet", "haiku"), labels, strict=True):
        variable = f"ANTHROPIC_DEFAULT_{tier.upper()}_MODEL"
        env |= {variable: f"claude-{tier}-4-5[1m]", f"{variable}_NAME": label}
    write_settings({"env": env, "model": "claude-opus-4-5"})
    assert find_routing(home, Settings.read(None)).server.answers == kind
    if kind == "compatible":
        as_told = propose_fix(home, None, FixOptions(answers=Answers.ANOTHER_MODEL))
        planned = propose_fix(home, None, FixOptions())
        assert [change.edits for change in planned.changes] == [change.edits for change in as_told.changes]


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
        find_destination(home, name, load_route(home, name), [Settings.read(None)], None, ["key"])


@posix_only
def test_a_client_inside_a_routed_session_keeps_that_sessions_server(a, b):
    cachepin("fix", "--upstream", a.url, *ANOTHER_MODEL)
    post = f"import httpx; httpx.post('{route()}/v1/messages', headers={{'x-api-key': '{b.key}'}}, trust_env=False)"
    inner = ["env", f"{URL}={route()}", sys.executable, "-c", post]
    subprocess.run(["sh", "-c", '"$@"; exit', "outer", *inner], env=os.environ | b.env, check=True)
    assert (a.take(), b.take()) == ([], [{b.key}])


@posix_only
def test_a_script_inside_a_routed_session_keeps_the_server_of_that_sessions_project(a, b):
    write_settings({"env": a.env})
    write_settings({"env": b.env}, SHARED)
    cachepin("fix", *ANOTHER_MODEL)
    url = route(Path(".claude/settings.local.json"))
    post = f"import httpx; httpx.post('{url}/v1/messages', headers={{'x-api-key': '{b.key}'}}, trust_env=False)"
    script = f'(cd /; {URL}={url} exec "$0" -c "$1"); exit'
    subprocess.run(["claude", "-c", script, sys.executable, post], executable="/bin/sh", check=True)
    assert (a.take(), b.take()) == ([], [{b.key}])


def test_run_keeps_the_shells_server_for_a_program_that_reads_no_settings(a, b):
    write_settings({"env": a.env})
    post = "import httpx, os, sys; httpx.post(os.environ['ANTHROPIC_BASE_URL'], headers={'x-api-key': sys.argv[1]})"
    cachepin("run", "--", sys.executable, "-c", post, b.key, env=os.environ | b.env)
    cachepin("run", "--", sys.executable, "-c", post, "sk-ant-api03-own")
    assert (a.take(), b.take()) == ([set()], [{b.key}])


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
