"""What the real client makes of the forms that are meant for clusters and for Windows."""

import json
import sys
from functools import partial

import pytest

from cachepin.claude_code.changes.proposal import FixOptions
from cachepin.claude_code.changes.rules import route
from cachepin.config.paths import claude_folder
from cachepin.operations import fix
from cachepin.servers.server import Answers
from cachepin.simulator.server import Simulator
from tests.support.client import claude, conversation, write_settings
from tests.support.overflow import SGLANG, failing_stream
from tests.support.processes import cachepin
from tests.support.raw_server import STREAM_HEAD, RawServer, event, message

pytestmark = pytest.mark.client


def answer_as_sglang(summaries, request):
    """Its window is full from the last prompt on, until the client asks for a summary."""
    sent = json.loads(request.body or b"{}")
    summaries.append(b"summary" in json.dumps(sent.get("messages", [])[-1:]).encode())
    is_full = b"LAST" in request.body and not any(summaries)
    if not sent.get("stream"):
        error = {"type": "error", "error": {"type": "invalid_request_error", "message": SGLANG}}
        return request.reply(json.dumps(error).encode(), 400, content_type="application/json")
    events = [
        event("message_start", message=message(id=f"msg_{id(request)}", role="assistant", model="qwen3")),
        event("content_block_start", index=0, content_block={"type": "text", "text": ""}),
        event("content_block_delta", index=0, delta={"type": "text_delta", "text": "Fine."}),
        event("content_block_stop", index=0),
        event("message_delta", delta={"stop_reason": "end_turn"}, usage={"output_tokens": 2}),
        event("message_stop"),
    ]
    request.connection.sendall(STREAM_HEAD)
    request.chunk(failing_stream(SGLANG) if is_full else b"".join(events))
    return request.chunk(b"")


@pytest.mark.parametrize("switch", ["on", "off"])
def test_a_streamed_overflow_makes_the_client_compact(serve, stack, switch):
    cachepin("config", "overflow", switch)
    proxy = serve(stack.enter_context(RawServer(partial(answer_as_sglang, []))).url, "--upstream-kind", "compatible")
    with conversation("2.1.358", url=proxy.url, ANTHROPIC_MODEL="qwen3", CLAUDE_CODE_MAX_RETRIES="1") as ask:
        for prompt in ("FIRST", "Go on.", "And on."):
            ask(prompt)
        assert (ask("LAST")["result"] == "Fine.") == (switch == "on")


@pytest.mark.parametrize("version", ["2.1.170", "2.1.358"])
def test_the_hook_without_a_shell_starts_the_service_and_is_undone(home, host, monkeypatch, version):
    simulator = Simulator()
    path = write_settings({"env": {"ANTHROPIC_BASE_URL": host(simulator)}})
    before = path.read_bytes()
    monkeypatch.setattr(route, "sys", type("Windows", (), {"platform": "win32"}))
    options = FixOptions(answers=Answers.ANOTHER_MODEL)
    fix.apply_fix(home, None, options)
    assert not any(change.edits for change in fix.propose_fix(home, None, options).changes)
    (group,) = json.loads(path.read_text())["hooks"]["UserPromptSubmit"]
    assert group["hooks"][0]["command"] == sys.executable

    cachepin("stop", "--force")
    home.undo_record.unlink()
    for companion in claude_folder().glob("skills/cachepin"):  # it would start the service too
        companion.rename(home.root / "companion")
    claude(version, "Hello.", CLAUDE_CODE_MAX_RETRIES="0")
    assert simulator.calls
    cachepin("undo")
    assert path.read_bytes() == before
