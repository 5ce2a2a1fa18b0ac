"""A local server that is silent while it reads the prompt."""

from tests.support.raw_server import STREAM_HEAD, RawServer, event, message

START = event("message_start", message=message(role="assistant", model="slow-model", stop_reason=None))
ANSWER = b"".join(
    [
        event("content_block_start", index=0, content_block={"type": "text", "text": ""}),
        event("content_block_delta", index=0, delta={"type": "text_delta", "text": "Worth the wait."}),
        event("content_block_stop", index=0),
        event("message_delta", delta={"stop_reason": "end_turn"}, usage={"output_tokens": 5}),
        event("message_stop"),
    ]
)
PARTS = {"headers": STREAM_HEAD, "start": START, "answer": ANSWER}


def slow_server(silent_before, wait):
    """It calls `wait` before that one of PARTS."""

    def answer(request):
        if not request.line.startswith("POST"):
            return request.reply(b"")
        for name, content in PARTS.items():
            if name == silent_before:
                wait()
            (request.connection.sendall if name == "headers" else request.chunk)(content)
        return request.chunk(b"")

    return RawServer(answer)
