"""Runs the fixes that are switched on over one request."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from cachepin.fixes import FIXES
from cachepin.fixes.betas import BetaChoice, BetaMode, BetaStabilizer
from cachepin.fixes.conversations import conversation_of
from cachepin.messages.body import RequestBody, UnreadableBodyError
from cachepin.messages.caller import identify
from cachepin.messages.json_spans import Splice, spliced
from cachepin.messages.upstream import Upstream


@dataclass(frozen=True)
class Switches:
    on: frozenset[str] = frozenset(fix.name for fix in FIXES if fix.default)
    betas: BetaMode = "pass"


@dataclass(frozen=True)
class Rewrite:
    body: bytes
    betas: str
    applied: tuple[str, ...] = ()
    """The body fixes that ran, whether or not they found anything to change."""
    choice: BetaChoice | None = None
    fault: str | None = None


class Rewriter:
    def __init__(self) -> None:
        self.stabilizer = BetaStabilizer()

    def rewrite(
        self, raw: bytes, headers: Mapping[str, str], upstream: Upstream, switches: Switches, *, counting: bool
    ) -> Rewrite:
        """Never raises: whatever goes wrong, the request is given back as it came, with the fault."""
        betas = headers.get("anthropic-beta", "")
        try:
            return self._rewrite(raw, betas, headers, upstream, switches, counting)
        except UnreadableBodyError as error:
            fault = f"A request went through unfixed, as it is {error}."
        except Exception as error:
            # Only the type: an exception's text may quote the prompt.
            fault = f"A request went through unfixed, as a fix failed with {type(error).__name__}."
        return Rewrite(raw, betas, fault=fault)

    def _rewrite(
        self, raw: bytes, betas: str, headers: Mapping[str, str], upstream: Upstream, switches: Switches, counting: bool
    ) -> Rewrite:
        body = cache(lambda: RequestBody(raw))  # most requests to Claude need no scan at all
        kind = upstream.kind_for(body().model) if upstream.mixed else upstream.kind
        splices: list[Splice] = []
        applied = []
        for fix in FIXES:
            if fix.name in switches.on and kind in fix.kinds:
                if fix.edit_body:
                    splices += fix.edit_body(body())
                    applied.append(fix.name)
                if fix.edit_betas:
                    betas = fix.edit_betas(betas)
        choice = None
        if switches.betas != "pass" and not counting:
            conversation = conversation_of(identify(headers, body()), body())
            choice = self.stabilizer.choose(switches.betas, conversation, betas, body()) if conversation else None
        return Rewrite(spliced(raw, splices), choice.header if choice else betas, tuple(applied), choice)
