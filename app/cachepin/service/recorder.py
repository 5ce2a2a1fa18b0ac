"""Writes finished calls to the ledger, on a thread of its own."""

import queue
import sqlite3
import threading
from collections import deque
from contextlib import suppress

from cachepin.config.paths import Home
from cachepin.errors import CachepinError
from cachepin.ledger.derive import derive
from cachepin.ledger.reader import LedgerReader
from cachepin.ledger.store import store_wire_calls
from cachepin.ledger.writer import LedgerSetAsideError, LedgerWriter
from cachepin.messages.exchange import Exchange
from cachepin.proxy.capture import Capture
from cachepin.proxy.observer import Observer
from cachepin.service.board import Board
from cachepin.service.bodies import RecentBodies, record_body
from cachepin.service.options import LiveOptions

MOST_UNWRITTEN = 10_000
RETRY_SECONDS = 1.0
_LARGEST_BATCH = 100


class Recorder:
    def __init__(self, home: Home, writer: LedgerWriter, board: Board, options: LiveOptions) -> None:
        self.bodies = RecentBodies()
        self._home = home
        self._options = options
        self._writer = writer
        self._board = board
        self._observer = Observer(board.notice)
        self._inbox: queue.SimpleQueue[Capture | threading.Event] = queue.SimpleQueue()
        self._unwritten: deque[Exchange] = deque(maxlen=MOST_UNWRITTEN)
        self._failing = False
        threading.Thread(target=self._run, name="recorder", daemon=True).start()

    def record(self, capture: Capture) -> None:
        self._inbox.put(capture)

    def flush(self) -> None:
        """Returns once every call that has ended is written, or could not be."""
        done = threading.Event()
        self._inbox.put(done)
        done.wait(30)

    def _run(self) -> None:
        self._write()  # creates or migrates the ledger, and shows at once what is wrong with it
        while True:
            waiting = self._take_batch()
            self._write()
            for event in waiting:
                event.set()

    def _take_batch(self) -> list[threading.Event]:
        waiting = []
        with suppress(queue.Empty):
            for position in range(_LARGEST_BATCH):
                item = self._inbox.get(block=position == 0, timeout=RETRY_SECONDS if self._failing else None)
                if isinstance(item, threading.Event):
                    waiting.append(item)
                else:
                    self._observe(item)
        return waiting

    def _observe(self, capture: Capture) -> None:
        if len(self._unwritten) == MOST_UNWRITTEN:
            self._board.fault("dropped", "The ledger has been unwritable for so long that calls go uncounted.")
        try:
            self._unwritten.append(exchange := self._observer.observe(capture))
            self.bodies.keep(capture.started, capture.body)
            if self._options.current.record_bodies:
                record_body(self._home, exchange.session, capture.started, capture.body)
        except OSError as error:
            self._board.fault("recording", f"A request body could not be recorded: {error.strerror}.")
        except Exception as error:
            self._board.fault("observer", f"A call went through but was not counted ({type(error).__name__}).")

    def _write(self) -> None:
        self._failing = True
        try:
            with self._writer.transaction() as db:
                self._store(db, list(self._unwritten))
        except LedgerSetAsideError as error:
            self._board.fault("damage", str(error))
        except CachepinError as error:
            self._board.fault("ledger", f"{error} Requests still go through.")
        except Exception as error:
            self._unwritten.clear()  # they would fail again, and hold up every later call
            self._board.fault("observer", f"Calls went through but were not counted ({type(error).__name__}).")
        else:
            self._failing = False
            self._unwritten.clear()
            self._board.fault("ledger", None)
            self._board.changed()

    def _store(self, db: sqlite3.Connection, calls: list[Exchange]) -> None:
        store_wire_calls(db, calls)
        derive(db, sessions=list({call.session for call in calls}))
        ledger = LedgerReader(db, lambda tariff: None)
        for miss in ledger.misses(min(call.started for call in calls), losses_only=True) if calls else ():
            if compared := ledger.compared(miss.id):
                location, earlier, later = compared
                with suppress(ValueError, RecursionError):
                    self.bodies.note_change(miss.id, location, earlier.started, later.started)
