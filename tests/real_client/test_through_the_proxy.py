import json
from collections import defaultdict
from itertools import pairwise

import pytest

from cachepin.simulator.longest_prefix import PrefixCache
from cachepin.simulator.server import Simulator
from tests.support.client import VERSIONS, claude, is_subagent, long_task, turns_so_far, write_settings
from tests.support.processes import CACHEPIN, cachepin, cachepin_json
from tests.support.tap import Tap

pytestmark = pytest.mark.client
COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def prompt_size(call):
    return sum(call.usage[name] for name in COUNTS)


def follow_up_reuse(simulator):
    conversations = defaultdict(list)
    for call in simulator.calls:
        if call.body.get("tools"):
            conversations[call.headers.get("x-claude-code-agent-id")].append(call)
    assert len(conversations) == 4 and len(conversations[None]) >= 13
    pairs = [pair for calls in conversations.values() for pair in pairwise(calls)]
    return [later.usage["cache_read_input_tokens"] / prompt_size(earlier) for earlier, later in pairs]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_long_task_is_counted_exactly_and_a_gateway_gets_every_body_unchanged(serve, host, version):
    simulator = Simulator(script=long_task)
    tap = Tap(serve(host(simulator)).url)
    assert "All done." in claude(version, "Do the task.", url=host(tap)).stdout
    assert sorted(call.raw for call in simulator.calls) == sorted(call.raw for call in tap.calls)
    assert sum(is_subagent(call.body) for call in simulator.calls) == 9
    report = cachepin_json("report")
    assert report["totals"]["requests"] == len(simulator.calls) >= 23
    for theirs in (*COUNTS, "output_tokens"):
        ours = theirs.replace("_input_", "_")
        assert report["totals"][ours] == sum(call.usage[theirs] for call in simulator.calls)
    if version != "2.1.88":
        assert [agent["parent"] for agent in report["sessions"][0]["agents"]] == [None, "main", "main", "main"]


@pytest.mark.parametrize("state", ["off", "on"])
@pytest.mark.parametrize(("version", "hoist"), [("2.1.170", False), ("2.1.358", True)])
def test_follow_up_turns_reuse_the_previous_prompt(serve, host, version, hoist, state):
    simulator = Simulator(PrefixCache(hoist_system=hoist), long_task)
    for fix in ("pin_stamp", "system_in_place"):
        cachepin("config", fix, state)
    claude(version, "Do the task.", url=serve(host(simulator), "--upstream-kind", "compatible").url)
    reuse = follow_up_reuse(simulator)
    ratio = cachepin_json("report")["totals"]["hit_ratio"]
    print(f"\n{version}, fixes {state}: worst turn {min(reuse):.2%}, hit ratio {ratio:.2%}")
    assert min(reuse) >= 0.99 if state == "on" else min(reuse) < 0.9
    last_to_open = [call for call in simulator.calls if is_subagent(call.body) and not turns_so_far(call.body)][-1]
    body = last_to_open.body
    static = json.dumps([tool for tool in body["tools"] if not tool.get("defer_loading")], ensure_ascii=False)
    static += "".join(block["text"] for block in body["system"])
    assert (last_to_open.usage["cache_read_input_tokens"] >= len(static) / 4) == (state == "on")


@pytest.mark.parametrize("version", ["2.1.88", "2.1.358"])
def test_run_overrides_the_clients_settings(host, version):
    simulator = Simulator()
    write_settings({"env": {"ANTHROPIC_BASE_URL": host(simulator)}})
    own = json.dumps({"env": {"ANTHROPIC_MODEL": "my-model"}})
    claude(version, "Hello.", "--settings", own, before=[*CACHEPIN, "run", "--upstream-kind", "compatible", "--"])
    assert simulator.calls[-1].body["model"] == "my-model"
    assert f"cc_version={version}.fff" in simulator.calls[-1].body["system"][0]["text"]


@pytest.mark.parametrize("version", VERSIONS)
def test_the_hook_starts_a_stopped_service_and_adds_nothing_to_the_prompt(host, version):
    simulator = Simulator()
    write_settings({"env": {"ANTHROPIC_BASE_URL": host(simulator)}})
    claude(version, "Hello.")
    cachepin("fix", "--upstream-kind", "compatible")
    cachepin("stop")
    assert "Done." in claude(version, "Hello.").stdout
    assert f"cc_version={version}.fff" in simulator.calls[-1].body["system"][0]["text"]
    assert b"cachepin-hook" not in simulator.calls[-1].raw and b"hook success" not in simulator.calls[-1].raw
