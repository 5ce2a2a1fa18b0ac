#!/usr/bin/env python3
"""Sets up what the tests need, and runs them in isolation.

    python3 run_tests.py          the quick tests, which need only Python's libraries and Qt's
    python3 run_tests.py --all    every test, with the real client, the engine and a display
    python3 run_tests.py PATH     the tests there, quick or not; -m MARKERS chooses likewise

Other arguments go to pytest. With --set-up-only, it stops before the tests.
"""

import argparse
import subprocess
import sys
from itertools import pairwise

from scripts.environment import PYTHON, REPOSITORY, ensure_environment, ensure_qt_libraries
from scripts.tiers import NEEDS_TOOLS, QUICK, in_parallel, run_pytest

TAKE_A_PATH = {"--ignore", "--deselect"}
NEED_ONE_PROCESS = {"-s", "--pdb", "--trace", "--collect-only", "--co"}


def named_tests(arguments: list[str]) -> list[str]:
    named = []
    for before, argument in pairwise(["", *arguments]):
        path = (REPOSITORY / argument.partition("::")[0]).resolve()
        if before not in TAKE_A_PATH and path.is_relative_to(REPOSITORY / "tests"):
            named.append(argument)
    return named


def any_needs_tools(tests: list[str], markers: str) -> bool:
    wanted = f"({NEEDS_TOOLS}) and ({markers})" if markers else NEEDS_TOOLS
    return run_pytest(PYTHON, "--collect-only", "-m", wanted, *tests, output=subprocess.DEVNULL) == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.allow_abbrev = False
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--set-up-only", action="store_true")
    parser.add_argument("-m", dest="markers", default="")
    options, arguments = parser.parse_known_args()
    tests = named_tests(arguments)
    is_quick = not (options.all or options.markers or tests)

    ensure_environment("dev" if options.all else "test")
    ensure_qt_libraries()
    if options.all or (not is_quick and any_needs_tools(tests, options.markers)):
        ensure_environment("dev")
        subprocess.run([PYTHON, "-m", "scripts.install_test_tools"], cwd=REPOSITORY, check=True)
    if options.set_up_only:
        return 0

    workers = [] if NEED_ONE_PROCESS.intersection(arguments) else in_parallel()
    return run_pytest(PYTHON, *workers, "-m", QUICK if is_quick else options.markers, *arguments)


if __name__ == "__main__":
    sys.exit(main())
