"""A relay that shares nothing with ours, to see what a client sends and a server answers."""

import json
from dataclasses import dataclass

import httpx
from starlette.requests import Request
from starlette.responses import Response


@dataclass
class Tapped:
    raw: bytes
    status: int
    reply: bytes

    @property
    def usage(self):
        events = [json.loads(line[5:]) for line in self.reply.splitlines() if line.startswith(b"data:")]
        return next(event["message"]["usage"] for event in events if event["type"] == "message_start")


class Tap:
    """`edit` may change each body on its way, and `reply` each reply's content."""

    def __init__(self, url, edit=lambda raw: raw, reply=lambda raw, content: content):
        self.url, self.edit, self.reply, self.calls = url, edit, reply, []

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        raw, skipped = await request.body(), ("host", "content-length", "accept-encoding")
        headers = {name: value for name, value in request.headers.items() if name not in skipped}
        is_call = scope["path"] == "/v1/messages"
        async with httpx.AsyncClient(trust_env=False, timeout=200, verify=False) as client:
            content = self.edit(raw) if is_call else raw
            answer = await client.request(request.method, self.url + scope["path"], headers=headers, content=content)
        if is_call:
            self.calls.append(Tapped(raw, answer.status_code, answer.content))
        content = self.reply(raw, answer.content) if is_call and answer.is_success else answer.content
        kept = {name: answer.headers[name] for name in ("content-type", "request-id") if name in answer.headers}
        await Response(content, answer.status_code, kept)(scope, receive, send)
