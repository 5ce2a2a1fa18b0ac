import os
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from cachepin.config.paths import Home
from cachepin.ledger.write.writer import LedgerWriter
from cachepin.simulator.hosting import hosted
from scripts.isolated import isolated_environment
from tests.support.needs import model_file
from tests.support.processes import end_services_under, serving
from tests.support.wire import Wire

os.environ["QT_QPA_PLATFORM"] = "offscreen"
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keeps every test away from this machine's Claude Code, and ends the services that it leaves behind."""
    environment = isolated_environment(tmp_path, os.environ)
    for name in os.environ.keys() - environment.keys():
        monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    yield Home.find()
    end_services_under(tmp_path)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def host(stack):
    """host(app) serves a simulator or an ASGI app, and gives its URL."""
    return lambda app, **options: stack.enter_context(hosted(app.app() if hasattr(app, "app") else app, **options))


@pytest.fixture
def engine(stack, home):
    """engine(model, *flags) runs `cachepin serve --model`, and gives an HTTP client for it."""
    return lambda name, *flags: stack.enter_context(serving(home, "--model", model_file(name), *flags))


@pytest.fixture
def serve(stack, home):
    """serve(upstream, *flags) runs `cachepin serve`, and gives an HTTP client for it."""
    return lambda upstream, *flags: stack.enter_context(serving(home, "--upstream", upstream, *flags))


@pytest.fixture
def wire(home):
    writer = LedgerWriter(home)
    yield Wire(home, writer)
    writer.close()
