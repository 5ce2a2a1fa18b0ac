from tests.support.bodies import assistant, body, call, fixed, result, system, text, user

REFERENCE = {"type": "tool_reference", "tool_name": "WebFetch"}
SPELLED = text("Tool loaded: WebFetch\n")


def test_on_and_off():
    request = body(user(result([REFERENCE, text("x")]), REFERENCE))
    assert fixed(request) == request
    assert fixed(request, "tool_references") == body(user(result([SPELLED, text("x")]), SPELLED))


def test_lookalikes_stay():
    request = body(user("tool_reference"), assistant(call(content=[REFERENCE])), user(result("tool_reference")))
    assert fixed(request, "tool_references") == request


def test_with_a_system_message_in_the_same_result():
    request = body(user(result([REFERENCE])), system("s"))
    reminder = text("\n\n<system-reminder>\ns\n</system-reminder>")
    assert fixed(request, "tool_references", "system_in_place") == body(user(result([SPELLED, reminder])))
