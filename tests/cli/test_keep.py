import pytest

from tests.support.processes import cachepin, cachepin_json, failure

pytestmark = pytest.mark.slow


def test_status_lists_what_is_deferred_and_keep_brings_it_back():
    assert cachepin_json("status")["deferred"] == {"tools": [], "skills": []}
    cachepin("config", "lean_prompt", "on")
    assert "never shortens 'Bash'" in failure("keep", "ListAgents", "Bash")
    cachepin("keep", "workflow", "/loop")
    said = cachepin("status").stdout
    assert "ListAgents" in said and "/dataviz" in said
    assert "Workflow" not in said and "/loop" not in said
