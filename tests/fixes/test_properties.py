"""Over bodies of any shape and spelling, a fix changes only what it names, and only once."""

import json

from hypothesis import given
from hypothesis import strategies as st

from cachepin.fixes.rewriter import Rewriter, Switches
from tests.support.bodies import COMPATIBLE, PINNED, STAMP, call, result, rewritten, text

ALL = ("pin_stamp", "system_in_place", "tool_references")
TRAPS = ['"role":"system"', "\\", '"', "}]", "cch=00000", "tool_reference", "\ud83d", "😀", ""]
words = st.text(max_size=8) | st.sampled_from(TRAPS)
anything = st.recursive(
    st.none() | st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**63), 2**63) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["role", "system", "x"]), inner),
    max_leaves=5,
)
texts = words.map(text)
references = st.just({"type": "tool_reference", "tool_name": "T"})
results = (words | st.lists(texts | references, max_size=2)).map(result)
thinking = words.map(lambda words: {"type": "thinking", "thinking": words, "signature": "sig=="})


def messages(role, blocks):
    pairs = (words | st.lists(blocks, min_size=1, max_size=3)).map(
        lambda content: [("role", role), ("content", content)]
    )
    return pairs.flatmap(st.permutations).map(dict)


turns = (
    messages("user", texts | results)
    | messages("assistant", thinking | anything.map(lambda value: call(value=value)))
    | messages("system", texts)
)
bodies = (
    st.fixed_dictionaries(
        {"model": st.just("m"), "messages": st.lists(turns, max_size=6)},
        optional={
            "system": st.sampled_from([STAMP, [text(STAMP), text("x")], "x"]),
            "tools": anything,
            "new": anything,
        },
    )
    .flatmap(lambda body: st.permutations(list(body.items())))
    .map(dict)
)
styles = st.sampled_from([{"separators": (",", ":")}, {}, {"separators": (" ,\r\n", "\t: ")}, {"ensure_ascii": False}])


def spelled(value, style):
    return json.dumps(value, **style).encode(errors="backslashreplace")


@given(bodies, styles)
def test_fixing_twice_equals_fixing_once(body, style):
    once = rewritten(spelled(body, style), *ALL)
    assert rewritten(once, *ALL) == once
    assert all(message["role"] != "system" for message in json.loads(once)["messages"])


@given(bodies, styles)
def test_the_pin_changes_only_the_stamp(body, style):
    raw = spelled(body, style)
    assert rewritten(raw, "pin_stamp") == raw.replace(STAMP.encode(), PINNED.encode())


@given(bodies, styles)
def test_spelling_out_changes_only_references(body, style):
    raw, reference = spelled(body, style), spelled({"type": "tool_reference", "tool_name": "T"}, style)
    assert rewritten(raw, "tool_references") == raw.replace(reference, b'{"type":"text","text":"Tool loaded: T\\n"}')


@given(bodies, styles)
def test_folding_changes_only_system_messages_and_the_user_message_before(body, style):
    raw, turns = spelled(body, style), body["messages"]
    sent = rewritten(raw, "system_in_place")
    before, after = spelled(body | {"messages": "HERE"}, style).split(b'"HERE"')
    assert sent.startswith(before) and sent.endswith(after)
    position = len(before)
    for turn, following in zip(turns, [*turns[1:], {"role": "none"}], strict=False):
        if turn["role"] == "assistant" or (turn["role"] == "user" and following["role"] != "system"):
            position = sent.index(spelled(turn, style), position) + 1


@given(bodies, st.lists(st.tuples(st.integers(0, 40), st.lists(turns, min_size=2, max_size=6)), max_size=6), styles)
def test_what_is_remembered_of_earlier_turns_never_changes_the_result(body, steps, style):
    rewriter, opening = Rewriter(), [{"role": "assistant", "content": "a"}]
    for kept, added in steps:
        body = body | {"messages": body["messages"][:kept] + opening + added}
        raw = spelled(body, style)
        assert rewriter.rewrite(raw, {}, COMPATIBLE, Switches(), counting=False).body == rewritten(raw, *ALL)


@given(st.binary(max_size=40) | anything.map(lambda value: spelled({"messages": value}, {})))
def test_nonsense_goes_through_as_it_came(raw):
    assert Rewriter().rewrite(raw, {}, COMPATIBLE, Switches(frozenset(["pin_stamp"])), counting=False).body == raw


def test_a_field_given_twice_goes_through_with_a_fault():
    raw = b'{"system":"%s","messages":[],"system":"x"}' % STAMP.encode()
    rewrite = Rewriter().rewrite(raw, {}, COMPATIBLE, Switches(), counting=False)
    assert rewrite.body == raw and "unfixed" in rewrite.fault
