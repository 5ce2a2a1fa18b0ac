"""A request as chat templates take it."""

import msgspec
import pytest

from cachepin.engine.prompt.conversation import as_chat
from cachepin.engine.request import Request
from tests.support.bodies import assistant, body, call, result, user

MARKED = "<system-reminder>\nBe brief.\n</system-reminder>"


@pytest.mark.parametrize("note", ["Be brief.", MARKED])
def test_a_system_message_that_joins_a_tools_result_is_marked_once(note):
    messages = [user("Go."), assistant(call(id="t")), user(result("Output.", "t")), {"role": "system", "content": note}]
    last = as_chat(msgspec.convert(body(*messages), Request)).messages[-1]
    assert (last["role"], last["content"]) == ("tool", f"Output.\n\n{MARKED}")
