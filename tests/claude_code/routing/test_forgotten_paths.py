"""A secret in the path of a server's URL leaves our folder with undo, and running sessions go on."""

import base64

import httpx
import pytest

from cachepin.config.paths import claude_folder
from cachepin.control.launch import ensure_service
from tests.support.client import write_settings
from tests.support.processes import cachepin, end_service
from tests.support.sessions import URL, Session, read

ANOTHER_MODEL = ("--upstream-kind", "compatible")
SECRET = "t0ken-in-a-path"


def files_with_the_secret(home, url):
    forms = (SECRET.encode(), base64.urlsafe_b64encode(url.encode()).rstrip(b"="))
    files = [path for path in home.root.rglob("*") if path.is_file()]
    return [path.name for path in files if any(form in path.read_bytes() for form in forms)]


def paths_asked_of(server):
    paths = [request.line.split()[1] for request in server.received]
    server.received.clear()
    return paths


@pytest.fixture
def url(a):
    return f"{a.url}/{SECRET}"


@pytest.mark.slow
def test_sessions_on_an_added_route_go_on_while_the_service_lives(home, a, url):
    cachepin("fix", "--upstream", url, *ANOTHER_MODEL)
    assert files_with_the_secret(home, url)
    with Session() as plain, Session(**{URL: url}) as alias:
        plain.ask()
        alias.ask()
        cachepin("undo")
        assert not files_with_the_secret(home, url)
        assert plain.ask().status == alias.ask().status == 200
        end_service(home)
        ensure_service(home)
        assert alias.ask().status == 200 and "Restart it" in plain.ask().text
        cachepin("fix", "--upstream", url, *ANOTHER_MODEL)
        assert plain.ask().status == 200
    assert paths_asked_of(a) == [f"/{SECRET}/v1/messages"] * 6


@pytest.mark.slow
def test_a_service_that_undo_had_to_start_knows_the_whole_url(home, a, url):
    cachepin("fix", "--upstream", url, *ANOTHER_MODEL)
    with Session() as plain:
        plain.ask()
        end_service(home)
        cachepin("undo")
        assert plain.ask().status == 200 and not files_with_the_secret(home, url)
    assert paths_asked_of(a) == [f"/{SECRET}/v1/messages"] * 2


@pytest.mark.slow
def test_a_route_that_replaced_the_url_still_leads_there_and_nowhere_else(home, a, b, url):
    write_settings({"env": {URL: url}})
    cachepin("fix", *ANOTHER_MODEL)
    route = read(claude_folder() / "settings.json")["env"][URL]
    end_service(home)
    cachepin("undo")
    assert not files_with_the_secret(home, url)
    ensure_service(home)
    assert httpx.post(f"{route}/v1/messages", trust_env=False).status_code == 200
    forged = route.partition("-was-")[0] + "-was-" + base64.urlsafe_b64encode(b.url.encode()).decode().rstrip("=")
    assert httpx.post(f"{forged}/v1/messages", trust_env=False).status_code == 400
    assert (paths_asked_of(a), paths_asked_of(b)) == ([f"/{SECRET}/v1/messages"], [])


def test_the_route_of_one_command_is_forgotten_too(home, url):
    cachepin("run", "--upstream", url, "--", "python", "-c", "")
    assert files_with_the_secret(home, url)
    cachepin("undo")
    assert not files_with_the_secret(home, url)
