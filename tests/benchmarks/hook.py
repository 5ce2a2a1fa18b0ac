"""The hook with the service up, beside a bare Python start."""

import shlex
import subprocess
import sys
import time
from statistics import median

from cachepin.claude_code.hook_entry import hook_command
from cachepin.config.paths import Home, claude_folder
from tests.benchmarks.verdict import Verdict
from tests.support.processes import serving


def seconds(command):
    start = time.perf_counter()
    subprocess.run(command, input=b'{"session_id": "s1"}', check=True)
    return time.perf_counter() - start


def main():
    with serving(home := Home.find()) as service:
        commands = (
            shlex.split(hook_command(home, service.control.address.port, claude_folder() / "settings.json", None)),
            [sys.executable, "-I", "-S", "-c", ""],
        )
        hook, bare = map(median, zip(*([seconds(command) for command in commands] for _ in range(100)), strict=True))
    print(f"hook {hook * 1000:.1f} ms; python -I -S {bare * 1000:.1f} ms")
    (verdict := Verdict()).at_most("hook against a bare start", hook / bare, 3)
    verdict.exit()


if __name__ == "__main__":
    main()
