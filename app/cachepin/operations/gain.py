"""What the click would save, before it is clicked."""

import subprocess
import sys

import msgspec

from cachepin.claude_code.changes.proposal import FixOptions
from cachepin.claude_code.hook import own_command
from cachepin.config.paths import Home
from cachepin.errors import CachepinError
from cachepin.pricing import formatting

GAIN_FLAG = "--estimate-gain"
_LONGEST_SECONDS = 120
_WORTH_SAYING_USD = 0.5


class Gain(msgspec.Struct, frozen=True):
    """Over the last 30 days, at list prices."""

    fix_usd: float = 0
    keep_warm_usd: float = 0

    @property
    def sentence(self) -> str | None:
        fix = formatting.dollars(self.fix_usd)
        both = formatting.dollars(self.fix_usd + self.keep_warm_usd)
        if self.fix_usd >= _WORTH_SAYING_USD:
            with_keep_warm = f", or {both} with keep-warm" if self.keep_warm_usd >= _WORTH_SAYING_USD else ""
            return f"The fix would have saved about {fix} in the last 30 days{with_keep_warm}."
        if self.keep_warm_usd >= _WORTH_SAYING_USD:
            return f"With keep-warm, the fix would have saved about {both} in the last 30 days."
        return None


def estimate_gain(home: Home) -> Gain:
    """In another process, so that a month of calls and the price tables do not stay in the tray's memory."""
    command = [*own_command(), GAIN_FLAG, str(home.root)]
    flags = getattr(subprocess, "CREATE_NO_WINDOW", 0)
    try:
        answer = subprocess.check_output(
            command, stdin=subprocess.DEVNULL, timeout=_LONGEST_SECONDS, creationflags=flags
        )
    except subprocess.SubprocessError:
        raise CachepinError("The fix's gain could not be estimated.") from None
    return msgspec.json.decode(answer, type=Gain)


def print_gain(home: Home) -> None:
    from cachepin.operations.fix import propose_fix

    try:
        proposal = propose_fix(home, None, FixOptions())
    except CachepinError:  # the click itself will name the cause
        gain = Gain()
    else:
        keep_warm = proposal.habits.keep_warm_gain.net_usd if proposal.keep_warm_offer else 0
        gain = Gain(sum(change.saving_usd for change in proposal.changes), keep_warm)
    sys.stdout.buffer.write(msgspec.json.encode(gain))
