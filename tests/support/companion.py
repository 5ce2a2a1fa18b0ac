"""The service's side of the companion, in this process."""

from collections import defaultdict

import msgspec

from cachepin.config.configuration import change_configuration
from cachepin.operations.catch_up import catch_up
from cachepin.service.companion.handler import CompanionHandler
from cachepin.service.companion.protocol import PROTOCOL
from cachepin.service.options import LiveOptions
from cachepin.service.status_feed import StatusFeed
from tests.support.reports import call, report, usage

ANNOUNCED = {"noticeShownMs": 10_000}


class Service:
    def __init__(self, home, compact="auto", **options):
        change_configuration(home, {"compact": compact, **options})
        catch_up(home)
        self.recorded = []
        feed = StatusFeed()
        options = LiveOptions(home, {}, feed)
        self.handler = CompanionHandler(home, 1, options, feed, defaultdict(dict), self.recorded.append)

    def hear(self, told):
        return self.handler.hear(PROTOCOL, msgspec.json.encode(told))

    def after_a_turn(self, readiness=ANNOUNCED, *, step=(), settled=0, **fields):
        last = call(**{"ago": 30, "usage": usage(250_000), **dict(step)})
        conversation = {"agent": last["agent"], "last": last, "firstTokens": 30_000, "settledTokens": settled}
        fields = {"interactive": True, "idle": True, "readiness": readiness, **fields}
        return self.hear(report(conversations=[conversation], **fields))

    def compact(self, **outcome):
        order = self.after_a_turn().order_id
        self.hear(report(calls=[call(0, kind="compaction", id=order, **outcome)]))
