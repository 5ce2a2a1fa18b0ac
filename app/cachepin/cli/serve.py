"""`serve` and `stop`."""

import sys
from argparse import Namespace

from cachepin.cli.output import say
from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient
from cachepin.control.launch import kill_service, mark_stopped, silent_service, stop_service
from cachepin.errors import CachepinError
from cachepin.pricing.formatting import counted
from cachepin.servers.server import LOCAL_MODEL, Answers, Server


def serve(home: Home, arguments: Namespace) -> None:
    from cachepin.service import server

    model = str(arguments.model.absolute()) if arguments.model else None
    flags = {"pin_stamp": arguments.pin_stamp, "betas": arguments.betas, "model": model, "context": arguments.context}
    for_a_restart = [argument for argument in sys.argv[2:] if argument != "--replace"]
    if model and model not in for_a_restart:
        for_a_restart += ["--model", model]  # which has another directory
    wanted = server.ServeOptions(
        port=arguments.port,
        upstream=_bare_server(arguments),
        flags={name: value for name, value in flags.items() if value is not None},
        arguments=for_a_restart,
        replace=arguments.replace,
    )
    server.serve(home, wanted)


def _bare_server(arguments: Namespace) -> Server | None:
    if arguments.model and arguments.upstream:
        raise CachepinError("The bare port serves either --upstream or --model, so give only one.")
    if arguments.model:
        return LOCAL_MODEL
    if arguments.upstream is None:
        return None
    answers = arguments.upstream_kind
    return Server.at(arguments.upstream, answers or Answers.CLAUDE, stated=answers is not None)


def stop(home: Home, arguments: Namespace) -> None:
    service = ServiceClient.find(home)
    if service is None:
        _stop_a_silent_one(home, arguments.force)
        return
    sessions = service.status().sessions
    if sessions and not arguments.force:
        raise CachepinError(
            f"{counted(len(sessions), 'session')} used the service in the last five minutes: {', '.join(sessions)}. "
            "Run `cachepin stop --force` to stop it anyway."
        )
    stop_service(home, service)
    say("The service has stopped.")


def _stop_a_silent_one(home: Home, force: bool) -> None:
    pid = silent_service(home)
    if pid is None:
        mark_stopped(home)  # its keeper may be starting it again just now
        say("The service is not running.")
    elif force:
        kill_service(home, pid)
        say("The service did not answer, and has been ended.")
    else:
        raise CachepinError(f"The service (process {pid}) does not answer. Run `cachepin stop --force` to end it.")
