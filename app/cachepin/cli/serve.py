"""`serve` and `stop`."""

import sys
from argparse import Namespace

from cachepin.analysis.words import counted
from cachepin.claude_code.routing import stated_upstream
from cachepin.cli.output import say
from cachepin.config.paths import Home
from cachepin.errors import CachepinError
from cachepin.service.client import ServiceClient
from cachepin.service.launch import stop_service


def serve(home: Home, arguments: Namespace) -> None:
    from cachepin.service import server

    flags = {"pin_stamp": arguments.pin_stamp, "betas": arguments.betas}
    wanted = server.ServeOptions(
        port=arguments.port,
        upstream=None if arguments.upstream is None else stated_upstream(arguments.upstream, arguments.upstream_kind),
        flags={name: value for name, value in flags.items() if value is not None},
        arguments=[argument for argument in sys.argv[2:] if argument != "--replace"],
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
