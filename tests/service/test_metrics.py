"""A real Prometheus scrapes the service, and so does an agent that forwards to it."""

import json
import subprocess
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from cachepin.config.paths import Home
from cachepin.ledger.read.counters import Counters
from cachepin.ledger.read.metrics import metrics_page
from cachepin.ledger.read.reader import read_ledger
from cachepin.operations.transfer import import_history
from scripts.isolated import REPOSITORY
from tests.support.bodies import body, session
from tests.support.machines import send, work
from tests.support.needs import tool
from tests.support.processes import cachepin_json, free_port, running, wait_until
from tests.support.raw_server import USAGE, RawServer, event, message
from tests.support.transcripts import report, turns, write

MONITORING = REPOSITORY / "packaging" / "monitoring"
TOKENS = {"read": "cache_read", "creation": "cache_creation", "input": "input", "output": "output"}


def answer(request):
    start = event("message_start", message=message(USAGE, id=f"msg_{time.time_ns()}"))
    content = event("content_block_delta", delta={"text": "Yes."})
    request.reply(start + content, **{"anthropic-ratelimit-unified-5h-utilization": "0.4"})


def promtool(*arguments, **options):
    done = subprocess.run([tool("prometheus/usr/bin/promtool"), *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def prometheus(name, configuration, *flags):
    Path(f"{name}.yml").write_text(configuration)
    address = f"127.0.0.1:{free_port()}"
    command = [tool("prometheus/usr/bin/prometheus"), f"--config.file={name}.yml", f"--web.listen-address={address}"]
    with running([*command, *flags, "--log.level=error"]):
        yield f"http://{address}"


def query(url, expression):
    with suppress(httpx.TransportError):
        answered = httpx.get(f"{url}/api/v1/query", params={"query": expression}, trust_env=False)
        if answered.status_code != 503:
            results = answered.raise_for_status().json()["data"]["result"]
            return [(one["metric"], float(one["value"][1])) for one in results if one["value"][1] != "NaN"]
    return []


@pytest.mark.tool
def test_a_teams_prometheus_gets_the_reports_sums_and_fills_the_dashboard(serve, stack):
    proxy = serve(stack.enter_context(RawServer(answer)).url, "--upstream-kind", "anthropic")
    receiving = ("--storage.tsdb.path=team", "--web.enable-remote-write-receiver")
    team = stack.enter_context(prometheus("team", "", *receiving))
    agent = (MONITORING / "agent.yml").read_text().replace("1m", "1s").replace("https://prometheus.example.com", team)
    agent = agent.replace("127.0.0.1:18787", proxy.url.removeprefix("http://"))
    stack.enter_context(prometheus("agent", agent, "--enable-feature=agent", "--storage.agent.path=agent"))
    wait_until(lambda: query(team, "cachepin_requests_total"), 90)

    write(*turns([20, 900, 20]))
    proxy.post("/v1/messages", json=body(), headers=session("rhubarb")).raise_for_status()
    totals = cachepin_json("report")["totals"]
    sums = {f'cachepin_tokens_total{{type="{kind}"}}': totals[f"{name}_tokens"] for kind, name in TOKENS.items()}
    names = ("requests", "cost_usd", "rebuilds", "lost_tokens", "lost_usd", "refreshes")
    sums |= {f"sum(cachepin_{name}_total)": totals[name] for name in names}
    sums |= {"cachepin_time_to_first_token_seconds_count": 1, "cachepin_plan_use_ratio": 0.4}
    assert totals["requests"] == 4 and totals["rebuilds"] == 1

    def is_equal(expression):
        return [value for _, value in query(team, expression)] == [pytest.approx(sums[expression])]

    wait_until(lambda: all(map(is_equal, sums)), 60)
    panels = json.loads((MONITORING / "grafana.json").read_text())["panels"]
    for expression in [target["expr"] for panel in panels for target in panel["targets"]]:
        assert query(team, expression), expression

    page = proxy.get("/_cachepin/metrics").text
    promtool("check", "metrics", input=page)
    assert "shop" not in page and "rhubarb" not in page and "127.0.0.1" not in page
    assert proxy.get("/_cachepin/metrics", headers={"origin": "https://example.com"}).status_code == 403


def test_imported_history_is_left_to_its_own_machine(home, serve):
    other = Home(Path("other").absolute())
    work(other, 1, "s")
    write(name="s.jsonl")
    assert import_history(home, send(other, home)).known_calls > 0
    assert "\ncachepin_requests_total 0.0\n" in serve("http://127.0.0.1:9").get("/_cachepin/metrics").text


def scrape(home):
    """As a service that has just started."""
    report(home)
    with read_ledger(home) as ledger:
        page = metrics_page(ledger, Counters(home.root / "metrics.json")).decode()
    sums = Counter()
    for family in text_string_to_metric_families(page):
        for sample in family.samples:
            sums[sample.name] += sample.value
    return sums


def test_a_lowered_price_lowers_the_gauge_and_the_counter_goes_on(home):
    rows = list(turns([20, 900, 20]))
    write(*rows[:2])
    before = scrape(home)
    home.prices.write_text('{"models": {"claude-sonnet-4-6": {"input": 1, "output": 1}}}')
    lowered = scrape(home)
    assert lowered["cachepin_report_cost_usd"] == pytest.approx(report(home).totals.cost_usd)
    assert lowered["cachepin_report_cost_usd"] < lowered["cachepin_cost_usd_total"] == before["cachepin_cost_usd_total"]
    assert lowered["cachepin_report_lost_usd"] < lowered["cachepin_lost_usd_total"] == before["cachepin_lost_usd_total"]
    write(rows[2], mode="ab")
    rise = scrape(home) - lowered
    assert rise["cachepin_cost_usd_total"] == pytest.approx(rise["cachepin_report_cost_usd"]) != 0


@given(st.lists(st.fixed_dictionaries(dict.fromkeys("abc", st.integers(0, 9))), max_size=8))
def test_no_count_falls_and_what_moves_to_another_label_counts_once(history):
    counters = Counters(Path("never-saved.json"))
    counts = earlier = dict.fromkeys("abc", 0)
    for sums in history:
        later = counters.follow("rebuilds", sums)
        assert all(later[label] >= counts[label] for label in sums)
        assert sum(later.values()) - sum(counts.values()) == max(0, sum(sums.values()) - sum(earlier.values()))
        counts, earlier = later, sums


@pytest.mark.parametrize(("lost", "alerts"), [(0.5, 1), (0.1, 0)])
@pytest.mark.tool
def test_the_alert_rules(lost, alerts):
    promtool("check", "rules", MONITORING / "alerts.yml")
    series = {'cachepin_cost_usd_total{part="write"}': "0+1x90", 'cachepin_lost_usd_total{cause="a"}': f"0+{lost}x90"}
    expected = [{"labels": "{}", "value": 1}] * alerts
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [
            {"expr": 'count(ALERTS{alertstate="firing"})', "eval_time": "80m", "exp_samples": expected}
        ],
    }
    Path("case.yml").write_text(json.dumps({"rule_files": [str(MONITORING / "alerts.yml")], "tests": [case]}))
    promtool("test", "rules", "case.yml")
