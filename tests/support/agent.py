"""A scripted model for a session in a terminal."""

import json
import threading

from cachepin.simulator.replies import say, think
from tests.support.bodies import filler
from tests.support.warm import shell


class Agent:
    """Gives the planned replies, and then ends the turn with a number that the screen can be watched for."""

    def __init__(self):
        self.planned = []
        self.turns = 0
        self.summaries = 0
        self.may_summarize = threading.Event()
        self.may_summarize.set()
        self.requests = []

    def __call__(self, body):
        if not body.get("tools"):
            return [say("A title")]
        if "<summary>" in json.dumps(body["messages"][-2:]):
            self.summaries += 1
            self.may_summarize.wait(60)
            return [say(f"<summary>{filler('gist', 2000)}</summary>")]
        self.requests.append(json.dumps(body["messages"], ensure_ascii=False))
        if self.planned:
            return self.planned.pop(0)
        self.turns += 1
        return [think("Hm."), say(f"Turn {self.turns} is over.")]

    def turn(self, terminal, prompt, *planned):
        self.planned += planned
        number = self.turns + 1
        terminal.send(prompt)
        terminal.shows(f"Turn {number} is over.")


def work(tokens):
    return [think(filler("thought", tokens)), shell("true")]
