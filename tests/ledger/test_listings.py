"""What the first prompts listed, and what was used, as the ledger keeps it."""

import sqlite3
from contextlib import closing

import msgspec

from cachepin.ledger import schema
from cachepin.ledger.listings import read_items, store_listings
from cachepin.ledger.read.first_prompt import first_listings, last_uses
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.write.backlog import Seen
from cachepin.ledger.write.salvage import salvage
from cachepin.ledger.write.writer import LedgerWriter
from cachepin.messages.listing import Item, ItemKind, Listing

BASH = Item(ItemKind.TOOL, "Bash", 900)
CHARTS = Item(ItemKind.SKILL, "charts", 300, tokens_saved=295)


def store(home, *listings, by_companion=True):
    with closing(LedgerWriter(home)) as writer, writer.transaction() as db:
        store_listings(db, listings, by_companion=by_companion)


def test_a_later_listing_adds_and_replaces(home):
    larger = Item(ItemKind.TOOL, "Bash", 950)
    store(home, Listing("a", 10, [BASH]), Listing("b", 5, [BASH]), Listing("a", 20, [larger, CHARTS]))
    with read_ledger(home) as ledger:
        assert read_items(ledger.db, "a") == [CHARTS, larger]
        assert read_items(ledger.db, "b") == [BASH]
        assert first_listings(ledger) == {(ItemKind.TOOL, "Bash"): 5, (ItemKind.SKILL, "charts"): 20}


def test_sessions_share_one_copy_and_none_is_left_over(home):
    store(home, *(Listing(f"s{n}", n, [item]) for n in range(50) for item in (BASH, CHARTS)))
    with read_ledger(home) as ledger:
        assert ledger.db.execute("SELECT count(*) FROM listed_items").fetchone() == (2,)


def test_a_transcript_does_not_replace_what_the_companion_measured(home):
    shortened = Listing("a", 1, [Item(ItemKind.SKILL, "charts", 5), BASH])
    store(home, shortened, by_companion=False)
    store(home, Listing("a", 1, [CHARTS]))
    store(home, shortened, by_companion=False)
    with read_ledger(home) as ledger:
        assert read_items(ledger.db, "a") == [CHARTS, BASH]


def test_a_listing_outlasts_the_backlog_and_a_salvage(home):
    seen = msgspec.json.decode(msgspec.json.encode(Seen(listings=[Listing("a", 1, [CHARTS])])), type=Seen)
    with closing(LedgerWriter(home)) as writer, writer.transaction() as db:
        seen.as_observations().store(db)
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as new:
        salvage(home.ledger, new)
        assert read_items(new, "a") == [CHARTS]


def test_an_older_ledgers_calls_give_the_uses_of_this_installation(home):
    home.ledger.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(home.ledger)) as db, db:
        db.executescript(f"{''.join(schema.STEPS[:3])} PRAGMA user_version = 3;")
        db.executemany(
            """INSERT INTO calls (session, agent, started, day, model, creation_1h, fast, us_only, tools, source)
            VALUES ('a', 'main', ?, '2026-01-01', 'm', 0, 0, 0, ?, ?)""",
            [(1, "Bash, mcp__my_db__query", None), (2, "Bash", None), (3, "Workflow", "elsewhere")],
        )
    with read_ledger(home) as ledger:
        assert last_uses(ledger) == {
            (ItemKind.TOOL, "Bash"): 2,
            (ItemKind.TOOL, "mcp__my_db__query"): 1,
            (ItemKind.MCP_SERVER, "my_db"): 1,
        }
