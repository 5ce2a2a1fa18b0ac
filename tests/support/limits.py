"""What a subscription's meter said, as the status line would store it."""

from contextlib import closing

from cachepin.ledger.write.store import Observations
from cachepin.ledger.write.writer import LedgerWriter
from cachepin.messages.exchange import SubscriptionUse


def meter(home, used, seen, resets, session="s1", weekly=None):
    observations = Observations()
    observations.add_plan_use(SubscriptionUse(used, weekly, resets, weekly and resets + 86400), seen, session)
    with closing(LedgerWriter(home)) as writer, writer.transaction() as db:
        observations.store(db)
