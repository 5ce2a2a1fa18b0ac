"""History that is made on one machine and sent to another."""

import random
import shutil
from contextlib import closing
from pathlib import Path

from cachepin.config.paths import claude_folder
from cachepin.ledger.write.writer import LedgerWriter
from cachepin.operations.catch_up import catch_up
from cachepin.operations.transfer import export_history, import_history
from tests.support.bodies import tool
from tests.support.transcripts import prompt, turns, write
from tests.support.wire import Wire, request


def work(home, seed, session):
    """Transcripts with breaks, and calls on the wire whose tools change, from a server that repeats its ids."""
    chance = random.Random(seed)
    shutil.rmtree(claude_folder() / "projects", ignore_errors=True)
    gaps = chance.choices([20, 900], [4, 1], k=chance.randint(3, 12))
    write(prompt("rhubarb", session=session), *turns(gaps, session=session), name=f"{session}.jsonl")
    catch_up(home)
    with closing(LedgerWriter(home)) as writer:
        wire = Wire(home, writer)
        wire.url = "https://gateway.corp.example"
        wire.now += chance.random()
        extra = []
        for turn in range(chance.randint(3, 6)):
            extra += [tool(f"mcp__payroll__{turn}", 300)] * (turn == 2)
            sent = request(turn, first=f"rhubarb {session}")
            wire.send(sent | {"tools": sent["tools"] + extra}, id=f"wire-{session}", message={"id": "same"})


def send(source, target, **options):
    path = Path(f"{random.getrandbits(60)}.jsonl.gz")
    export_history(source, path, with_names=options.get("with_names", True))
    import_history(target, path)
    return path
