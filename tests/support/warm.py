"""A real service and a simulator whose caches age at the same speed, for the companion to keep warm."""

import os
import time
from contextlib import ExitStack, contextmanager
from unittest import mock

from cachepin.simulator.hosting import hosted
from cachepin.simulator.replies import say, use_tool
from cachepin.simulator.server import Simulator
from tests.support.client import is_subagent, turns_so_far
from tests.support.processes import cachepin, serving


def is_refresh(body):
    return body["max_tokens"] == 1


def shell(command):
    return use_tool("Bash", command=command, description="work", timeout=600_000)


def script_of(*main_turns, subagent=()):
    def script(body):
        turns = subagent if is_subagent(body) else main_turns
        turn = turns_so_far(body)
        if is_refresh(body) or not body.get("tools") or turn >= len(turns):
            return [say("All done.")]
        return [turns[turn]]

    return script


@contextmanager
def warm_setting(home, script, *, consent, speed):
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, CACHEPIN_TEST_CLOCK_SPEED=str(speed)))
        simulator = Simulator(script=script, clock=lambda: time.time() * speed)
        simulator.url = stack.enter_context(hosted(simulator.app()))
        cachepin("fix", *(["--keep-warm"] if consent else []))
        simulator.service = stack.enter_context(serving(home))
        yield simulator


def refreshes(simulator):
    return [call for call in simulator.calls if is_refresh(call.body)]


def turns_of(simulator, *, subagent=False):
    own = [call for call in simulator.calls if call.body.get("tools") and not is_refresh(call.body)]
    return [call for call in own if is_subagent(call.body) == subagent]


def share_read(turns):
    """How much of the prompt before it the last turn read."""
    earlier = turns[-2].usage
    cached = earlier["cache_read_input_tokens"] + earlier["cache_creation_input_tokens"]
    return turns[-1].usage["cache_read_input_tokens"] / cached
