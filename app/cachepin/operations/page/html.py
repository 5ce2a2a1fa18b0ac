"""The page as HTML that needs no other file. It keeps to what Qt can also print."""

from pathlib import Path

from jinja2 import Environment
from markupsafe import Markup

from cachepin import __version__
from cachepin.config.files import check_a_plain_place, drafting
from cachepin.config.paths import resource
from cachepin.errors import CachepinError
from cachepin.operations.page.chart import chart_of
from cachepin.operations.page.content import Page
from cachepin.pricing.formatting import printable

_OUR_MARK = b'<meta name="generator" content="cachepin'


def as_html(page: Page, chart: Markup) -> str:
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True, finalize=_printable)
    template = environment.from_string(resource("report.html").read_text("utf-8"))
    return template.render(page=page, chart=chart, version=__version__)


def _printable(value: object) -> object:
    return printable(value) if type(value) is str else value


def check_the_place(path: Path) -> None:
    """A slip of the hand must not replace any file but an earlier report."""
    check_a_plain_place(path)
    if path.exists() and path.stat().st_size:
        with path.open("rb") as file:
            if _OUR_MARK not in file.read(500):
                raise CachepinError(f"{path} exists and is no earlier report, so it is left alone. Name another file.")


def save_html(page: Page, path: Path) -> None:
    with drafting(path) as file:
        file.write(as_html(page, chart_of(page)).encode())
