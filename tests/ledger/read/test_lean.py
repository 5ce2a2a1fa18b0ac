"""What loading on demand would take off a history, and its receipt."""

import pytest

from cachepin.ledger.derive.stale_conversations import derive_all
from cachepin.ledger.read.lean import lean_receipt, tokens_to_defer
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.write.backlog import Seen
from cachepin.messages.exchange import Exchange
from cachepin.messages.listing import Item, ItemKind, Listing
from cachepin.messages.usage import Usage
from tests.support.transcripts import START

WORKFLOW = Item(ItemKind.TOOL, "Workflow", 2003, tokens_saved=2000)
LOOP = Item(ItemKind.SKILL, "loop", 1002, tokens_saved=1000)


def call(at, *tools, read=10_000, creation=0, client="2.1.358", session="s1"):
    usage = Usage(input=0, read=read, creation=creation, output=0, prompt=read + creation)
    fields = {"model": "claude-sonnet-4-6", "usage": usage, "tools": list(tools), "client": client}
    return Exchange(on_wire=False, session=session, started=START + 10 * at, duration=1, **fields)


@pytest.fixture
def after(wire, home):
    def after(read, calls, items=()):
        listings = [Listing("s1", START, items)] if items else []
        with wire.writer.transaction() as db:
            Seen(companion_calls=calls, listings=listings).as_observations().store(db)
        derive_all(wire.writer.transaction)
        with read_ledger(home) as ledger:
            return read(ledger)

    return after


def off_main(ledger):
    return tokens_to_defer(ledger).main


def test_only_what_the_client_has_and_nobody_uses_is_counted(after):
    assert after(off_main, []) == 0
    assert after(off_main, [call(0, client="2.1.88")]) == 0
    older = after(off_main, [call(1, client="2.1.205")])
    assert older > after(off_main, [call(2)]) == pytest.approx(7050, abs=50)
    assert after(off_main, [call(3, "Workflow", "Bash")]) == pytest.approx(7050 - 1920, abs=50)


def test_a_listing_outranks_the_clients_version(after):
    own = Item(ItemKind.SKILL, "run", 500, is_users_own=True)
    unknown = Item(ItemKind.TOOL, "Novelty", 9000)
    assert after(off_main, [call(0)], [WORKFLOW, own, unknown]) == 1921


def test_a_receipt_prices_the_tokens_as_each_request_paid(after):
    assert after(lean_receipt, [call(0, read=0, creation=10_000), call(1, "ToolSearch")]) is None
    receipt = after(lean_receipt, [call(2, session="s2")], [WORKFLOW, LOOP])
    assert (receipt.count, receipt.spent_usd) == (2, 0)
    assert receipt.saved_usd == pytest.approx(3000 * (3.75 + 0.3) / 1e6)


def test_loading_a_tool_costs_a_request_and_that_tools_saving(after):
    receipt = after(lean_receipt, [call(0, "ToolSearch"), call(1, "Workflow"), call(2)], [WORKFLOW, LOOP])
    assert receipt.spent_usd == pytest.approx(10_000 * 0.3 / 1e6)
    assert receipt.saved_usd == pytest.approx((2 * 1000 - 10_000) * 0.3 / 1e6)
