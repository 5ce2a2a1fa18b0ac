import os
from types import SimpleNamespace

import psutil
import pytest

from cachepin.engine.worker import threads
from tests.support.needs import linux_only


@pytest.fixture
def machine(monkeypatch):
    """Eight cores, on which `run` lets a second pass."""
    state = SimpleNamespace(clock=0, own=0, idle=0)
    monkeypatch.setattr(threads, "_usable_cpus", lambda: set(range(8)))
    monkeypatch.setattr(threads, "time", SimpleNamespace(monotonic=lambda: state.clock, process_time=lambda: state.own))
    monkeypatch.setattr(psutil, "cpu_times", lambda percpu: [SimpleNamespace(idle=state.idle / 8)] * 8)

    def run(own, others):
        state.clock += 1
        state.own += own
        state.idle += 8 - own - others

    return run


def test_the_model_leaves_busy_cores_alone_and_takes_them_back(machine):
    chosen = threads.Threads(most=6)
    counts = []
    for own, others in [(6, 0.3), (3.4, 4.6), (0.2, 7.8), (1, 0)]:
        machine(own, others)
        counts.append(chosen.count())
    assert counts == [6, 3, 1, 6]


def test_what_others_did_before_a_request_does_not_count(machine):
    chosen = threads.Threads(most=6)
    machine(own=0, others=8)
    chosen.start_anew()
    assert chosen.count() == 6


@linux_only
@pytest.mark.parametrize(
    ("physical", "logical", "listed", "expected"),
    [(8, 16, None, 8), (24, 32, "0-15", 8), (14, 14, "0-1,6-9\n", 6), (4, 4, None, 4)],
)
def test_efficiency_cores_get_no_thread(monkeypatch, tmp_path, physical, logical, listed, expected):
    if listed:
        (tmp_path / "cpus").write_text(listed)
    monkeypatch.setattr(threads, "_INTEL_PERFORMANCE_CPUS", tmp_path / "cpus")
    monkeypatch.setattr(threads, "_usable_cpus", lambda: set(range(logical)))
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: physical)
    monkeypatch.setattr(os, "cpu_count", lambda: logical)
    assert threads.performance_cores() == expected
