"""Writes finished calls to the ledger, on a thread of its own."""

import queue
import sqlite3
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from cachepin.config.paths import Home
from cachepin.config.price_list import NoPrices
from cachepin.errors import BAD_JSON, CachepinError
from cachepin.ledger.derive import derive
from cachepin.ledger.reader import LedgerReader
from cachepin.ledger.store import Observations
from cachepin.ledger.writer import LedgerWriter, NewLedgerError
from cachepin.proxy.capture import Capture
from cachepin.proxy.observer import Observer
from cachepin.service.bodies import RecentBodies, record_body
from cachepin.service.options import LiveOptions
from cachepin.service.status_feed import StatusFeed

MOST_UNWRITTEN = 10_000
RETRY_SECONDS = 1.0
_LARGEST_BATCH = 100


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
        self._inbox: queue.SimpleQueue[Capture | Observations | threading.Event] = queue.SimpleQueue()
        self._unwritten: deque[Observations] = deque(maxlen=MOST_UNWRITTEN)
        self._stale: dict[str, float] = {}
        """Sessions whose sums and causes are behind, and since when."""
        self._failing = False
        threading.Thread(target=self._run, name="recorder", daemon=True).start()

    def record(self, seen: Capture | Observations) -> None:
        self._inbox.put(seen)

    def flush(self) -> None:
        """Returns once every call that has ended is written, or could not be."""
        done = threading.Event()
        self._inbox.put(done)
        done.wait(30)

    def _run(self) -> None:
        self._attempt(
            self._recall_replies
        )  # also creates or migrates the ledger, and shows at once what is wrong with it
        waiting: list[threading.Event] = []
        while True:
            waiting += self._take_batch()
            # Storing comes first: it frees the bodies, and what is stored survives a kill.
            if self._attempt(self._store):
                self._unwritten.clear()
            while self._stale and not self._failing and (self._inbox.empty() or waiting):
                self._attempt(self._derive)
                self._feed.changed()
            while waiting:
                waiting.pop().set()

    def _take_batch(self) -> list[threading.Event]:
        waiting = []
        with suppress(queue.Empty):
            for position in range(_LARGEST_BATCH):
                item = self._inbox.get(block=position == 0, timeout=RETRY_SECONDS if self._failing else None)
                if isinstance(item, threading.Event):
                    waiting.append(item)
                elif isinstance(item, Observations):
                    self._queue(item)
                else:
                    self._observe(item)
        return waiting

    def _queue(self, observations: Observations) -> None:
        if len(self._unwritten) == MOST_UNWRITTEN:
            self._feed.fault("dropped", "The ledger has been unwritable for so long that calls go uncounted.")
        self._unwritten.append(observations)

    def _observe(self, capture: Capture) -> None:
        try:
            exchange = self._observer.observe(capture)
            observations = Observations()
            observations.add_from_the_wire(exchange)
            self._queue(observations)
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

    def _store(self, db: sqlite3.Connection) -> None:
        for observations in self._unwritten:
            observations.store(db)
            for session, since in observations.earliest_by_session.items():
                self._stale[session] = min(since, self._stale.get(session, since))

    def _derive(self, db: sqlite3.Connection) -> None:
        session = next(iter(self._stale))
        since = self._stale.pop(session)
        derive(db, session=session)
        ledger = LedgerReader(db, NoPrices())
        for rebuild in ledger.rebuilds(since, session=session, losses_only=True):
            comparison = ledger.compared(rebuild.id)
            if comparison is not None:
                with suppress(*BAD_JSON):
                    self.bodies.note_change(rebuild.id, comparison)
