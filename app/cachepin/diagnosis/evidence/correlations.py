"""Something that often comes with a miss came with this one. That is never certain."""

from collections.abc import Iterator

from msgspec.structs import replace

from cachepin.diagnosis.causes import Cause, Detail
from cachepin.diagnosis.difference import Difference
from cachepin.diagnosis.evidence.case import Case, Requests
from cachepin.diagnosis.evidence.recorded_changes import change_of_effort
from cachepin.messages.additions import Added
from cachepin.messages.models import LOOKBACK, cache_rules
from cachepin.messages.versions import DATE_IN_THE_SYSTEM_PROMPT, RESUMES_WITH_A_NEW_DATE, STAMP_VARIES, is_between
from cachepin.messages.waiting import Waiting
from cachepin.servers.server import recorded_server

_MANY_CALLS = LOOKBACK // 2
"""Each brings a result too."""
_LOGIN = Difference(
    Cause.PARAMETERS, None, "it followed a /login, probably to an account that has a cache of its own", Detail.LOGIN
)


def explain(case: Case) -> Difference | None:
    found = _from_usage(case) if case.requests is None else _despite_an_intact_prefix(case, case.requests)
    first = next(found, None)
    return first and replace(first, certain=False)


def _from_usage(case: Case) -> Iterator[Difference]:
    base = case.base
    call = case.call
    if not call.by_claude and not base.was_seen and is_between(call.client, *STAMP_VARIES):
        yield Difference(Cause.STAMP, "system[0]", f"Claude Code {call.client} varies its billing stamp")
    yield from _login(case)
    yield from _new_date(case)
    if call.added & Added.REMINDER and base.waiting != Waiting.USER:
        what = "a reminder was added in mid-loop, which often changes an earlier message"
        yield Difference(Cause.HISTORY, None, what, Detail.REMINDER)
    if call.by_claude and base.tool_calls >= _MANY_CALLS:
        what = f"one reply made {base.tool_calls} parallel calls, which can put the last entry out of the cache's reach"
        yield Difference(Cause.LOOKBACK, None, what)
    effort = change_of_effort(case)
    if effort:
        yield effort
    # Without the requests, twice may be chance.
    if case.before_base is not None and case.before_base.read == call.read:
        yield from _constant_read(case)


def _despite_an_intact_prefix(case: Case, requests: Requests) -> Iterator[Difference]:
    call = case.call
    old = requests.old
    new = requests.new
    yield from _login(case)
    kept_in_place = call.by_claude or "system_in_place" in new.parameters.get("fixes", "")
    if new.system_messages and not kept_in_place:
        was_added = new.system_messages > old.system_messages
        if was_added or not new.has_thinking:
            what = "the conversation has system messages, which the server probably moves to the front"
            yield Difference(Cause.UPSTREAM, f"messages[{old.message_count}]", what, Detail.HOISTED_SYSTEM_MESSAGES)
    has_a_new_prompt = case.base.waiting in (None, Waiting.USER)
    if call.read and new.has_thinking and has_a_new_prompt and cache_rules(call.model).drops_earlier_thinking:
        what = "the prefix was intact, but this model may drop earlier thinking after a new prompt"
        yield Difference(Cause.UPSTREAM, None, what, Detail.DROPPED_THINKING)
    yield from _constant_read(case)


def _login(case: Case) -> Iterator[Difference]:
    if case.call.by_claude and case.call.added & Added.LOGIN:
        yield _LOGIN


def _new_date(case: Case) -> Iterator[Difference]:
    """A transcript does not mark a resume. A client that ran on through midnight appends the date, which is safe."""
    call = case.call
    may_be_a_resume = case.base.waiting == Waiting.USER and not call.added & Added.NEW_DATE
    if may_be_a_resume and call.day != case.base.day and is_between(call.client, *RESUMES_WITH_A_NEW_DATE):
        cause = Cause.SYSTEM if is_between(call.client, *DATE_IN_THE_SYSTEM_PROMPT) else Cause.HISTORY
        what = f"probably a resume after midnight, when Claude Code {call.client} changes the date in its prompt"
        yield Difference(cause, None, what, Detail.NEW_DATE)


def _constant_read(case: Case) -> Iterator[Difference]:
    call = case.call
    may_be_a_gateway = call.by_claude and not recorded_server(call.server).is_anthropic
    if may_be_a_gateway and call.read and call.read == case.base.read:
        what = f"each turn reads the same {call.read:,} tokens, as when a gateway drops the cache markers on messages"
        yield Difference(Cause.UPSTREAM, None, what, Detail.DROPPED_MARKERS)
