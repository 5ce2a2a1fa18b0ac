import os
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from cachepin.config.paths import Home
from cachepin.ledger.write.writer import LedgerWriter
from cachepin.simulator.hosting import hosted
from scripts.isolated import isolated_environment
from scripts.tiers import LEFT_OUT, QUICK
from tests.support import needs
from tests.support.processes import end_services_under, serving
from tests.support.wire import Wire

os.environ["QT_QPA_PLATFORM"] = "offscreen"
os.environ["OMP_WAIT_POLICY"] = "passive"  # or llama.cpp's waiting threads would spin, on cores that other tests need
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    needs.running_test = item


def pytest_terminal_summary(terminalreporter, config):
    if config.option.markexpr == QUICK:
        terminalreporter.section("left out")
        terminalreporter.write_line(LEFT_OUT)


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
    return lambda name, *flags: stack.enter_context(serving(home, "--model", needs.model_file(name), *flags))


@pytest.fixture
def serve(stack, home):
    """serve(upstream, *flags) runs `cachepin serve`, and gives an HTTP client for it."""
    return lambda upstream, *flags: stack.enter_context(serving(home, "--upstream", upstream, *flags))


@pytest.fixture
def wire(home):
    writer = LedgerWriter(home)
    yield Wire(home, writer)
    writer.close()
