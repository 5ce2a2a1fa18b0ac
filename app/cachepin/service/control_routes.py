"""The routes under /_cachepin/. All but `health` and `metrics` need the token."""

import asyncio
import os
import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from cachepin import __version__
from cachepin.claude_code.hook import proof_of
from cachepin.control.status import StopWhen
from cachepin.errors import BAD_JSON, CachepinError
from cachepin.messages.api_error import ApiError
from cachepin.proxy.guard import error_response
from cachepin.service.companion.protocol import PROTOCOL, LeanQuestion
from cachepin.service.metrics import Metrics
from cachepin.service.service import Service
from cachepin.service.shutdown import Shutdown

LONG_POLL_SECONDS = 30
Handler = Callable[[Request], Awaitable[object]]


class _ReportedLaunch(msgspec.Struct):
    session: str
    hook_pid: int
    project: str | None = None


def control_app(service: Service, shutdown: Shutdown, token: str) -> Starlette:
    identity = service.home.identity

    async def health(request: Request) -> Response:
        about = {"name": "cachepin", "version": __version__, "pid": os.getpid(), "home": identity}
        if "challenge" in request.query_params:
            port = request.scope["server"][1] if request.client else 0
            about["proof"] = proof_of(token, request.query_params["challenge"], port)
        return JSONResponse(about, 200 if service.ready else 503)

    async def status(request: Request) -> object:
        if "after" in request.query_params and not shutdown.has_begun:
            await service.feed.wait_past(int(request.query_params["after"]), LONG_POLL_SECONDS)
        return service.status()

    async def options(request: Request) -> object:
        service.options.change(msgspec.json.decode(await request.body(), type=dict[str, Any]))
        return service.status()

    async def catch_up(request: Request) -> object:
        folders = list(map(Path, msgspec.json.decode(await request.body() or b"[]", type=list[str])))
        await asyncio.to_thread(service.recorder.flush)
        await asyncio.to_thread(service.follower.catch_up, folders)
        return service.status()

    async def keep_warm(request: Request) -> object:
        service.companion.guard.consent_for(msgspec.json.decode(await request.body(), type=str))
        return service.status()

    async def compact(request: Request) -> object:
        await asyncio.to_thread(service.companion.compact, msgspec.json.decode(await request.body(), type=str))
        return service.status()

    async def launch(request: Request) -> object:
        reported = msgspec.json.decode(await request.body(), type=_ReportedLaunch)
        launches = service.deliveries.launches
        await asyncio.to_thread(launches.report, reported.session, reported.hook_pid, reported.project)
        return None

    async def companion_report(request: Request) -> object:
        protocol = request.headers.get("x-cachepin-protocol")
        orders = await asyncio.to_thread(service.companion.hear, protocol, await request.body())
        if orders is None:
            raise _AnotherVersionError
        return orders

    async def companion_fix(request: Request) -> object:
        _check_protocol(request)
        return Response(
            service.companion.fix(await request.body(), request.query_params), media_type="application/json"
        )

    async def companion_lean(request: Request) -> object:
        _check_protocol(request)
        question = msgspec.json.decode(await request.body(), type=LeanQuestion)
        return await asyncio.to_thread(service.lean_choice, question)

    async def announce(_: Request) -> object:
        service.feed.changed()
        return service.status()

    async def excerpt(request: Request) -> object:
        return service.recorder.bodies.excerpt(int(request.query_params.get("id", ""))) or ""

    async def load(_: Request) -> object:
        await service.engine.load()
        return service.status()

    async def unload(_: Request) -> object:
        await service.engine.unload()
        return service.status()

    async def stop(request: Request) -> object:
        shutdown.stop(StopWhen(request.query_params.get("when", StopWhen.NOW)))
        return service.status()

    return Starlette(
        routes=[
            Route("/_cachepin/health", health, methods=["GET"]),
            Route("/_cachepin/metrics", Metrics(service).answer, methods=["GET"]),
            _private("GET", "status", status, token),
            _private("POST", "options", options, token),
            _private("POST", "catch-up", catch_up, token),
            _private("POST", "keep-warm", keep_warm, token),
            _private("POST", "compact", compact, token),
            _private("POST", "launch", launch, token),
            _private("POST", "companion/report", companion_report, token),
            _private("POST", "companion/fix", companion_fix, token),
            _private("POST", "companion/lean", companion_lean, token),
            _private("POST", "announce", announce, token),
            _private("GET", "excerpt", excerpt, token),
            _private("POST", "engine/load", load, token),
            _private("POST", "engine/unload", unload, token),
            _private("POST", "stop", stop, token),
        ]
    )


class _AnotherVersionError(Exception):
    pass


def _check_protocol(request: Request) -> None:
    if request.headers.get("x-cachepin-protocol") != PROTOCOL:
        raise _AnotherVersionError


def _private(method: str, name: str, handler: Handler, token: str) -> Route:
    async def endpoint(request: Request) -> Response:
        given = request.headers.get("authorization", "").encode()
        if not secrets.compare_digest(given, f"Bearer {token}".encode()):
            return error_response(ApiError(401, "This route needs the token in cachepin's service.json."))
        try:
            answer = await handler(request)
        except _AnotherVersionError:
            return error_response(ApiError(409, "This companion is of another version than the service."))
        except (ApiError, CachepinError, OSError, LookupError, *BAD_JSON) as error:
            return error_response(ApiError(400, str(error)))
        if isinstance(answer, Response):
            return answer
        return Response(msgspec.json.encode(answer), media_type="application/json")

    return Route(f"/_cachepin/{name}", endpoint, methods=[method])
