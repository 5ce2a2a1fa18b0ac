"""The advice is about waking a subagent, or about the compaction, where the rebuild came with one."""

import pytest

from tests.support.wire import request


def advice(wire):
    return next(rebuild.advice for rebuild in reversed(wire.rebuilds()) if rebuild.lost_tokens)


@pytest.mark.parametrize("after", [10, 900])
@pytest.mark.parametrize(
    ("agent", "stop", "was_woken"), [("a1", "end_turn", True), ("a1", "tool_use", False), (None, "end_turn", False)]
)
def test_a_woken_subagent(wire, agent, stop, was_woken, after):
    wire.send(request(3), agent=agent, message={"stop_reason": stop})
    wire.send(request(4, tools=request(0)["tools"][:2]), agent=agent, after=after)
    assert ("was woken" in advice(wire)) == was_woken


@pytest.mark.parametrize("after", [10, 900])
@pytest.mark.parametrize("kind", ["compaction", None])
def test_a_compactions_request(wire, kind, after):
    wire.send(request(3))
    wire.send(request(4, tools=request(0)["tools"][:2]), request_class=kind, after=after)
    assert ("compaction" in advice(wire)) == bool(kind)
