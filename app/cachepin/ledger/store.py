"""Stores exchanges, inside a transaction of the writer."""

import sqlite3
import time
from collections.abc import Sequence

import msgspec

from cachepin.messages.caller import MAIN
from cachepin.messages.exchange import Exchange
from cachepin.messages.usage import Usage

_OWN = (
    "on_wire",
    "session",
    "agent",
    "started",
    "status",
    "model",
    "requested_model",
    "request_class",
    "duration",
    "first_token",
    "client",
    "kind",
    "server",
    "local",
    "beta_change",
)
_COLUMNS = ("message_id", "day", *_OWN, *Usage.__struct_fields__)
_INSERT = f"INSERT INTO calls ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})"


def day_of(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(moment))


def store_wire_calls(db: sqlite3.Connection, exchanges: Sequence[Exchange]) -> None:
    for exchange in exchanges:
        row = (day_of(exchange.started), *(getattr(exchange, name) for name in _OWN))
        row += msgspec.structs.astuple(exchange.usage)
        if not db.execute(f"{_INSERT} ON CONFLICT DO NOTHING", (exchange.message_id, *row)).rowcount:
            db.execute(_INSERT, (None, *row))
        if exchange.agent != MAIN:
            db.execute(
                "INSERT OR IGNORE INTO agents VALUES (?, ?, ?, ?)",
                (exchange.session, exchange.agent, exchange.agent_name, exchange.parent or MAIN),
            )
