import pytest

from tests.support.sessions import KeyServer


@pytest.fixture
def a(stack):
    return stack.enter_context(KeyServer("a"))


@pytest.fixture
def b(stack):
    return stack.enter_context(KeyServer("b"))
