import pytest

from tests.support.raw_server import RawServer


@pytest.fixture
def upstream(stack):
    return stack.enter_context(RawServer())


@pytest.fixture
def proxy(serve, upstream):
    return serve(upstream.url, "--upstream-kind", "compatible")
