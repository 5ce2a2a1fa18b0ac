"""Some modules here cannot be imported without the engine. Each then counts as one test that needs it."""

import pytest

from tests.support.needs import need


class NeedsTheEngine(pytest.Item):
    def runtest(self):
        need(False, "the engine", marker="engine")

    def reportinfo(self):
        return self.path, 0, self.name


class EngineModule(pytest.Module):
    def collect(self):
        try:
            return super().collect()
        except self.CollectError as error:
            if getattr(error.__cause__, "name", None) != "llama_cpp":
                raise
        stand_in = NeedsTheEngine.from_parent(self, name="every test")
        stand_in.add_marker("engine")
        return [stand_in]


def pytest_pycollect_makemodule(module_path, parent):
    return EngineModule.from_parent(parent, path=module_path)
