"""Runs the fixes that are switched on over one request."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from cachepin.fixes import FIXES
from cachepin.fixes.betas import BetaChoice, BetaMode, BetaStabilizer
from cachepin.fixes.conversations import conversation_of
from cachepin.messages.body import RequestBody, UnreadableBodyError, model_in
from cachepin.messages.caller import identify
from cachepin.messages.json_spans import spliced
from cachepin.servers.addresses import is_local
from cachepin.servers.server import Server


@dataclass(frozen=True)
class Switches:
    on: frozenset[str] = frozenset(fix.name for fix in FIXES if fix.default)
    betas: BetaMode = "pass"


ALL_OFF = Switches(frozenset())


@dataclass(frozen=True)
class Rewrite:
    body: bytes
    betas: str
    applied: tuple[str, ...] = ()
    """The body fixes that ran, whether or not they found anything to change."""
    choice: BetaChoice | None = None
    fault: str | None = None
    added_headers: Mapping[str, str] = field(default_factory=dict)
    reword_error: Callable[[str], str | None] | None = None
    keeps_alive: bool = False


class Rewriter:
    def __init__(self) -> None:
        self.stabilizer = BetaStabilizer()

    def rewrite(
        self, raw: bytes, headers: Mapping[str, str], server: Server, switches: Switches, *, counting: bool
    ) -> Rewrite:
        """Never raises: whatever goes wrong, the request is given back as it came, with the fault."""
        as_it_came = Rewrite(raw, headers.get("anthropic-beta", ""))
        try:
            rewrite = self._with_fixed_body(as_it_came, server, switches)
            rewrite = _with_the_fixes_around_the_body(rewrite, headers, server, switches)
            return self._with_fixed_betas(rewrite, raw, headers, switches, counting)
        except UnreadableBodyError as error:
            fault = f"A request went through unfixed, as it is {error}."
        except Exception as error:
            # Only the type: an exception's text may quote the prompt.
            fault = f"A request went through unfixed, as a fix failed with {type(error).__name__}."
        return replace(as_it_came, fault=fault)

    def _with_fixed_body(self, rewrite: Rewrite, server: Server, switches: Switches) -> Rewrite:
        fixes = [fix for fix in FIXES if fix.name in switches.on and fix.edit_body]
        if server.is_local_model:
            fixes = [fix for fix in fixes if not fix.built_into_the_local_model]
        if not fixes or server.only_claude_answers:  # then the body needs no scan at all
            return rewrite
        body = RequestBody(rewrite.body)
        if not server.may_rewrite(body.model):
            return rewrite
        splices = [splice for fix in fixes if fix.edit_body for splice in fix.edit_body(body)]
        return replace(rewrite, body=spliced(rewrite.body, splices), applied=tuple(fix.name for fix in fixes))

    def _with_fixed_betas(
        self, rewrite: Rewrite, raw: bytes, headers: Mapping[str, str], switches: Switches, counting: bool
    ) -> Rewrite:
        for fix in FIXES:
            if fix.name in switches.on and fix.edit_betas:
                rewrite = replace(rewrite, betas=fix.edit_betas(rewrite.betas))
        if switches.betas == "pass" or counting:
            return rewrite
        body = RequestBody(raw)
        conversation = conversation_of(identify(headers, body), body)
        if conversation is None:
            return rewrite
        choice = self.stabilizer.choose(switches.betas, conversation, rewrite.betas, body)
        return replace(rewrite, betas=choice.header, choice=choice)


def _with_the_fixes_around_the_body(
    rewrite: Rewrite, headers: Mapping[str, str], server: Server, switches: Switches
) -> Rewrite:
    fixes = [fix for fix in FIXES if fix.name in switches.on and not (fix.edit_body or fix.edit_betas)]
    if not fixes or server.only_claude_answers or server.is_local_model:
        return rewrite
    if not (rewrite.applied or server.may_rewrite(model_in(rewrite.body))):
        return rewrite
    for fix in fixes:
        if fix.reword_error:
            rewrite = replace(rewrite, reword_error=fix.reword_error)
        if fix.keeps_alive:
            rewrite = replace(rewrite, keeps_alive=is_local(server.host))
        if fix.add_headers:
            session = identify(headers, None).session or identify(headers, RequestBody(rewrite.body)).session
            added = fix.add_headers(headers, session) if session else {}
            rewrite = replace(rewrite, added_headers={**rewrite.added_headers, **added})
    return rewrite
