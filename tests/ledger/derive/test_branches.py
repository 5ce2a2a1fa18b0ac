from contextlib import closing

from cachepin.ledger.derive.stale_conversations import derive
from cachepin.ledger.write.store import Observations
from cachepin.ledger.write.writer import LedgerWriter
from cachepin.messages.exchange import Exchange
from cachepin.messages.usage import Usage
from cachepin.usage.groups import Grouping
from tests.support.transcripts import START, reply, report, write


def test_a_branch_belongs_to_each_request_and_a_refresh_has_that_before_it(home):
    write(reply(0, gitBranch="main"), reply(900, 0, 6000, gitBranch="cart"), reply(1000, 6000, 9, gitBranch=""))
    report(home)
    seen = Observations()
    usage = Usage(3, 5000, 0, 0, 1, 5003)
    seen.add_from_the_companion(
        Exchange(on_wire=False, session="s1", started=START + 200, model="claude-sonnet-4-6", usage=usage, refresh=True)
    )
    with closing(LedgerWriter(home)) as writer, writer.transaction() as db:
        seen.store(db)
        derive(db)
    found = {one.keys[0]: (one.totals.requests, one.totals.rebuilds) for one in report(home).groups(Grouping.BRANCH)}
    assert found == {"main": (2, 0), "cart": (1, 1), None: (1, 0)}
