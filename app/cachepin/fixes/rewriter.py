"""Runs the fixes that are switched on over one request."""

from collections.abc import Mapping
from dataclasses import dataclass

from cachepin.fixes import FIXES
from cachepin.fixes.betas import BetaChoice, BetaMode, BetaStabilizer
from cachepin.fixes.conversations import conversation_of
from cachepin.fixes.fixed_messages import FixedMessages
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
        self._history = FixedMessages()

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
        fixes = [fix for fix in FIXES if fix.name in switches.on and upstream.kind in fix.kinds]
        for_claude = False

        def edit(body: RequestBody) -> list[Splice]:
            nonlocal for_claude
            for_claude = upstream.kind_for(body.model) == "anthropic"
            return [splice for fix in fixes if fix.edit_body for splice in fix.edit_body(body)]

        applied, fixed = tuple(fix.name for fix in fixes if fix.edit_body), raw
        if applied:  # a request to Claude needs no scan at all
            key = (applied, counting, headers.get("x-claude-code-session-id"), headers.get("x-claude-code-agent-id"))
            splices = self._history.splices(key, raw, edit)
            applied, fixed = ((), raw) if for_claude else (applied, spliced(raw, splices))
        for fix in fixes:
            betas = fix.edit_betas(betas) if fix.edit_betas else betas
        choice = None
        if switches.betas != "pass" and not counting:
            body = RequestBody(raw)
            conversation = conversation_of(identify(headers, body), body)
            choice = self.stabilizer.choose(switches.betas, conversation, betas, body) if conversation else None
        return Rewrite(fixed, choice.header if choice else betas, applied, choice)
