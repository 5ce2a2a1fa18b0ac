"""Runs every request in shared batches: a token for each stream, and the room that is left for prefill."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from cachepin.engine.prefix_cache import PrefixCache, Slot
from cachepin.engine.prompt import Prompt
from cachepin.engine.tokens import Tokens, as_tokens, common_length

BATCH = 512
_SMALLEST_CHUNK = 32
_LONGEST_PAUSE_SECONDS = 0.25
_WORTH_A_CHECKPOINT = 32
_CHECKPOINT_INTERVAL = 4096


class Feed(NamedTuple):
    sequence: int
    start: int
    tokens: Tokens
    wants_logits: bool


class Model(Protocol):
    window: int

    def decode(self, feeds: Sequence[Feed]) -> list[int] | None:
        """Where each feed's last logits lie. None, with nothing changed, where the live state is full."""


class Writer(Protocol):
    """The part of a request that chooses its tokens."""

    def admitted(self, read: int, prefilled: int) -> None: ...

    def write(self, logits: int, room: int) -> list[int]:
        """The next tokens, or none at the end."""


@dataclass(eq=False)
class Job:
    prompt: Prompt
    writer: Writer
    tokens: Tokens = field(init=False)
    """The prompt, and what has been written."""
    slot: Slot | None = None
    read: int | None = None
    """None until it is first admitted."""
    stops: set[int] = field(default_factory=set)
    """Positions at which to take a checkpoint."""
    writing: bool = False

    def __post_init__(self) -> None:
        self.tokens = self.prompt.tokens

    @property
    def position(self) -> int:
        return len(self.slot.tokens) if self.slot else 0


@dataclass
class Speed:
    """Tokens a second, over roughly the last few seconds of such work."""

    tokens: float = 0
    seconds: float = 0

    def add(self, tokens: int, seconds: float) -> None:
        kept = 0.5 ** (seconds / 2)
        self.tokens, self.seconds = self.tokens * kept + tokens, self.seconds * kept + seconds

    @property
    def value(self) -> float | None:
        return self.tokens / self.seconds if self.seconds else None


class Scheduler:
    def __init__(self, model: Model, cache: PrefixCache, parallel: int) -> None:
        self.waiting: list[Job] = []
        self.running: list[Job] = []
        self.prefill_speed, self.decode_speed = Speed(), Speed()
        self._model, self._cache, self._parallel = model, cache, parallel
        self._crowded = False
        """The live state is full of running requests, so none is admitted until one ends."""

    def end(self, job: Job) -> None:
        """Its state stays, for the next turn or a retry."""
        if job.slot:
            self._cache.release(job.slot)
        for jobs in (self.waiting, self.running):
            jobs[:] = [other for other in jobs if other is not job]
        job.slot, self._crowded = None, False
        for other in self.running:
            if other.slot and len(other.tokens) - other.position > BATCH:
                self._cache.clear_the_way(other.tokens, other.slot)

    def step(self) -> None:
        for job in self.waiting[:]:
            if len(self.running) < self._parallel and not self._crowded:
                self._admit(job)
        feeds, started = self._next_batch(), time.perf_counter()
        places = self._model.decode(list(feeds.values())) if feeds else []
        if places is None:
            self._make_room()
            return
        prefilled = sum(len(feed.tokens) for job, feed in feeds.items() if not job.writing)
        for (job, feed), place in zip(feeds.items(), places, strict=True):
            self._advance(job, feed, place)
        (self.prefill_speed if prefilled else self.decode_speed).add(
            prefilled or len(feeds), time.perf_counter() - started
        )

    def _admit(self, job: Job) -> None:
        if job.read is None and len(respelled := self._cache.respell(job.tokens)) < self._model.window:
            job.tokens = respelled
        wanted = job.tokens[:-1]  # the last token is always decoded, for its logits
        seen, resumable = self._cache.reach(wanted)
        if self._follows_another(wanted, resumable):
            return
        job.slot = self._cache.acquire(wanted)
        if job.slot is None:
            self._crowded = True
            return
        self.waiting.remove(job)
        self.running.append(job)
        if job.read is None:
            job.read, size = job.position, len(job.tokens)
            job.writer.admitted(job.read, size - job.read)
            if self._cache.needs_checkpoints:
                job.stops = _likely_partings(job, seen)

    def _follows_another(self, wanted: Tokens, resumable: int) -> bool:
        """What a running request is about to prefill anyway is worth waiting for."""
        for leader in self.running:
            shared = common_length(leader.tokens, wanted)
            if leader.position < shared >= resumable + _WORTH_A_CHECKPOINT:
                leader.stops.add(shared)
                return True
        return False

    def _next_batch(self) -> dict[Job, Feed]:
        room = BATCH
        if any(job.writing for job in self.running):  # so that a long prefill does not freeze the streams
            room = min(room, max(_SMALLEST_CHUNK, int((self.prefill_speed.value or 0) * _LONGEST_PAUSE_SECONDS)))
        feeds = {}
        for job in sorted(self.running, key=lambda job: len(job.tokens) - job.position):
            start = job.position
            end = min(len(job.tokens), start + room, *(stop for stop in job.stops if stop > start))
            if job.slot and end > start:
                feeds[job], room = (
                    Feed(job.slot.id, start, job.tokens[start:end], end == len(job.tokens)),
                    room - (end - start),
                )
        return dict(sorted(feeds.items(), key=lambda item: item[1].sequence))

    def _advance(self, job: Job, feed: Feed, place: int) -> None:
        assert job.slot
        job.slot.tokens = job.tokens[: feed.start + len(feed.tokens)]
        if job.position in job.stops:
            self._cache.checkpoint(job.slot)
        if feed.wants_logits:
            job.writing = True
            if written := job.writer.write(place, self._model.window - len(job.tokens)):
                job.tokens = np.concatenate([job.tokens, as_tokens(written)])
            else:
                self.end(job)

    def _make_room(self) -> None:
        if self._cache.make_room():
            return
        if len(self.running) == 1:
            raise MemoryError("The live state has no room for a single request.")
        youngest = self.running.pop()  # it goes on later from its saved state
        assert youngest.slot
        self._cache.evict(youngest.slot)
        youngest.slot, self._crowded = None, True
        self.waiting.insert(0, youngest)


def _likely_partings(job: Job, seen: int) -> set[int]:
    """Where a later prompt may part from this one: where this one parted, at intervals, and before the reply."""
    size, read = len(job.tokens), job.position
    likely = [seen, *range(_CHECKPOINT_INTERVAL, size, _CHECKPOINT_INTERVAL)]
    likely += job.prompt.shared_ends() if (size - read) * 6 > read else []
    return {stop for stop in likely if stop >= read + _WORTH_A_CHECKPOINT} | {size - max(job.prompt.reply_opening, 1)}
