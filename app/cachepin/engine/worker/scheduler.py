"""Runs all jobs in shared batches. Each one that is writing gets a token and its draft, and prefill gets the rest."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from cachepin.engine.cache.eviction import Use
from cachepin.engine.cache.prefix_cache import PrefixCache, Slot
from cachepin.engine.decoding.speculation import LONGEST_DRAFT, Drafts, Speculation
from cachepin.engine.prompt.builder import Prompt
from cachepin.engine.prompt.images import Tile
from cachepin.engine.tokens import NO_TOKENS, Tokens, as_tokens, before_any_image, common_length
from cachepin.engine.worker.speed import Speed

_LONGEST_PAUSE_SECONDS = 0.25
"""While a reply is being written, batches are kept this short, so that a long prefill does not freeze it."""
_SMALLEST_BATCH = 32
"""Below this, prefill would hardly advance."""
_SMALLEST_SAVING = 32
"""Prefilling fewer tokens than this costs less than a checkpoint, or than waiting for another job."""
_CHECKPOINT_INTERVAL = 4096
"""Limits what is prefilled again when a prompt changes at a place that we did not foresee."""
_LARGEST_READ_PER_NEW_TOKEN = 6
"""A prompt with more cached tokens than this for each new one only continues a conversation."""


class Feed(NamedTuple):
    """One job's part of a batch."""

    sequence: int
    start: int
    tokens: Tokens
    logit_rows: int
    """For how many of its last tokens the logits are wanted."""


class Model(Protocol):
    window: int
    batch: int
    """The most tokens that it takes at once."""
    is_recurrent: bool
    """If so, a wrong draft is taken back by restoring a backup, of which there can be one."""

    def cut(self, sequence: int, end: int) -> None: ...
    def back_up(self, sequence: int) -> None: ...
    def drop_the_backup(self, restoring: int | None = None) -> None: ...

    def decode(self, feeds: Sequence[Feed]) -> list[int] | None:
        """Returns the batch row of each feed's last token. If the live state is full: None, and nothing changes."""


class TileDecoder(Protocol):
    def decode(self, sequence: int, position: int, tile: Tile) -> bool:
        """If the live state is full: False, and nothing changes."""


class Writer(Protocol):
    """Chooses a job's tokens."""

    def admitted(self, read: int, prefilled: int) -> None:
        """Told once how many of the prompt's tokens come from the cache, and how many do not."""

    def write(self, row: int, room: int) -> list[int]:
        """The next tokens, chosen from the logits in `row`, and at most `room` of them. None at all ends the job."""


@dataclass(eq=False)
class Job:
    prompt: Prompt
    writer: Writer
    tokens: Tokens = field(init=False)
    """The prompt, and what has been written."""
    slot: Slot | None = None
    read: int | None = None
    """Tokens read from the cache. None until the job is first admitted."""
    checkpoints: dict[int, Use] = field(default_factory=dict)
    """Positions at which to end a batch and take a checkpoint."""
    writing: bool = False
    """Its prefill is over."""
    drafts: Drafts = field(default_factory=Drafts)
    draft: Tokens = field(default_factory=NO_TOKENS.copy)
    """What may follow `tokens`."""

    def __post_init__(self) -> None:
        self.tokens = self.prompt.tokens

    @property
    def position(self) -> int:
        """How many of its tokens the model has decoded."""
        return len(self.slot.tokens) if self.slot else 0

    @property
    def remaining(self) -> int:
        return len(self.tokens) - self.position

    def next_feed(self, room: int, room_for_a_draft: int) -> Feed:
        assert self.slot
        start = self.position
        if self.remaining == 1 and len(self.draft) and min(room - 1, room_for_a_draft) > 0:
            tokens = np.concatenate([self.tokens[start:], self.draft[: min(room - 1, room_for_a_draft)]])
            return Feed(self.slot.sequence, start, tokens, logit_rows=len(tokens))
        end = min(len(self.tokens), start + room)
        for checkpoint in self.checkpoints:
            if start < checkpoint < end:
                end = checkpoint
        text = before_any_image(self.tokens[start:end])
        return Feed(self.slot.sequence, start, text, logit_rows=int(len(text) == self.remaining))


