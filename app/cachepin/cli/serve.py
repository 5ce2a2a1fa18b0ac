"""`serve` and `stop`."""

import sys
from argparse import Namespace

from cachepin.analysis.words import counted
from cachepin.claude_code.routing import stated_upstream
from cachepin.cli.output import say
from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient
from cachepin.control.launch import stop_service
from cachepin.engine.protocol import ENGINE
from cachepin.errors import CachepinError


def serve(home: Home, arguments: Namespace) -> None:
    from cachepin.service import server

    if arguments.model and arguments.upstream:
        raise CachepinError("The bare port serves either --upstream or --model, so give only one.")
    model = arguments.model and str(arguments.model.absolute())
    upstream = None if arguments.upstream is None else stated_upstream(arguments.upstream, arguments.upstream_kind)
    flags = {"pin_stamp": arguments.pin_stamp, "betas": arguments.betas, "model": model, "context": arguments.context}
    given = [argument for argument in sys.argv[2:] if argument != "--replace"]
    wanted = server.ServeOptions(
        port=arguments.port,
        upstream=ENGINE if model else upstream,
        flags={name: value for name, value in flags.items() if value is not None},
        arguments=given
        + (["--model", model] if model and model not in given else []),  # a restart has another directory
        replace=arguments.replace,
    )
    server.serve(home, wanted)


def stop(home: Home, arguments: Namespace) -> None:
    client = ServiceClient.find(home)
    if client is None:
        say("The service is not running.")
        return
    sessions = client.status().sessions
    if sessions and not arguments.force:
        raise CachepinError(
            f"{counted(len(sessions), 'session')} used the service in the last five minutes: {', '.join(sessions)}. "
            "Run `cachepin stop --force` to stop it anyway."
        )
    stop_service(home, client)
    say("The service has stopped.")
