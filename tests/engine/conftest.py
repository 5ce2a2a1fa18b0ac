from cachepin.engine.setup.install import is_installed
from tests.support.needs import need


def pytest_pycollect_makemodule():
    need(is_installed(), "the engine")
