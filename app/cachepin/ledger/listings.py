"""Stores what sessions listed in their first prompts. Those that list the same items share one copy of them."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable

import msgspec
import xxhash

from cachepin.messages.listing import Item, ItemKind, Listing

_KINDS = frozenset(ItemKind)
_ITEMS = """SELECT kind, name, tokens, path, is_users_own, tokens_saved, by_companion
    FROM listed_items WHERE listing = ?"""
_STORE_ITEM = """INSERT OR IGNORE INTO listed_items
    (listing, kind, name, tokens, path, is_users_own, tokens_saved, by_companion) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"""
_STORE_LISTING = """INSERT INTO listings (session, listing, time) VALUES (?, ?, ?)
    ON CONFLICT DO UPDATE SET listing = excluded.listing, time = min(time, excluded.time)"""
_DROP_IF_UNUSED = """DELETE FROM listed_items
    WHERE listing = :id AND NOT EXISTS (SELECT 1 FROM listings WHERE listing = :id)"""
_STORE_FIRST_LISTING = """INSERT INTO first_listings (kind, name, time) VALUES (?, ?, ?)
    ON CONFLICT DO UPDATE SET time = excluded.time WHERE excluded.time < time"""


class _Entry(msgspec.Struct, frozen=True, gc=False):
    item: Item
    by_companion: bool


def read_items(db: sqlite3.Connection, session: str) -> list[Item]:
    return [entry.item for entry in _entries(db, _listing_of(db, session))]


def store_listings(db: sqlite3.Connection, listings: Iterable[Listing], *, by_companion: bool) -> None:
    first: dict[tuple[ItemKind, str], float] = {}
    by_session = defaultdict(list)
    for listing in listings:
        by_session[listing.session].append(listing)
        for item in listing.items:
            first[item.kind, item.name] = min(listing.time, first.get((item.kind, item.name), listing.time))
    for session, its_listings in by_session.items():
        items = [item for listing in its_listings for item in listing.items]
        _merge(db, Listing(session, min(listing.time for listing in its_listings), items), by_companion)
    db.executemany(_STORE_FIRST_LISTING, [(*key, time) for key, time in first.items()])


def _listing_of(db: sqlite3.Connection, session: str) -> int | None:
    found: int | None = db.execute("SELECT max(listing) FROM listings WHERE session = ?", (session,)).fetchone()[0]
    return found


def _entries(db: sqlite3.Connection, listing: int | None) -> list[_Entry]:
    """A salvaged ledger may hold a kind that is rubbish."""
    return [
        _Entry(Item(ItemKind(kind), name, tokens, path, bool(is_users_own), saved), bool(by_companion))
        for kind, name, tokens, path, is_users_own, saved, by_companion in db.execute(_ITEMS, (listing,))
        if kind in _KINDS
    ]


def _merge(db: sqlite3.Connection, listing: Listing, by_companion: bool) -> None:
    old = _listing_of(db, listing.session)
    entries = {(entry.item.kind, entry.item.name): entry for entry in _entries(db, old)}
    for item in listing.items:
        known = entries.get((item.kind, item.name))
        # A transcript shows an item as we left it. Only the companion knows its whole size.
        if by_companion or known is None or not known.by_companion:
            entries[item.kind, item.name] = _Entry(item, by_companion)
    ordered = [entries[key] for key in sorted(entries)]
    new = xxhash.xxh3_64_intdigest(msgspec.msgpack.encode(ordered)) >> 1  # SQLite's integers have a sign
    (count,) = db.execute("SELECT count(*) FROM listed_items WHERE listing = ?", (new,)).fetchone()
    if count < len(ordered):
        db.executemany(_STORE_ITEM, [(new, *msgspec.structs.astuple(one.item), one.by_companion) for one in ordered])
    db.execute(_STORE_LISTING, (listing.session, new, listing.time))
    db.execute(_DROP_IF_UNUSED, {"id": old})
