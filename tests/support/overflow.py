"""How a cluster says that a prompt is too long."""

from tests.support.raw_server import event

SGLANG = "Input length (9000 tokens) exceeds the maximum allowed length (8186 tokens)."


def failing_stream(words):
    return event("message_start", message={}) + event("error", error={"message": words}) + event("message_stop")
