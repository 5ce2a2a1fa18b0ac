"""One-line factories for requests."""

import json

from cachepin.fixes.rewriter import Rewriter, Switches
from cachepin.servers.server import Answers, Server

STAMP = "x-anthropic-billing-header: cc_version=2.1.170.bf4; cc_entrypoint=sdk-cli; cch=b145e;"
PINNED = "x-anthropic-billing-header: cc_version=2.1.170.fff; cc_entrypoint=sdk-cli; cch=fffff;"
MARKER = {"cache_control": {"type": "ephemeral"}}
COMPATIBLE = Server("http://127.0.0.1:9", Answers.ANOTHER_MODEL, stated=True)


def text(words, **more):
    return {"type": "text", "text": words, **more}


def user(*content):
    return {"role": "user", "content": content[0] if isinstance(content[0], str) else list(content)}


def assistant(*content):
    return user(*content) | {"role": "assistant"}


def system(*content):
    return user(*content) | {"role": "system"}


def call(name="Read", id="t1", **arguments):
    return {"type": "tool_use", "id": id, "name": name, "input": arguments}


def result(content, id="t1"):
    return {"type": "tool_result", "tool_use_id": id, "content": content}


def tool(name, size=10, **more):
    return {"name": name, "description": filler(name, size), "input_schema": {"type": "object"}, **more}


def filler(seed, tokens):
    return (f"{seed} " * tokens * 4)[: tokens * 4]


def body(*messages, **fields):
    return {"model": "claude-sonnet-4-6", "max_tokens": 64, "messages": list(messages) or [user("hi")], **fields}


def encode(value):
    return json.dumps(value, separators=(",", ":")).encode()


def rewritten(raw, *on, upstream=COMPATIBLE):
    rewrite = Rewriter().rewrite(raw, {}, upstream, Switches(frozenset(on)), counting=False)
    assert rewrite.fault is None
    return rewrite.body


def fixed(request, *on):
    return json.loads(rewritten(encode(request), *on))


def session(id="s1", agent=None, **hints):
    hints = {"session_id": id, "agent_id": agent, **hints}
    return {f"x-claude-code-{name.replace('_', '-')}": value for name, value in hints.items() if value}