class Scheduler:
    def __init__(
        self,
        model: Model,
        cache: PrefixCache,
        parallel: int,
        speculation: Speculation | None = None,
        projector: TileDecoder | None = None,
    ) -> None:
        self.waiting: list[Job] = []
        self.running: list[Job] = []
        self.prefill_speed = Speed()
        self.decode_speed = Speed()
        self._model = model
        self._cache = cache
        self._parallel = parallel
        self._speculation = speculation
        self._projector = projector
        self._full = False
        """Running jobs fill the live state, so no other is admitted until one ends."""

    def step(self) -> None:
        """Admits what it can, and decodes one batch."""
        for job in list(self.waiting):
            if len(self.running) < self._parallel and not self._full:
                self._admit(job)

        if self._projector and not self._decode_a_tile(self._projector):
            self._make_room()
            return

        feeds = self._next_batch()
        started = time.perf_counter()
        # The job with a draft advances first. Another may save state, which needs the sequence that holds the backup.
        drafting = sorted(feeds, key=lambda job: feeds[job].logit_rows, reverse=True)
        has_a_backup = self._model.is_recurrent and any(feed.logit_rows > 1 for feed in feeds.values())
        if has_a_backup:
            self._model.back_up(feeds[drafting[0]].sequence)
        rows = self._model.decode(list(feeds.values())) if feeds else []
        if rows is None:
            if has_a_backup:
                self._model.drop_the_backup()
            self._make_room()
            return

        prefilled = sum(len(feed.tokens) for job, feed in feeds.items() if not job.writing)
        last_rows = dict(zip(feeds, rows, strict=True))
        written = sum(self._advance(job, feeds[job], last_rows[job]) for job in drafting)

        seconds = time.perf_counter() - started
        if prefilled:
            self.prefill_speed.add(prefilled, seconds)
        elif feeds:
            self.decode_speed.add(written, seconds)
            if self._speculation:
                self._speculation.costs.learn(sum(len(feed.tokens) for feed in feeds.values()), seconds)

    def end(self, job: Job) -> None:
        """The job's state stays in the cache, for the next turn or a retry."""
        if job.slot:
            self._cache.release(job.slot)
            job.slot = None
        if job in self.waiting:
            self.waiting.remove(job)
        if job in self.running:
            self.running.remove(job)
        self._full = False

        # The slot that has just become idle would slow down a long prefill.
        for other in self.running:
            if other.slot and other.remaining > self._model.batch:
                self._cache.evict_unrelated(other.tokens, keep=other.slot)

    def _decode_a_tile(self, projector: TileDecoder) -> bool:
        """If a job has come to one. False if there is no room for it."""
        for job in self.running:
            tile = job.prompt.tiles.get(int(job.tokens[job.position]))
            if job.slot and tile:
                if not projector.decode(job.slot.sequence, job.position, tile):
                    return False
                job.slot.tokens = job.tokens[: job.position + tile.positions]
                if job.position in job.checkpoints:
                    self._cache.checkpoint(job.slot, job.checkpoints[job.position])
                break
        return True

    def _admit(self, job: Job) -> None:
        is_new = job.read is None
        if is_new:
            respelled = self._cache.respell(job.tokens)
            if job.prompt.room_for(respelled) < self._model.window:
                job.tokens = respelled

        wanted = job.tokens[:-1]  # the last token is always decoded, for its logits
        reach = self._cache.reach(wanted)
        if self._wait_for_shared_prefill(wanted, reach.reusable):
            return
        job.slot = self._cache.acquire(wanted)
        if job.slot is None:
            self._full = True
            return

        self.waiting.remove(job)
        self.running.append(job)
        if is_new:
            job.read = job.position
            read = job.prompt.room_for(job.slot.tokens)
            job.writer.admitted(read=read, prefilled=job.prompt.room_for(job.tokens) - read)
            for position, use in _plan_checkpoints(job, reach.seen).items():
                if self._cache.needs_checkpoints or use.is_shared:
                    job.checkpoints[position] = use

    def _wait_for_shared_prefill(self, wanted: Tokens, reusable: int) -> bool:
        """True if a running job is about to prefill a part of `wanted`. That job will take a checkpoint there."""
        for other in self.running:
            shared = common_length(other.tokens, wanted)
            is_still_to_come = other.position < shared
            if is_still_to_come and shared - reusable >= _SMALLEST_SAVING:
                if other.checkpoints.get(shared, Use.SPARE) is Use.SPARE:
                    other.checkpoints[shared] = Use.ORDINARY
                return True
        return False

    def _batch_size(self) -> int:
        if not any(job.writing for job in self.running):
            return self._model.batch
        speed = self.prefill_speed.tokens_per_second or 0
        size = max(int(speed * _LONGEST_PAUSE_SECONDS), _SMALLEST_BATCH)
        return min(size, self._model.batch)

    def _next_batch(self) -> dict[Job, Feed]:
        """The jobs with least left to decode come first, which includes all that are writing."""
        room = self._batch_size()
        room_for_drafts = LONGEST_DRAFT
        feeds: dict[Job, Feed] = {}
        for job in sorted(self.running, key=lambda job: (job.remaining, -len(job.draft))):
            left_for_others = len(self.running) - len(feeds) - 1
            feed = job.next_feed(room, min(room_for_drafts, room - 1 - left_for_others))
            if len(feed.tokens) > 0:
                feeds[job] = feed
                room -= len(feed.tokens)
            if feed.logit_rows > 1:
                room_for_drafts = 0 if self._model.is_recurrent else room_for_drafts - (feed.logit_rows - 1)
        by_sequence = sorted(feeds, key=lambda job: feeds[job].sequence)
        return {job: feeds[job] for job in by_sequence}

    def _advance(self, job: Job, feed: Feed, last_row: int) -> int:
        """Returns how many tokens the job has written."""
        assert job.slot
        drafted = max(feed.logit_rows - 1, 0)
        job.slot.tokens = job.tokens[: feed.start + len(feed.tokens) - drafted]
        if job.position in job.checkpoints and not drafted:
            self._cache.checkpoint(job.slot, job.checkpoints[job.position])
        if not feed.logit_rows:
            return 0

        job.writing = True
        first_row = last_row - drafted
        draft = job.draft[:drafted].tolist()
        right = 0
        written: list[int] = []
        while True:
            chosen = job.writer.write(first_row + right, room=self._model.window - len(job.tokens) - right)
            written += chosen
            if right == drafted or chosen != [draft[right]]:
                break
            right += 1
        job.tokens = np.concatenate([job.tokens, as_tokens(written)])
        if drafted:
            self._take_back_the_wrong_tokens(job.slot, job.tokens, feed, right)
        if not chosen:
            self.end(job)
        elif self._speculation:
            checked = right + 1 if len(chosen) == 1 else 0
            streams = sum(other.writing for other in self.running)
            job.draft = self._speculation.draft(job.drafts, job.tokens, checked, streams)
            job.draft = job.draft[: self._model.window - len(job.tokens)]
        return len(written)

    def _take_back_the_wrong_tokens(self, slot: Slot, tokens: Tokens, feed: Feed, right: int) -> None:
        end = feed.start + 1 + right
        has_missed = right < feed.logit_rows - 1
        if self._model.is_recurrent:
            self._model.drop_the_backup(restoring=slot.sequence if has_missed else None)
            end = feed.start if has_missed else end
        elif has_missed:
            self._model.cut(slot.sequence, end)
        slot.tokens = tokens[:end]

    def _make_room(self) -> None:
        """Evicts an idle slot. If there is none, the newest job waits, and goes on later from its saved state."""
        if self._cache.make_room():
            return
        if len(self.running) == 1:
            raise MemoryError("The live state has no room for a single request.")
        newest = self.running.pop()
        assert newest.slot
        self._cache.evict(newest.slot)
        newest.slot = None
        self.waiting.insert(0, newest)
        self._full = True


def _plan_checkpoints(job: Job, seen: int) -> dict[int, Use]:
    """The positions at which a later prompt is likely to differ from this one."""
    size = len(job.tokens)
    read = job.position

    planned = dict.fromkeys(range(_CHECKPOINT_INTERVAL, size, _CHECKPOINT_INTERVAL), Use.SPARE)
    planned[seen] = Use.ORDINARY  # where this prompt began to differ from earlier ones
    # Finding these takes several renderings, which is wasted on a conversation whose start is cached.
    if read < job.remaining * _LARGEST_READ_PER_NEW_TOKEN:
        end_of_system, *others = job.prompt.branch_points()
        if seen < max(end_of_system, *others, 0):  # other sessions' system prompts will differ there too
            planned[seen] = Use.SHARED
        planned |= dict.fromkeys(others, Use.SHARED)
        planned[end_of_system] = Use.SYSTEM
    checkpoints = {position: use for position, use in planned.items() if position - read >= _SMALLEST_SAVING}

    before_the_reply = size - max(job.prompt.reply_opening, 1)
    if not checkpoints.get(before_the_reply, Use.SPARE).is_shared:
        checkpoints[before_the_reply] = Use.REPLY
    return checkpoints
