"""Runs all jobs in shared batches. Each one that is writing its reply gets a token, and prefill gets the rest."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from cachepin.engine.prefix_cache import PrefixCache, Slot
from cachepin.engine.prompt import Prompt
from cachepin.engine.speed import Speed
from cachepin.engine.tokens import Tokens, as_tokens, common_length

BATCH = 512
"""The most tokens that the model takes at once."""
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
    wants_logits: bool


class Model(Protocol):
    window: int

    def decode(self, feeds: Sequence[Feed]) -> list[int] | None:
        """Returns the batch row of each feed's last token. If the live state is full: None, and nothing changes."""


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
    checkpoints: set[int] = field(default_factory=set)
    """Positions at which to end a batch and take a checkpoint."""
    writing: bool = False
    """Its prefill is over."""

    def __post_init__(self) -> None:
        self.tokens = self.prompt.tokens

    @property
    def position(self) -> int:
        """How many of its tokens the model has decoded."""
        return len(self.slot.tokens) if self.slot else 0

    @property
    def remaining(self) -> int:
        return len(self.tokens) - self.position

    def next_feed(self, room: int) -> Feed:
        assert self.slot
        start = self.position
        end = min(len(self.tokens), start + room)
        for checkpoint in self.checkpoints:
            if start < checkpoint < end:
                end = checkpoint
        return Feed(self.slot.sequence, start, self.tokens[start:end], wants_logits=end == len(self.tokens))


class Scheduler:
    def __init__(self, model: Model, cache: PrefixCache, parallel: int) -> None:
        self.waiting: list[Job] = []
        self.running: list[Job] = []
        self.prefill_speed = Speed()
        self.decode_speed = Speed()
        self._model = model
        self._cache = cache
        self._parallel = parallel
        self._full = False
        """Running jobs fill the live state, so no other is admitted until one ends."""

    def step(self) -> None:
        """Admits what it can, and decodes one batch."""
        for job in list(self.waiting):
            if len(self.running) < self._parallel and not self._full:
                self._admit(job)

        feeds = self._next_batch()
        started = time.perf_counter()
        rows = self._model.decode(list(feeds.values())) if feeds else []
        if rows is None:
            self._make_room()
            return

        prefilled = sum(len(feed.tokens) for job, feed in feeds.items() if not job.writing)
        for job, row in zip(feeds, rows, strict=True):
            self._advance(job, feeds[job], row)

        seconds = time.perf_counter() - started
        if prefilled:
            self.prefill_speed.add(prefilled, seconds)
        else:
            self.decode_speed.add(len(feeds), seconds)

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
            if other.slot and other.remaining > BATCH:
                self._cache.evict_unrelated(other.tokens, keep=other.slot)

    def _admit(self, job: Job) -> None:
        is_new = job.read is None
        if is_new:
            respelled = self._cache.respell(job.tokens)
            if len(respelled) < self._model.window:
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
            job.writer.admitted(read=job.position, prefilled=job.remaining)
            if self._cache.needs_checkpoints:
                job.checkpoints = _plan_checkpoints(job, reach.seen)

    def _wait_for_shared_prefill(self, wanted: Tokens, reusable: int) -> bool:
        """True if a running job is about to prefill a part of `wanted`. That job will take a checkpoint there."""
        for other in self.running:
            shared = common_length(other.tokens, wanted)
            is_still_to_come = other.position < shared
            if is_still_to_come and shared - reusable >= _SMALLEST_SAVING:
                other.checkpoints.add(shared)
                return True
        return False

    def _batch_size(self) -> int:
        if not any(job.writing for job in self.running):
            return BATCH
        speed = self.prefill_speed.tokens_per_second or 0
        size = max(int(speed * _LONGEST_PAUSE_SECONDS), _SMALLEST_BATCH)
        return min(size, BATCH)

    def _next_batch(self) -> dict[Job, Feed]:
        """The jobs with least left to decode come first, which includes all that are writing."""
        room = self._batch_size()
        feeds = {}
        for job in sorted(self.running, key=lambda job: job.remaining):
            feed = job.next_feed(room)
            if len(feed.tokens) > 0:
                feeds[job] = feed
                room -= len(feed.tokens)
        by_sequence = sorted(feeds, key=lambda job: feeds[job].sequence)
        return {job: feeds[job] for job in by_sequence}

    def _advance(self, job: Job, feed: Feed, row: int) -> None:
        assert job.slot
        job.slot.tokens = job.tokens[: feed.start + len(feed.tokens)]
        if job.position in job.checkpoints:
            self._cache.checkpoint(job.slot)
        if not feed.wants_logits:
            return
        job.writing = True
        written = job.writer.write(row, room=self._model.window - len(job.tokens))
        if written:
            job.tokens = np.concatenate([job.tokens, as_tokens(written)])
        else:
            self.end(job)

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


def _plan_checkpoints(job: Job, seen: int) -> set[int]:
    """The positions at which a later prompt is likely to differ from this one."""
    size = len(job.tokens)
    read = job.position

    candidates = [seen]  # where this prompt began to differ from earlier ones
    candidates += range(_CHECKPOINT_INTERVAL, size, _CHECKPOINT_INTERVAL)
    # Finding these takes several renderings, which is wasted on a conversation whose start is cached.
    if read < job.remaining * _LARGEST_READ_PER_NEW_TOKEN:
        candidates += job.prompt.branch_points()
    checkpoints = {position for position in candidates if position - read >= _SMALLEST_SAVING}

    before_the_reply = size - max(job.prompt.reply_opening, 1)
    checkpoints.add(before_the_reply)
    return checkpoints
