"""`audit`."""

import os
import shutil
import sys
import tempfile
import time
from argparse import Namespace

from cachepin.claude_code.routing.current import Routing, find_routing
from cachepin.claude_code.settings.combined import Settings
from cachepin.claude_code.settings.variables import BASE_URL, STAMP_SWITCH
from cachepin.claude_code.trials import SESSIONS_PER_ARM, run_trials
from cachepin.cli.output import print_json, print_table, say
from cachepin.config.files import save_json
from cachepin.config.paths import Home
from cachepin.diagnosis.audit import Audit, Trial, Verdict, judge
from cachepin.errors import CachepinError
from cachepin.pricing import formatting
from cachepin.servers.addresses import ANTHROPIC_URL, is_same_url

_SESSIONS = 2 * (SESSIONS_PER_ARM + 1)
_TOKENS_PER_SESSION = 25_000
_MEANINGS = {
    Verdict.STAMP_COSTS: "Every session read less with the stamp. `cachepin fix` takes this into account.",
    Verdict.NO_DIFFERENCE: "This server caches as well with the stamp as without it.",
    Verdict.INCONCLUSIVE: "The sessions varied too much, or the server reported no cache reads. Try again later.",
}


def audit(home: Home, arguments: Namespace) -> None:
    settings = Settings.read(None)
    overridden = (STAMP_SWITCH, BASE_URL) if arguments.simulate else (STAMP_SWITCH,)
    for name in overridden:
        found = settings.variable(name)
        if found and found.managed:
            raise CachepinError(f"Your organisation sets {name} in {found.where}, so the audit cannot set it.")
    client = shutil.which(arguments.client or "claude")
    if client is None and (arguments.client or not arguments.simulate):
        raise CachepinError(f"{arguments.client or 'claude'} was not found. Name Claude Code's program with --client.")
    if arguments.simulate:
        server = f"a simulator that {arguments.simulate} the stamp{'' if client else ', with made-up requests'}"
        trials = _simulated(client, strip_stamp=arguments.simulate == "removes")
    else:
        routing = find_routing(home, settings)
        server = routing.server.address
        variables = _past_the_proxy(routing)
        _confirm(server, arguments.yes)
        trials = list(run_trials([str(client)], variables, os.environ))
    ordered = sorted(trials, key=lambda trial: not trial.stamp)
    result = Audit(
        time=time.time(), simulated=bool(arguments.simulate), server=server, verdict=judge(trials), sessions=ordered
    )
    if not result.simulated:
        save_json(home.audit, result)
    if arguments.json:
        print_json(result)
    else:
        _print(result)


def _past_the_proxy(routing: Routing) -> dict[str, str]:
    """Our own pin would make the arms alike. Without the proxy, though, nothing holds back a key."""
    if not routing.is_routed:
        return {}
    own_url = routing.named.value if routing.named else None
    if not is_same_url(own_url or ANTHROPIC_URL, routing.server.url):
        raise CachepinError(
            f"Only cachepin's route leads to {routing.label}, and the audit has to bypass it. "
            f"Run it with {BASE_URL} and the key set for that server."
        )
    return {BASE_URL: routing.server.url}


def _confirm(server: str, yes: bool) -> None:
    cost = f"{_SESSIONS} short sessions against {server}, about {_SESSIONS * _TOKENS_PER_SESSION:,} input tokens in all"
    print(f"The audit runs {cost}.", file=sys.stderr)
    if yes:
        return
    print("Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise CachepinError("Nothing was spent. --yes skips the question, and --simulate spends nothing.")


def _simulated(client: str | None, *, strip_stamp: bool) -> list[Trial]:
    from cachepin.messages.reply import read_reply
    from cachepin.simulator.breakpoints import BreakpointCache
    from cachepin.simulator.hosting import hosted
    from cachepin.simulator.server import Simulator
    from cachepin.simulator.traffic import short_session

    with hosted(Simulator(BreakpointCache(strip_stamp)).app()) as url, tempfile.TemporaryDirectory() as folder:
        if client is None:
            arms = [True, False] * (SESSIONS_PER_ARM + 1)
            trials = [Trial.of(stamp, read_reply(short_session(url, stamp)).usage) for stamp in arms]
            return trials[2:]  # past each arm's warm-up
        # The client gets none of the user's settings, credentials or HTTP proxy.
        foreign = ("ANTHROPIC_", "CLAUDE", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
        environment = {name: value for name, value in os.environ.items() if not name.upper().startswith(foreign)}
        dummy = {BASE_URL: url, "ANTHROPIC_API_KEY": "simulated", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        return list(run_trials([client], dummy, environment | dummy | {"CLAUDE_CONFIG_DIR": folder}))


def _print(result: Audit) -> None:
    rows = (
        [
            "on" if trial.stamp else "off",
            *map(formatting.tokens, (trial.read, trial.creation)),
            formatting.percent(trial.hit_ratio),
            formatting.tokens(trial.equivalent_tokens),
        ]
        for trial in result.sessions
    )
    print_table(("Stamp", ">Read", ">Created", ">Hit ratio", ">Equivalent tokens"), rows)
    say("", f"Verdict for {result.server}: {result.verdict}.")
    say(
        "These figures are simulated, and say nothing about your server."
        if result.simulated
        else _MEANINGS[result.verdict]
    )
