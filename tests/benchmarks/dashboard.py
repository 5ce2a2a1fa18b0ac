"""Opening on a million calls, repainting 10,000, the chart's delay, and the proxy beside a busy dashboard."""

import multiprocessing
import os
import time
from statistics import median

from cachepin.config.paths import Home
from cachepin.desktop.pages import Page
from tests.benchmarks.verdict import Verdict
from tests.support.bodies import body, filler, session, user
from tests.support.display import x_display
from tests.support.large_ledger import fill
from tests.support.processes import serving
from tests.support.raw_server import RawServer
from tests.support.transcripts import reply, write


def with_a_dashboard(home, work, pipe):
    """Runs in a new process, so that opening includes loading the chart library, as it does for users."""
    from PySide6.QtWidgets import QApplication

    from cachepin.desktop.app import Desktop

    app, desktop = QApplication([]), Desktop(home)

    def until(condition):
        start = time.perf_counter()
        while not condition():
            app.processEvents()
            time.sleep(0.002)
        return time.perf_counter() - start

    start = time.perf_counter()
    window = desktop.open_dashboard()
    until(lambda: window.summary and (window.sessions.chart.view or not window.summary.has_history))
    window.repaint()
    pipe.send(work(desktop, until, pipe) if work else time.perf_counter() - start)
    os._exit(0)


def all_time(desktop, until, pipe):
    desktop.dashboard.period.kind.setCurrentText("All time")
    return until(lambda: desktop.dashboard.summary.report.totals.requests == 10**6)


def frames_a_second(desktop, until, pipe):
    desktop.open_dashboard(Page.SESSIONS)
    chart, start = desktop.dashboard.sessions.chart, time.perf_counter()
    assert len(chart.view.calls) == 10_000
    for frame in range(100):
        chart.setXRange(frame * 5, 10_000 - frame * 5)
        chart.viewport().repaint()
    return 100 / (time.perf_counter() - start)


def follow_live(desktop, until, pipe):
    desktop.open_dashboard(Page.SESSIONS)
    desktop.controller.start()
    until(lambda: desktop.controller.status)
    pipe.send("ready")
    chart = desktop.dashboard.sessions.chart
    while until(pipe.poll) is not None and (count := pipe.recv()):
        until(lambda: chart.view.id == "live" and len(chart.view.calls) >= count)
        chart.viewport().repaint()
        pipe.send(time.time())


def started(home, work=None):
    ours, theirs = (context := multiprocessing.get_context("spawn")).Pipe()
    context.Process(target=with_a_dashboard, args=(home, work, theirs), daemon=True).start()
    return ours


def latency(proxy):
    request, times = body(user(filler("x", 25_000))), []
    for _ in range(200):
        start = time.perf_counter()
        proxy.post("/v1/messages", json=request, headers=session("long"))
        times.append(time.perf_counter() - start)
        time.sleep(0.03)
    return median(times)


def chart_delays(proxy, pipe):
    for count in range(1, 21):
        time.sleep(0.7)
        if count % 2:
            proxy.post("/v1/messages", json=body(), headers=session("live"))
        else:
            write(reply(session="live", start=time.time()), name="live.jsonl", mode="ab")
        ended = time.time()
        pipe.send(count)
        yield pipe.recv() - ended


def main():
    home, verdict = Home.find(), Verdict()
    fill(home)
    with x_display(tray=False) as display, RawServer() as upstream:
        os.environ.update(display.environment)
        empty, full = (median(started(one).recv() for _ in range(5)) for one in (Home(home.root / "empty"), home))
        verdict.at_most(f"opening: {full:.2f} s against {empty:.2f} s when empty", full / empty, 3)
        print(f"switching to all time takes {started(home, all_time).recv():.2f} s")
        verdict.at_least("repainting 10,000 requests", started(home, frames_a_second).recv(), 30, " frames/s")
        with serving(home, "--upstream", upstream.url) as proxy:
            alone, pipe = latency(proxy), started(home, follow_live)
            pipe.recv()
            beside = latency(proxy)
            verdict.at_most(
                f"a request: {beside * 1000:.2f} ms beside the dashboard, {alone * 1000:.2f} without",
                beside / alone,
                1.25,
            )
            time.sleep(2)
            delays = list(chart_delays(proxy, pipe))
            verdict.at_most("slowest from a reply's end to the chart", max(delays[::2]), 0.5, " s")
            verdict.at_most("slowest from a transcript to the chart", max(delays[1::2]), 1, " s")
            pipe.send(0)
            pipe.recv()
    verdict.exit()


if __name__ == "__main__":
    main()
