"""The page that is sent to others."""

import re
from html.parser import HTMLParser
from pathlib import Path

import pytest

from tests.support.processes import cachepin, cachepin_json, failure
from tests.support.transcripts import copy_real_transcripts, prompt, reply, write

MARKUP = '<img src=x onerror="alert(1)">&amp;{{7*7}}'


class Page(HTMLParser):
    def __init__(self, *flags):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        cachepin("report", "--html", "page.html", *flags)
        self.feed(Path("page.html").read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_names_stay_text_and_titles_and_paths_come_only_when_asked():
    place = {"cwd": f"/home/ana/{MARKUP}", "gitBranch": f"b{MARKUP}"}
    write(prompt("Fix the payroll", **place), reply(**place), reply(9, model="/home/ana/m.gguf", **place))
    page = Page("--by", "project,branch", "--all")
    assert f"b{MARKUP}" in page.text and "svg" in page.tags
    assert not page.tags & {"img", "script", "link"} and not page.attributes & {"src", "href", "onerror"}
    assert "/home/ana" not in page.text and "payroll" not in page.text
    asked = Page("--by", "project", "--titles", "--paths").text
    assert f"/home/ana/{MARKUP}" in asked and "Fix the payroll" in asked


@pytest.mark.slow
def test_its_figures_are_the_reports():
    copy_real_transcripts("recent-home")
    report = cachepin_json("report", "--by", "branch")
    text = Page("--by", "branch").text
    for totals in (report["totals"], *(one["totals"] for one in report["groups"])):
        assert f"${totals['cost_usd']:,.2f}" in text
    days = re.findall(r"\d{4}-\d\d-\d\d: \$(\d+\.\d\d)", text)
    assert sum(map(float, days)) == pytest.approx(report["totals"]["cost_usd"], abs=0.005 * len(days))
    assert f"saved ${report['totals']['saved_usd']:,.2f}" in text and "list price" in text


def test_an_empty_period_says_so_and_no_other_file_is_replaced():
    assert "no use in this period" in Page("--since", "last-month").text
    Path("index.html").write_text("<p>Mine.</p>")
    assert "left alone" in failure("report", "--html", "index.html")
    assert Path("index.html").read_text() == "<p>Mine.</p>"
