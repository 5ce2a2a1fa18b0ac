"""The user's history, as turns for the replay and as gaps for the keep-warm policy."""

import json
import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping

from cachepin.diagnosis.causes import Cause, Detail
from cachepin.ledger.columns import select
from cachepin.ledger.read.lean import tokens_to_defer
from cachepin.ledger.read.reader import LedgerReader
from cachepin.ledger.read.suggestions import SessionAndModel, share_of_turns_with_a_suggestion
from cachepin.ledger.tariffs import TARIFF, PricedRow
from cachepin.messages.caller import AUXILIARY, MAIN
from cachepin.messages.waiting import Waiting
from cachepin.pricing.lifetimes import Lifetime
from cachepin.savings.actions.action import Action
from cachepin.savings.history import Group, GroupHistory, History
from cachepin.savings.learned import EDGES, HORIZON, Gap, Gaps, Situation, surviving_share_unless_shrunk
from cachepin.savings.replay import Scenario, Turn
from cachepin.savings.threshold import learn_threshold

_MOST_LARGE_SESSIONS = 200
# Sessions that go on where another has ended, as some resumes do.
_SEQUELS = f"""SELECT sequel.session, earlier.session
    FROM (SELECT DISTINCT session FROM sums WHERE last >= :since AND first < :until AND agent = '{MAIN}') AS recent
    CROSS JOIN calls AS sequel ON sequel.id = (
        SELECT id FROM calls WHERE session = recent.session AND agent = '{MAIN}' AND in_transcript
        ORDER BY started LIMIT 1)
    CROSS JOIN calls AS earlier ON earlier.message_id =
        ifnull((SELECT message_id FROM resume_points WHERE row = sequel.follows), sequel.follows)
    WHERE earlier.session != sequel.session AND NOT EXISTS (
        SELECT 1 FROM calls WHERE session = earlier.session AND agent = '{MAIN}' AND in_transcript AND NOT extra
        AND started > earlier.started)
    ORDER BY sequel.started"""
_CALLS = f"""WITH threads AS MATERIALIZED (SELECT key AS session, value AS thread FROM json_each(:threads)),
    spaced AS (
        SELECT id, ifnull(thread, session) AS thread, agent, started,
            started - lag(started) OVER conversation AS idle,
            lead(started) OVER conversation - started AS silence
        FROM calls LEFT JOIN threads USING (session)
        WHERE session IN (SELECT session FROM sums WHERE last >= :since AND first < :until)
        AND started >= :since
        AND read + creation > 0 AND request_class IS NOT '{AUXILIARY}'
        WINDOW conversation AS (PARTITION BY ifnull(thread, session), agent ORDER BY started)
    ), with_breaks AS (
        SELECT *, max(idle) OVER (PARTITION BY thread, agent ORDER BY started) AS longest_gap_before FROM spaced
    )
    SELECT with_breaks.*, calls.session AS session,
        input, read - later_reads AS read, creation - later_writes AS creation, creation_1h,
        waiting, kept_warm, duration, {TARIFF},
        cause, detail, location, certain, lost_tokens,
        (SELECT min(time) FROM session_ends WHERE session = calls.session AND time >= calls.started) AS ended
    FROM with_breaks CROSS JOIN calls USING (id) LEFT JOIN rebuilds USING (id)
    WHERE calls.started < :until AND ifnull(silence >= :shortest, TRUE) ORDER BY calls.started"""


class _Call(PricedRow, gc=False):
    session: str
    thread: str
    """The first of the sessions in which its conversation went on."""
    agent: str
    started: float
    idle: float | None
    silence: float | None
    longest_gap_before: float | None
    ended: float | None
    input: int | None
    read: int
    creation: int
    creation_1h: int
    waiting: str | None
    kept_warm: int
    duration: float | None
    cause: str | None
    detail: str | None
    location: str | None
    certain: int | None
    lost_tokens: int | None

    @property
    def gap(self) -> Gap | None:
        waiting = Waiting(self.waiting or Waiting.USER)
        if self.agent != MAIN and waiting is Waiting.USER:
            return None  # the subagent has finished
        situation = Situation.of(waiting, self.read + self.creation, self.longest_gap_before or 0)
        silence = math.inf if self.silence is None else self.silence
        if self.ended is not None and self.ended - self.started < silence:
            return Gap(situation, self.ended - self.started, went_on=False)
        return Gap(situation, silence, went_on=self.silence is not None)

    @property
    def shared(self) -> int:
        """Of what had expired, only a part could have been read. Only where the request was seen is that part known."""
        if self.cause != Cause.EXPIRED or self.location is not None:
            return self.read
        return self.read + self._surviving(self.idle or 0)

    @property
    def doubtful(self) -> int:
        """In the bad case, as little survives as after the longest breaks."""
        return self._surviving(self.idle or 0) - self._surviving(math.inf)

    def _surviving(self, idle: float) -> int:
        went_straight_on = self.detail in (Detail.AT_WORK, Detail.SUBAGENT_AT_WORK)  # nobody rewinds in mid-turn
        share = 1 if self.certain or went_straight_on else surviving_share_unless_shrunk(idle)
        return round(min(self.lost_tokens or 0, self.creation) * share)

    def kept(self, lifetime: Lifetime) -> int:
        """What it read after more than the lifetime was kept alive by something, though perhaps by our refreshes."""
        return self.read - self.kept_warm if (self.idle or 0) > lifetime.seconds else 0


