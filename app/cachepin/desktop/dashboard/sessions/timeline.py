"""Lays a session's calls out along an axis, in a lane for each agent."""

import math
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from cachepin.desktop.dashboard.sessions.session_view import SessionView
from cachepin.desktop.widgets.labelled import Labelled
from cachepin.diagnosis.causes import Cause
from cachepin.ledger.read.reader import CallPoint
from cachepin.messages.models import FIVE_MINUTES

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

# The first lane is the main conversation. It gets a little under half of the height, however many there are.
_MAIN_WEIGHT_PER_LANE = 0.8
_LEAST_MAIN_WEIGHT = 2.5

# On the time axis, bars are sized for the shorter steps between calls, so that most do not overlap.
_STEP_PERCENTILE = 30
_SHORTEST_STEP_SECONDS = 0.02  # parallel calls may start at the same moment

_SMALLEST_SCALE = 10  # so that a lane of empty calls has a scale too


class Axis(Labelled):
    REQUESTS = "By request"
    TIME = "By time"


class Segment(IntEnum):
    """The parts of a bar, from the bottom up."""

    READ = 0
    REUSABLE = 1
    """Our estimate, where the server reports no reads."""
    CREATED = 2
    UNCACHED = 3


class Mark(IntEnum):
    """What is drawn above a bar."""

    NONE = 0
    REBUILD = 1
    COMPACTION = 2
    REFRESH = 3

    @property
    def label(self) -> str:
        return self.name.capitalize()


@dataclass
class Lane:
    title: str
    calls: list[CallPoint]
    x: Floats
    tokens: Floats
    """A row for each call, and a column for each `Segment`."""
    marks: Integers
    """Each call's `Mark`."""
    scale: float
    """The tokens of a bar that fills the lane."""
    weight: float = 1
    """Its share of the chart's height."""
    top: float = 0
    baseline: float = 0
    """This and `top` are the pixels where it was last painted."""


@dataclass(frozen=True)
class IdleGap:
    x: float
    """Halfway between the calls before and after it."""
    seconds: float


@dataclass(frozen=True)
class Timeline:
    calls: list[CallPoint] = field(default_factory=list)
    """From left to right."""
    x: list[float] = field(default_factory=list)
    lanes: list[Lane] = field(default_factory=list)
    gaps: list[IdleGap] = field(default_factory=list)
    step: float = 1
    """The room that one bar has on the axis."""

    def index_of(self, call_id: int | None) -> int | None:
        for index, call in enumerate(self.calls):
            if call.id == call_id:
                return index
        return None


def lay_out(view: SessionView, only_agent: str | None, axis: Axis, most_lanes: int) -> Timeline:
    calls = view.calls
    titles = view.agent_titles
    if only_agent is not None:
        calls = [call for call in calls if call.agent == only_agent]
        titles = {only_agent: titles[only_agent]}

    times = np.array([call.started for call in calls])
    if axis is Axis.TIME:
        x = times
        step = _usual_step(times)
    else:
        x = np.arange(1.0, len(calls) + 1)
        step = 1

    lanes = _lanes(calls, x, titles, _marks(view), most_lanes)
    return Timeline(calls, x.tolist(), lanes, _idle_gaps(times, x), step)


def _usual_step(times: Floats) -> float:
    if len(times) < 2:
        return 1
    step = float(np.percentile(np.diff(times), _STEP_PERCENTILE))
    return max(step, _SHORTEST_STEP_SECONDS)


def _idle_gaps(times: Floats, x: Floats) -> list[IdleGap]:
    pauses = np.diff(times)
    gaps = []
    for before in np.flatnonzero(pauses > FIVE_MINUTES):
        middle = (x[before] + x[before + 1]) / 2
        gaps.append(IdleGap(middle, pauses[before]))
    return gaps


def _marks(view: SessionView) -> dict[int, Mark]:
    """By the call's id."""
    marks = {call.id: Mark.REFRESH for call in view.calls if call.refresh}
    for rebuild in view.rebuilds.values():
        if rebuild.lost_tokens:
            marks[rebuild.id] = Mark.REBUILD
        elif rebuild.cause == Cause.COMPACTION:
            marks[rebuild.id] = Mark.COMPACTION
    return marks


def _lanes(
    calls: list[CallPoint], x: Floats, titles: dict[str, str], marks: dict[int, Mark], most_lanes: int
) -> list[Lane]:
    """Each agent gets a lane while there is room. Those that are left over share the last one."""
    agents = list(titles)
    if len(agents) > most_lanes:
        agents = agents[: most_lanes - 1]
    shared_lane = len(agents)
    lane_titles = [titles[agent] for agent in agents]
    lane_titles.append(f"{len(titles) - len(agents)} more subagents")
    lane_of_agent = {agent: number for number, agent in enumerate(agents)}
    lane_of_call = np.array([lane_of_agent.get(call.agent, shared_lane) for call in calls])

    lanes = []
    for number in np.unique(lane_of_call):
        members = np.flatnonzero(lane_of_call == number)
        lane_calls = [calls[index] for index in members]
        lanes.append(_lane(lane_titles[number], lane_calls, x[members], marks))
    if lanes:
        lanes[0].weight = max(_LEAST_MAIN_WEIGHT, len(lanes) * _MAIN_WEIGHT_PER_LANE)
    return lanes


def _lane(title: str, calls: list[CallPoint], x: Floats, marks: dict[int, Mark]) -> Lane:
    tokens = np.array([_segment_tokens(call) for call in calls], float)
    call_marks = np.array([marks.get(call.id, Mark.NONE) for call in calls], np.int64)
    tallest = tokens.sum(axis=1).max()
    return Lane(title, calls, x, tokens, call_marks, scale=_round_up(tallest))


def _segment_tokens(call: CallPoint) -> tuple[int, int, int, int]:
    """In the order of `Segment`."""
    reusable = 0
    if call.read is None:
        reusable = call.reusable or 0
    uncached = max(0, (call.input or 0) - reusable)
    return call.read or 0, reusable, call.creation or 0, uncached


def _round_up(tokens: float) -> float:
    """To half of its leading digit's unit: 61,000 gives 65,000."""
    tokens = max(tokens, _SMALLEST_SCALE)
    unit: float = 10 ** math.floor(math.log10(tokens)) / 2
    return math.ceil(tokens / unit) * unit
