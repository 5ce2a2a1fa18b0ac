import pytest

from tests.support.bodies import MARKER, assistant, body, call, fixed, result, system, text, user

EMPTY = {"role": "system", "content": [], "output_config": {"effort": "low"}}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([user("a"), system("s")], [user(text("a"), text("\n\ns"))]),
        ([user(text("a")), system(text("s"))], [user(text("a"), text("\n\ns"))]),
        ([user("a"), system("s"), EMPTY, system("t")], [user(text("a"), text("\n\ns\n\nt"))]),
        ([user(result("r")), system('say "é"')], [user(result('r\n\nsay "é"'))]),
        (
            [user(result("q", "t0"), result([text("r")])), system("s")],
            [user(result("q", "t0"), result([text("r"), text("\n\ns")]))],
        ),
        ([user(result([])), system("s")], [user(result([text("\n\ns")]))]),
        ([user({"type": "tool_result", "tool_use_id": "t1"}), system("s")], [user(result("s"))]),
        ([user(result("r"), text("a")), system("s")], [user(result("r"), text("a"), text("\n\ns"))]),
        ([user("a"), EMPTY, assistant("b")], [user("a"), assistant("b")]),
        ([EMPTY, user("a")], [user("a")]),
        ([system("s"), user("a")], [user(text("s")), user("a")]),
        ([user("a"), assistant(call()), system("s")], [user("a"), assistant(call()), user(text("s"))]),
        ([user(result("r")), system(text("s", **MARKER))], [user(result("r\n\ns") | MARKER)]),
        ([user("a"), system(text("s", **MARKER))], [user(text("a"), text("\n\ns", **MARKER))]),
        (
            [user("a"), system({"type": "tool_addition", "tool": {"name": "X"}})],
            [user(text("a"), text("\n\nTool added: X"))],
        ),
        ([{"content": "a", "role": "user"}, {"content": "s", "role": "system"}], [user(text("a"), text("\n\ns"))]),
    ],
)
def test_on_and_off(given, expected):
    assert fixed(body(*given)) == body(*given)
    assert fixed(body(*given), "system_in_place") == body(*expected)


def test_a_system_role_inside_a_tool_input_is_no_message():
    request = body(user("a"), assistant(call(messages=[system("s")])), user(result('{"role":"system"}')))
    assert fixed(request, "system_in_place") == request
