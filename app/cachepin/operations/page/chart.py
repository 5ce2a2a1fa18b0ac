"""A bar for each day, as SVG."""

import math
from collections.abc import Iterator
from datetime import date, timedelta

from markupsafe import Markup

from cachepin.operations.page.content import Page

WIDTH = 720
HEIGHT = 190
_LEFT = 62
_TOP = 10
_BOTTOM = HEIGHT - 24
_WIDEST_BAR = 40
_MOST_DATES = 7
_LINES = 4
_BAR_COLOUR = "#2f6fde"
_SUBSCRIPTION_COLOUR = "#a9c4f2"


def chart_of(page: Page) -> Markup:
    top = _round_number_above(max((page.measure.amount(day.totals) for day in page.days), default=0))
    shapes = Markup().join([*_lines(page, top), *_bars(page, top), *_dates(page)])
    opening = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {} {}" role="img" aria-label="Use by day"'
    return Markup(opening + ' font-family="sans-serif" font-size="11" fill="#5b6472">{}</svg>').format(
        WIDTH, HEIGHT, shapes
    )


def _round_number_above(amount: float) -> float:
    if amount <= 0:
        return _LINES
    unit = 10.0 ** math.floor(math.log10(amount / _LINES))
    return next(step * unit * _LINES for step in (1, 2, 2.5, 5, 10, 20) if step * unit * _LINES >= amount)


def _middle_of(day: date, page: Page) -> float:
    return _LEFT + ((day - page.period.first).days + 0.5) * (WIDTH - _LEFT) / page.period.size


def _lines(page: Page, top: float) -> Iterator[Markup]:
    for line in range(_LINES + 1):
        height = _BOTTOM - (_BOTTOM - _TOP) * line / _LINES
        yield Markup('<path d="M{} {:.1f}H{}" stroke="#dfe3ea"/>').format(_LEFT, height, WIDTH)
        figure = page.measure.figure(top * line / _LINES)
        yield Markup('<text x="{}" y="{:.1f}" text-anchor="end">{}</text>').format(_LEFT - 6, height + 4, figure)


def _bars(page: Page, top: float) -> Iterator[Markup]:
    """What a subscription covered is the paler part."""
    width = max(1, min(_WIDEST_BAR, 0.75 * (WIDTH - _LEFT) / page.period.size))
    bar = Markup('<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}"><title>{}: {}</title></rect>')
    for day in page.days:
        amount = page.measure.amount(day.totals)
        left = _middle_of(date.fromisoformat(day.name), page) - width / 2
        parts = {_BAR_COLOUR: amount}
        if page.has_two_colours:
            parts = {_SUBSCRIPTION_COLOUR: amount, _BAR_COLOUR: amount - day.totals.subscription_usd}
        for colour, part in parts.items():
            height = (_BOTTOM - _TOP) * max(part, 0) / top
            yield bar.format(left, _BOTTOM - height, width, height, colour, day.name, page.measure.figure(amount))


def _dates(page: Page) -> Iterator[Markup]:
    period = page.period
    pattern = "{0:%b} {0.day}" if period.size <= 366 else "{0:%b %Y}"
    for offset in range(0, period.size, math.ceil(period.size / _MOST_DATES)):
        day = period.first + timedelta(days=offset)
        place = min(_middle_of(day, page), WIDTH - 24)
        yield Markup('<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>').format(
            place, HEIGHT - 7, pattern.format(day)
        )
