"""This installation's figures, in Prometheus's format. Every label's values are a short, fixed list."""

from collections.abc import Iterator, Mapping
from itertools import accumulate, pairwise
from typing import NamedTuple

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from cachepin.diagnosis.causes import Cause
from cachepin.ledger.read.counters import Counters
from cachepin.ledger.read.reader import LedgerReader
from cachepin.usage.rebuilds import Rebuild
from cachepin.usage.report import build_report
from cachepin.usage.totals import Totals

_FIRST_TOKEN_SECONDS = (0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128)
_FIRST_TOKENS = f"""SELECT {", ".join(f"total(first_token <= {edge})" for edge in _FIRST_TOKEN_SECONDS)},
    count(*), total(first_token) FROM calls WHERE first_token NOT NULL AND source IS NULL AND NOT refresh"""


class _Figure(NamedTuple):
    name: str
    words: str
    labels: list[str]
    """One or none."""
    sums: dict[str, float]


def metrics_page(ledger: LedgerReader, counters: Counters) -> bytes:
    page = generate_latest(_Figures(ledger, counters))
    counters.save()
    return page


class _Figures(Collector):
    def __init__(self, ledger: LedgerReader, counters: Counters) -> None:
        self._ledger = ledger
        self._counters = counters

    def collect(self) -> Iterator[Metric]:
        # Imported calls are left out, or a team's sum would count them twice.
        report = self._ledger.report()
        own = build_report([one for one in report.slices if not one.is_imported], report.names)
        for figure in (*_usage(own.totals), *_rebuilds(own.rebuilds)):
            yield self._counter(figure)
            yield _gauge(figure)
        yield self._first_tokens()
        yield self._plan_use()

    def _counter(self, figure: _Figure) -> Metric:
        counter = CounterMetricFamily(f"cachepin_{figure.name}", figure.words, labels=figure.labels)
        for key, count in self._counters.follow(figure.name, figure.sums).items():
            counter.add_metric([key], count)
        return counter

    def _first_tokens(self) -> Metric:
        *up_to_each_edge, seconds = self._ledger.db.execute(_FIRST_TOKENS).fetchone()
        edges = [*(str(float(edge)) for edge in _FIRST_TOKEN_SECONDS), "+Inf"]
        between_edges = [upper - lower for lower, upper in pairwise([0, *up_to_each_edge])]
        counts = self._counters.follow("first_tokens", dict(zip(edges, between_edges, strict=True)))
        buckets = list(zip(edges, accumulate(counts.values()), strict=True))
        (seconds,) = self._counters.follow("first_token_seconds", {"": seconds}).values()
        words = "From a request to its first content, for calls that the proxy or the companion saw."
        return HistogramMetricFamily("cachepin_time_to_first_token_seconds", words, buckets, seconds)

    def _plan_use(self) -> Metric:
        gauge = GaugeMetricFamily("cachepin_plan_use_ratio", "The used share of a plan's limit.", labels=["window"])
        use = self._ledger.plan_use()
        shares = {"five_hour": use.five_hour, "seven_day": use.seven_day} if use else {}
        for window, share in shares.items():
            if share is not None:
                gauge.add_metric([window], share)
        return gauge


def _usage(totals: Totals) -> Iterator[_Figure]:
    tokens = {
        "read": totals.cache_read_tokens,
        "creation": totals.cache_creation_tokens,
        "input": totals.input_tokens,
        "output": totals.output_tokens,
    }
    cost = {
        "read": totals.read_usd,
        "write": totals.write_usd,
        "input": totals.input_usd,
        "output": totals.output_usd,
        "other": totals.other_usd,
    }
    yield _figure_by("type", "tokens", "Tokens, as the servers reported them.", tokens)
    yield _figure_by("part", "cost_usd", "The cost of the priced requests, at list prices.", cost)
    yield _figure("requests", "Answered requests.", totals.requests)
    yield _figure("failed_requests", "Requests that were refused or given up.", totals.failed_requests)
    yield _figure("unpriced_requests", "Requests that the cost leaves out.", totals.unpriced_requests)
    yield _figure("unreported_requests", "Requests without cache figures.", totals.unreported_requests)
    yield _figure("refreshes", "Keep-warm's requests.", totals.refreshes)
    yield _figure("refresh_usd", "The cost of keep-warm's requests.", totals.refresh_usd)


def _rebuilds(rebuilds: list[Rebuild]) -> Iterator[_Figure]:
    causes = [cause.value for cause in Cause if cause is not Cause.COLD]
    counts = dict.fromkeys(causes, 0)
    tokens = dict.fromkeys(causes, 0)
    usd = dict.fromkeys(causes, 0.0)
    for rebuild in rebuilds:
        counts[rebuild.cause] += 1
        tokens[rebuild.cause] += rebuild.lost_tokens
        usd[rebuild.cause] += rebuild.lost_usd or 0
    yield _figure_by("cause", "rebuilds", "Rebuilds that lost something.", counts)
    yield _figure_by("cause", "lost_tokens", "Tokens that rebuilds lost.", tokens)
    yield _figure_by("cause", "lost_usd", "What the priced rebuilds lost, at list prices.", usd)


def _figure(name: str, words: str, value: float) -> _Figure:
    return _Figure(name, words, [], {"": value})


def _figure_by(label: str, name: str, words: str, values: Mapping[str, float | None]) -> _Figure:
    return _Figure(name, words, [label], {key: value or 0 for key, value in values.items()})


def _gauge(figure: _Figure) -> Metric:
    words = f"{figure.words} As the report has it now, so it can fall."
    gauge = GaugeMetricFamily(f"cachepin_report_{figure.name}", words, labels=figure.labels)
    for key, value in figure.sums.items():
        gauge.add_metric([key], value)
    return gauge
