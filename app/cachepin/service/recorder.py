"""Writes finished calls to the ledger, on a thread of its own."""

import queue
import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from cachepin.config.paths import Home
from cachepin.config.stores.price_list import NoPrices
from cachepin.errors import BAD_JSON, CachepinError
from cachepin.ledger.derive.stale_conversations import derive_sessions
from cachepin.ledger.read.reader import LedgerReader
from cachepin.ledger.write.backlog import Seen, save_backlog, store_backlog
from cachepin.ledger.write.writer import LedgerWriter, NewLedgerError
from cachepin.proxy.capture import Capture
from cachepin.proxy.observer import Observer
from cachepin.service.bodies import RecentBodies, record_body
from cachepin.service.options import LiveOptions
from cachepin.service.status_feed import StatusFeed

MOST_UNWRITTEN = 10_000
RETRY_SECONDS = 1.0
_LARGEST_BATCH = 100
_CLOSING_SECONDS = 3


class Recorder:
    def __init__(
        self,
        home: Home,
        writer: LedgerWriter,
        feed: StatusFeed,
        options: LiveOptions,
        replies: dict[str, dict[str, str]],
    ) -> None:
        """It keeps `replies` current: for each server's address, the model that last answered to each name."""
        self._replies = replies
        self.bodies = RecentBodies()
        self._home = home
        self._options = options
        self._writer = writer
        self._feed = feed
        self._observer = Observer(feed.notice)
        self._inbox: queue.SimpleQueue[Capture | Seen | threading.Event] = queue.SimpleQueue()
        self._unwritten: deque[Seen] = deque(maxlen=MOST_UNWRITTEN)
        self._stale: dict[str, float] = {}
        """Sessions whose sums and causes are behind, and since when."""
        self._failing = False
        self._has_backlog = True
        self._is_closed = False
        threading.Thread(target=self._run, name="recorder", daemon=True).start()

    def record(self, seen: Capture | Seen) -> None:
        self._inbox.put(seen)

    def flush(self, seconds: float = 30) -> None:
        """Returns once every call that has ended is written, or could not be."""
        done = threading.Event()
        self._inbox.put(done)
        done.wait(seconds)

    def close(self) -> None:
        """What the ledger does not take at once is left for its next writer."""
        if self._is_closed:
            return
        self._is_closed = True
        self.flush(_CLOSING_SECONDS)
        while not self._inbox.empty():  # our thread may be waiting for the ledger
            self._take_batch(wait=False)
        unwritten = self._unwritten.copy()
        if unwritten:
            try:
                save_backlog(self._home, unwritten)
            except CachepinError as error:
                self._feed.fault("dropped", str(error))

    def _run(self) -> None:
        self._attempt(self._recall_replies)  # also makes or migrates the ledger, and shows what is wrong with it
        self._store_backlog()
        waiting: list[threading.Event] = []
        while True:
            waiting += self._take_batch(wait=True)
            # Storing comes first: it frees the bodies, and what is stored survives a kill.
            self._store_unwritten()
            if self._has_backlog and not self._failing:
                self._store_backlog()
            while self._stale and not self._failing and (self._inbox.empty() or waiting):
                self._attempt(self._derive)
                self._feed.changed()
            while waiting:
                waiting.pop().set()

    def _take_batch(self, *, wait: bool) -> list[threading.Event]:
        waiting = []
        with suppress(queue.Empty):
            for position in range(_LARGEST_BATCH):
                item = self._inbox.get(block=wait and position == 0, timeout=RETRY_SECONDS if self._failing else None)
                if isinstance(item, threading.Event):
                    waiting.append(item)
                elif isinstance(item, Seen):
                    self._queue(item)
                else:
                    self._observe(item)
        return waiting

    def _queue(self, seen: Seen) -> None:
        if len(self._unwritten) == MOST_UNWRITTEN:
            self._feed.fault("dropped", "The ledger has been unwritable for so long that calls go uncounted.")
        self._unwritten.append(seen)

    def _observe(self, capture: Capture) -> None:
        try:
            exchange = self._observer.observe(capture)
            self._queue(Seen(wire_calls=[exchange]))
            if exchange.status < 300 and exchange.requested_model:
                self._replies[capture.server.address][exchange.requested_model] = exchange.model
            self.bodies.keep(capture.started, capture.body)
            if self._options.current.record_bodies:
                record_body(self._home, exchange.session, capture.started, capture.body)
        except OSError as error:
            self._feed.fault("recording", f"A request body could not be recorded: {error.strerror}.")
        except Exception as error:
            self._feed.fault("observer", f"A call went through but was not counted ({type(error).__name__}).")

    def _attempt(self, write: Callable[[sqlite3.Connection], None]) -> bool:
        self._failing = True
        try:
            with self._writer.transaction() as db:
                write(db)
        except NewLedgerError as error:
            self._feed.fault("new ledger", str(error))
        except CachepinError as error:
            self._feed.fault("ledger", f"{error} Requests still go through.")
        except Exception as error:
            self._unwritten.clear()  # they would fail again, and hold up every later call
            self._feed.fault("observer", f"Calls went through but were not counted ({type(error).__name__}).")
        else:
            self._failing = False
            self._feed.fault("ledger", None)
        return not self._failing

    def _recall_replies(self, db: sqlite3.Connection) -> None:
        for server, replies in LedgerReader(db, NoPrices()).replies_by_server().items():
            self._replies[server].update(replies)

    def _store_backlog(self) -> None:
        try:
            self._feed.fault("backlog", store_backlog(self._home, self._writer))
            self._has_backlog = False
        except (CachepinError, OSError) as error:
            self._feed.fault("backlog", f"Calls of an earlier service are not counted yet. {error}")

    def _store_unwritten(self) -> None:
        batch = self._unwritten.copy()  # `close` may add to it meanwhile
        if (batch or self._failing) and self._attempt(partial(self._store, batch)):
            for _ in batch:
                self._unwritten.popleft()

    def _store(self, batch: Iterable[Seen], db: sqlite3.Connection) -> None:
        for seen in batch:
            observations = seen.as_observations()
            observations.store(db)
            for session, since in observations.earliest_by_session.items():
                self._stale[session] = min(since, self._stale.get(session, since))

    def _derive(self, db: sqlite3.Connection) -> None:
        session = next(iter(self._stale))
        since = self._stale.pop(session)
        derive_sessions(db, [session])
        ledger = LedgerReader(db, NoPrices())
        for rebuild in ledger.rebuilds(since, session=session, losses_only=True):
            comparison = ledger.compared(rebuild.id)
            if comparison is not None:
                with suppress(*BAD_JSON):
                    self.bodies.note_change(rebuild.id, comparison)
