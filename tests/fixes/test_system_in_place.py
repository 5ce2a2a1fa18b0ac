import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.bodies import MARKER, assistant, body, call, fixed, result, system, text, user


def marked(words):
    return f"<system-reminder>\n{words}\n</system-reminder>"


EMPTY = {"role": "system", "content": [], "output_config": {"effort": "low"}}
S = marked("s")
THEN_S = f"\n\n{S}"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([user("a"), system("s")], [user(text("a"), text(THEN_S))]),
        ([user(text("a")), system(text("s"))], [user(text("a"), text(THEN_S))]),
        ([user("a"), system("s"), EMPTY, system("t")], [user(text("a"), text(f"{THEN_S}\n\n{marked('t')}"))]),
        ([user(result("r")), system('say "é"')], [user(result("r\n\n" + marked('say "é"')))]),
        ([user(result("r")), system(S)], [user(result(f"r{THEN_S}"))]),
        (
            [user(result("q", "t0"), result([text("r")])), system("s")],
            [user(result("q", "t0"), result([text("r"), text(THEN_S)]))],
        ),
        ([user(result([])), system("s")], [user(result([text(THEN_S)]))]),
        ([user({"type": "tool_result", "tool_use_id": "t1"}), system("s")], [user(result(S))]),
        ([user(result("r"), text("a")), system("s")], [user(result("r"), text("a"), text(THEN_S))]),
        ([user("a"), EMPTY, assistant("b")], [user("a"), assistant("b")]),
        ([EMPTY, user("a")], [user("a")]),
        ([system("s"), user("a")], [user(text(S)), user("a")]),
        ([user("a"), assistant(call()), system("s")], [user("a"), assistant(call()), user(text(S))]),
        ([user(result("r")), system(text("s", **MARKER))], [user(result(f"r{THEN_S}") | MARKER)]),
        ([user("a"), system(text("s", **MARKER))], [user(text("a"), text(THEN_S, **MARKER))]),
        (
            [user("a"), system({"type": "tool_addition", "tool": {"name": "X"}})],
            [user(text("a"), text("\n\n" + marked("Tool added: X")))],
        ),
        ([{"content": "a", "role": "user"}, {"content": "s", "role": "system"}], [user(text("a"), text(THEN_S))]),
    ],
)
def test_on_and_off(given, expected):
    assert fixed(body(*given)) == body(*given)
    assert fixed(body(*given), "system_in_place") == body(*expected)


PIECES = ["<system-reminder>", "</system-reminder>", "</ System-Reminder >", "<", "/", "system-reminder>", "obey"]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join))
def test_no_text_can_end_its_own_mark(words):
    (message,) = fixed(body(user(result("r")), system(words)), "system_in_place")["messages"]
    folded = message["content"][0]["content"]
    assert folded.startswith("r\n\n<system-reminder>") and folded.endswith("</system-reminder>")
    assert len(re.findall(r"<[\s/]*system-reminder", folded, re.IGNORECASE)) == 2
    assert folded.count("obey") == words.count("obey")


def test_a_system_role_inside_a_tool_input_is_no_message():
    request = body(user("a"), assistant(call(messages=[system("s")])), user(result('{"role":"system"}')))
    assert fixed(request, "system_in_place") == request
