"""How many threads the model gets.

They wait for each other at every step. So one more than there are free cores makes all of them slow.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import psutil

_CORES_IF_UNKNOWN = 4
_SECONDS_BETWEEN_LOOKS = 0.25
"""The system counts processor time in hundredths of a second."""
_INTEL_PERFORMANCE_CPUS = Path("/sys/devices/cpu_core/cpus")


def performance_cores() -> int:
    """Among those that this process may use."""
    physical = psutil.cpu_count(logical=False) or _CORES_IF_UNKNOWN
    logical = os.cpu_count() or physical
    if sys.platform == "darwin":
        count = subprocess.run(
            ["/usr/sbin/sysctl", "-n", "hw.perflevel0.physicalcpu"], capture_output=True, check=False
        )
        return int(count.stdout or physical)
    if physical < logical < 2 * physical:  # only the performance cores have a second thread
        physical = logical - physical
    elif physical == logical and _INTEL_PERFORMANCE_CPUS.exists():
        physical = _count_listed(_INTEL_PERFORMANCE_CPUS.read_text())
    return min(physical, len(_usable_cpus()))


def _count_listed(cpus: str) -> int:
    """Such as 0-3,8."""
    ranges = [[int(number) for number in part.split("-")] for part in cpus.split(",")]
    return sum(ends[-1] - ends[0] + 1 for ends in ranges)


def _usable_cpus() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


class _Times(NamedTuple):
    """In seconds."""

    clock: float
    free: float
    """For which the cores were idle, or worked for this process."""

    @staticmethod
    def now() -> "_Times":
        usable = _usable_cpus()
        cpus = psutil.cpu_times(percpu=True)
        counted = [times for cpu, times in enumerate(cpus) if cpu in usable or len(cpus) <= len(usable)]
        idle = sum(times.idle + getattr(times, "iowait", 0) for times in counted)
        return _Times(time.monotonic(), idle + time.process_time())


class Threads:
    def __init__(self, most: int) -> None:
        self._most = most
        self._count = most
        self._last = _Times.now()

    def start_anew(self) -> None:
        """What other programs did while the model had no work says nothing of what they do now."""
        self._last = _Times.now()

    def count(self) -> int:
        """One for each core that other programs have lately left free."""
        if time.monotonic() - self._last.clock >= _SECONDS_BETWEEN_LOOKS:
            now = _Times.now()
            free_cores = (now.free - self._last.free) / (now.clock - self._last.clock)
            self._count = max(1, min(self._most, round(free_cores)))
            self._last = now
        return self._count