def _calls_to_claude(ledger: LedgerReader, since: float, until: float, shortest_silence: float) -> Iterator[_Call]:
    """Other servers have no lifetime to choose."""
    period = {"since": since, "until": until}
    calls = select(
        ledger.db, _Call, _CALLS, {**period, "shortest": shortest_silence, "threads": _threads(ledger, period)}
    )
    return (call for call in calls if call.tariff.by_claude)


def _threads(ledger: LedgerReader, period: dict[str, float]) -> str:
    threads: dict[str, str] = {}
    continued = set()
    for sequel, earlier in ledger.db.execute(_SEQUELS, period):
        if earlier not in continued:  # a second one is a fork
            continued.add(earlier)
            threads[sequel] = threads.get(earlier, earlier)
    return json.dumps(threads)


def learn_gaps(ledger: LedgerReader, since: float, now: float) -> dict[Group, Gaps]:
    gaps = {group: Gaps() for group in Group}
    for call in _calls_to_claude(ledger, since, now, EDGES[0]):
        gap = call.gap
        if gap is not None and call.started + min(gap.seconds, HORIZON) <= now:
            gaps[Group.of(call.agent)].learn(gap)
    return gaps


def learn_compact_above(ledger: LedgerReader, since: float, actions: tuple[Action, ...]) -> int | None:
    """For the service, which keeps to the large conversations. `actions` are the others that the user has on."""
    large = "SELECT DISTINCT session FROM sums WHERE last >= ? AND tier > 0 ORDER BY last DESC LIMIT ?"
    ledger.keep_to([session for (session,) in ledger.db.execute(large, (since, _MOST_LARGE_SESSIONS))])
    calls = [call for call in _calls_to_claude(ledger, since, math.inf, 0) if call.agent == MAIN]
    main = _group_history(ledger, calls, {})
    return learn_threshold(main, Scenario(main.usual or Lifetime.SHORT, actions))


def read_history(ledger: LedgerReader, since: float, until: float = math.inf) -> History:
    calls = list(_calls_to_claude(ledger, since, until, 0))
    main = [call for call in calls if call.agent == MAIN]
    subagents = [call for call in calls if call.agent != MAIN]
    groups = {
        Group.MAIN: _group_history(ledger, main, share_of_turns_with_a_suggestion(ledger, since, until)),
        Group.SUBAGENTS: _group_history(ledger, subagents, {}),
    }
    return History(ledger.cost(since, until), groups, tokens_off=tokens_to_defer(ledger))


def _group_history(
    ledger: LedgerReader, calls: list[_Call], suggestions: Mapping[SessionAndModel, float]
) -> GroupHistory:
    turns = []
    current = None
    writes = Counter[Lifetime]()
    lifetimes: dict[tuple[str, str], Lifetime] = {}
    for call in calls:
        rates = ledger.prices.rates(call.tariff)
        if rates is None:
            continue
        conversation = (call.thread, call.agent)
        shared = call.shared
        ends_a_users_turn = call.agent == MAIN and call.waiting == Waiting.USER
        turn = Turn(
            conversation=conversation,
            started=call.started,
            cacheable=call.read + call.creation,
            shared=shared,
            rates=rates,
            gap=call.gap,
            in_mid_turn=call.waiting not in (None, Waiting.USER),
            uncached=call.input or 0,
            kept=call.kept(lifetimes.get(conversation, Lifetime.SHORT)),
            doubtful=call.doubtful if shared > call.read else 0,
            fast=bool(call.fast),
            reply_seconds=call.duration or 0,
            ends_a_users_turn=ends_a_users_turn,
            suggestions=suggestions.get((call.session, call.model), 0) if ends_a_users_turn else 0,
        )
        turns.append(turn)
        if call.creation:
            current = Lifetime.LONG if call.creation_1h else Lifetime.SHORT
            lifetimes[conversation] = current
            writes[current] += 1
    usual = max(writes, key=writes.__getitem__, default=None)
    return GroupHistory(turns, current, any(call.kept_warm for call in calls), time.time(), usual)
