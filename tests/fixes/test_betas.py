import json

import pytest

from cachepin.fixes.rewriter import Rewriter, Switches
from cachepin.servers.server import Server
from tests.support.bodies import MARKER, STAMP, assistant, body, encode, session, text, tool, user

THINKING, DIAGNOSIS = "interleaved-thinking-2025-05-14", "cache-diagnosis-2026-04-07"
FIRST = f"claude-code-20250219,{THINKING},context-management-2025-06-27"
REPLAY = [FIRST, f"{FIRST},{DIAGNOSIS}", FIRST.replace(f"{THINKING},", "")]


def sender(mode, *on):
    rewriter = Rewriter()

    def send(betas, request=None, headers=None, status=200, counting=False):
        headers = (session() if headers is None else headers) | {"anthropic-beta": betas}
        switches = Switches(frozenset(on), mode)
        rewrite = rewriter.rewrite(encode(request or body()), headers, Server("http://x"), switches, counting=counting)
        assert rewrite.fault is None
        if rewrite.choice:
            rewriter.stabilizer.answered(rewrite.choice, status)
        return rewrite.betas

    return send


@pytest.mark.parametrize(("mode", "expected"), [("pass", REPLAY), ("set-match", REPLAY), ("hold", [FIRST] * 3)])
def test_the_replay(mode, expected):
    assert list(map(sender(mode), REPLAY)) == expected


def test_set_match_repeats_the_first_spelling_of_each_set():
    assert list(map(sender("set-match"), ["a,b", "b, a", "b,c", "c,b"])) == ["a,b", "a,b", "b,c", "b,c"]


@pytest.mark.parametrize(
    ("headers", "request_"),
    [
        (session(agent="a1"), body()),
        (session(request_class="auxiliary"), body()),
        (session("s2"), body()),
        (session(), body(user("another prompt"))),
    ],
)
def test_another_conversation_keeps_its_own(headers, request_):
    send = sender("hold")
    assert [send("a"), send("b", request_, headers), send("c", request_, headers), send("d")] == ["a", "b", "b", "a"]


def test_the_stamp_and_the_marker_do_not_part_a_conversation():
    send = sender("hold")
    send("a", body(user(text("hi", **MARKER)), system=[text(STAMP), text("rules")]))
    later = body(user("hi"), assistant("ok"), user("go"), system=[text(STAMP.replace("b145e", "0")), text("rules")])
    assert send("b", later) == "a"


def test_the_session_may_stand_in_the_metadata():
    send, request = sender("hold"), body(metadata={"user_id": json.dumps({"session_id": "s9"})})
    assert [send("a", request, {}), send("b", request, {})] == ["a", "a"]


def test_untouched_without_a_session_or_when_counting():
    send = sender("hold")
    assert [send("a", headers={}), send("b", headers={}), send("c"), send("d", counting=True)] == list("abcd")


def test_only_an_accepted_set_is_held():
    send = sender("hold")
    assert [send("a", status=400), send("b"), send("c")] == ["a", "b", "b"]


@pytest.mark.parametrize("token", ["oauth-2025-04-20", "fast-mode-2026-02-01", "context-1m-2025-08-07", "afk-mode-1"])
def test_guard_a_governing_token_follows_the_client(token):
    send = sender("hold")
    assert [send("a"), send(f"b,{token}")] == ["a", f"a,{token}"]
    assert [send(f"a,{token}", headers=session("s2")), send("a", headers=session("s2"))] == [f"a,{token}", "a"]


def test_guard_a_token_follows_the_client_when_the_body_needs_it():
    send, token = sender("hold"), "advanced-tool-use-2025-11-20"
    send("a", body(tools=[tool("Read")]))
    assert send(f"a,{token}", body(tools=[tool("Read")])) == "a"
    assert send(f"a,b,{token}", body(tools=[tool("Read", defer_loading=True)])) == f"a,{token}"


def test_guard_a_new_body_field_lets_the_whole_header_through():
    send, request = sender("hold"), body(novelty=1)
    assert [send("a"), send("a"), send("a,new", request), send("z", request)] == ["a", "a", "a,new", "a,new"]


def test_the_oldest_of_501_snapshots_is_forgotten():
    send = sender("hold")
    for number in range(501):
        send("a", headers=session(f"s{number}"))
    assert [send("b", headers=session("s1")), send("b", headers=session("s0"))] == ["a", "b"]


def test_drop_1m_off_and_on_and_never_held():
    assert sender("hold")("a,context-1m-2025-08-07,b") == "a,context-1m-2025-08-07,b"
    assert list(map(sender("hold", "drop_1m"), ["a,context-1m-2025-08-07,b", "a"])) == ["a,b", "a,b"]
