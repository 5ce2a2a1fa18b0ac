import pytest

from cachepin.servers.server import Answers, Server
from tests.support.bodies import PINNED, STAMP, body, encode, fixed, rewritten, text, user

HEAD = "x-anthropic-billing-header: "


def padded(length, field):
    """A stamp whose last value ends at character `length`."""
    return f"{HEAD}pad={'x' * (length - len(HEAD) - len(field) - 6)}; {field};"


@pytest.mark.parametrize(
    "form", [lambda words: words, lambda words: [text(words), text(STAMP)]], ids=["string", "list"]
)
@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (STAMP, PINNED),
        (f"{STAMP}\nRules: cch=12345;", f"{PINNED}\nRules: cch=12345;"),
        (f"{STAMP} You are told cch=12345;", f"{PINNED} You are told cch=12345;"),
        (f"{HEAD}cc_version=2.1.358.cf7; cc_entrypoint=cli;", f"{HEAD}cc_version=2.1.358.fff; cc_entrypoint=cli;"),
        (f"{HEAD}cc_version=2.1.170; cch=12;", f"{HEAD}cc_version=2.1.170; cch=ff;"),
        (f"{HEAD}cc_version=2.1.170.ab.cd", f"{HEAD}cc_version=2.1.170.ff.cd"),
        (f"{HEAD}cch={'a' * 16}; cc_prev_req=r1;", f"{HEAD}cch={'f' * 16};"),
        (f"{STAMP} cc_turn=2; cc_is_subagent=true; cc_last=9\nRules", f"{PINNED} cc_is_subagent=true;\nRules"),
        (f"{HEAD}cc_novel={'n' * 400}; cch=123; team=a;", f"{HEAD[:-1]} cch=fff; team=a;"),
        (f"{STAMP} Set cc_flag=1;", f"{PINNED} Set cc_flag=1;"),
        (f"{STAMP} cc_flag=1 is the rule", f"{PINNED} cc_flag=1 is the rule"),
        (f"{HEAD}cch={'a' * 17};", None),
        (f"{HEAD}xcch=123;", None),
        (padded(160, "cch=123"), padded(160, "cch=fff")),
        (padded(161, "cch=123"), None),
        (f" {STAMP}", None),
        (f"Rules. {STAMP}", None),
    ],
)
def test_on_and_off(form, given, expected):
    request = body(system=form(given))
    assert fixed(request) == request
    assert fixed(request, "pin_stamp") == body(system=form(expected or given))


def test_fields_that_come_and_go_far_into_the_stamp_leave_one_stamp():
    more = ["cc_turn_index=9;", f"cc_prev_req=req_{'7' * 90}; cc_prompt_id={'p' * 60}; cc_turn_index=10;"]
    requests = [body(system=[text(f"{STAMP} {fields}"), text("Rules")]) for fields in more]
    assert [fixed(request, "pin_stamp") for request in requests] == [body(system=[text(PINNED), text("Rules")])] * 2


@pytest.mark.parametrize("fields", [{}, {"system": None}, {"system": []}, {"system": [text("Rules"), text(STAMP)]}])
def test_a_stamp_elsewhere_is_untouched(fields):
    raw = encode(body(user(f"{STAMP} and cch=00000"), **fields))
    assert rewritten(raw, "pin_stamp") == raw


@pytest.mark.parametrize(
    ("upstream", "model", "pinned"),
    [
        (Server("http://gateway"), "qwen", False),
        (Server("http://gateway", Answers.ANOTHER_MODEL, stated=True), "claude-opus-5-6", True),
        (Server("http://gateway", Answers.BOTH), "claude-opus-5-6", False),
        (Server("http://gateway", Answers.BOTH), "qwen", True),
    ],
)
def test_a_body_for_claude_is_never_changed(upstream, model, pinned):
    sent = rewritten(encode(body(system=STAMP, model=model)), "pin_stamp", upstream=upstream)
    assert sent == encode(body(system=PINNED if pinned else STAMP, model=model))
