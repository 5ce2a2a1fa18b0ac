"""Prints each figure beside its target, and fails the run if one is missed."""

import sys


class Verdict:
    def __init__(self):
        self.missed = 0

    def at_most(self, what, figure, target, unit="x"):
        self._print(what, figure <= target, f"{figure:.3g}{unit} (target: at most {target}{unit})")

    def at_least(self, what, figure, target, unit="x"):
        self._print(what, figure >= target, f"{figure:.3g}{unit} (target: at least {target}{unit})")

    def _print(self, what, met, figures):
        self.missed += not met
        print(f"{'ok    ' if met else 'MISSED'} {what}: {figures}", flush=True)

    def exit(self):
        sys.exit(1 if self.missed else 0)
