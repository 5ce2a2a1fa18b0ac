"""The routes under /_cachepin/. All but `health` need the token."""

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
from cachepin.errors import CachepinError
from cachepin.messages.api_error import ApiError
from cachepin.proxy.guard import error_response
from cachepin.service.service import Service
from cachepin.service.shutdown import Shutdown

LONG_POLL_SECONDS = 30
Handler = Callable[[Request], Awaitable[object]]


def control_app(service: Service, shutdown_plan: Shutdown, token: str) -> Starlette:
    identity = service.home.identity

    async def health(_: Request) -> object:
        about = {"name": "cachepin", "version": __version__, "pid": os.getpid(), "home": identity}
        return about if service.ready else JSONResponse(about, 503)

    async def status(request: Request) -> object:
        if "after" in request.query_params and not shutdown_plan.ending:
            await service.feed.wait_past(int(request.query_params["after"]), LONG_POLL_SECONDS)
        return service.status()

    async def options(request: Request) -> object:
        service.options.change(msgspec.json.decode(await request.body(), type=dict[str, Any]))
        return service.status()

    async def catch_up(request: Request) -> object:
        folder = msgspec.json.decode(await request.body() or b"{}", type=dict[str, str]).get("folder")
        await asyncio.to_thread(service.recorder.flush)
        await asyncio.to_thread(service.follower.catch_up, Path(folder) if folder else None)
        return service.status()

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
        shutdown_plan.stop(request.query_params.get("when", "now"))
        return service.status()

    def route(method: str, name: str, handler: Handler, *, public: bool = False) -> Route:
        async def endpoint(request: Request) -> Response:
            given = request.headers.get("authorization", "").encode()
            if not public and not secrets.compare_digest(given, f"Bearer {token}".encode()):
                return error_response(ApiError(401, "This route needs the token in cachepin's service.json."))
            try:
                answer = await handler(request)
                return (
                    answer
                    if isinstance(answer, Response)
                    else Response(msgspec.json.encode(answer), media_type="application/json")
                )
            except (ApiError, CachepinError, ValueError, OSError) as error:
                return error_response(ApiError(400, str(error)))

        return Route(f"/_cachepin/{name}", endpoint, methods=[method])

    return Starlette(
        routes=[
            route("GET", "health", health, public=True),
            route("GET", "status", status),
            route("POST", "options", options),
            route("POST", "catch-up", catch_up),
            route("POST", "announce", announce),
            route("GET", "excerpt", excerpt),
            route("POST", "engine/load", load),
            route("POST", "engine/unload", unload),
            route("POST", "stop", stop),
        ]
    )
