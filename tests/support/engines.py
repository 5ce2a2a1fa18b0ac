"""The engine in the test's own process, with cold runs to compare its logits with."""

import random

import numpy as np

from cachepin.engine.cache.prefix_cache import PrefixCache
from cachepin.engine.cache.store import Store
from cachepin.engine.cache.whole_sequences import WholeSequences
from cachepin.engine.decoding.speculation import Speculation
from cachepin.engine.prompt.builder import Prompt
from cachepin.engine.protocol import EngineSettings
from cachepin.engine.tokens import as_tokens
from cachepin.engine.worker.loading import load
from cachepin.engine.worker.scheduler import Feed, Job, Scheduler
from tests.support.needs import model_file

BATCH = 512
TOLERANCE = 0.02
"""The logits differ a little when the same tokens are split into other batches."""


def words(seed, count):
    return random.Random(seed).choices(range(1000, 40_000), k=count)


SYSTEM = words("system", 1300)


class Probe:
    """Writes given tokens, and keeps the logits before each."""

    def __init__(self, context, reply):
        self.context = context
        self.reply = list(reply)
        self.logits = []
        self.read = None

    def admitted(self, read, prefilled):
        self.read = read

    def write(self, row, room):
        self.logits.append(self.context.logits(row).copy())
        if not self.reply:
            return []
        return [self.reply.pop(0)]


class Engine:
    """A model with its cache and scheduler, and a second context for cold runs."""

    def __init__(
        self,
        name,
        folder,
        window=8192,
        ram=2**30,
        disk=2**30,
        parallel=4,
        kv_type="f16",
        ram_tokens=0,
        whole=False,
        speculates=False,
        projector="off",
    ):
        settings = EngineSettings(
            model=str(model_file(name)),
            cache_folder="",
            context=window,
            parallel=parallel,
            kv_type=kv_type,
            projector=projector,
        )
        self.model = load(settings)
        self.reference = load(settings).context
        self.store = Store(folder, self.model.identity, ram, disk)
        context = self.model.context
        speculation = Speculation(repeats_after_a_miss=context.is_recurrent) if speculates else None
        self.cache = PrefixCache(
            WholeSequences(context) if whole else context, self.store, self.model.vocabulary.spellings, ram_tokens
        )
        self.scheduler = Scheduler(self.model.context, self.cache, parallel, speculation, self.model.projector)

    def submit(self, tokens, reply=()):
        prompt = Prompt(as_tokens(tokens), reply_opening=3, end="", branch_points=lambda: [len(SYSTEM)])
        job = Job(prompt, Probe(self.model.context, reply))
        self.scheduler.waiting.append(job)
        return job

    def run(self, *prompts, reply=()):
        """Checks each prompt's last logits, and returns how many tokens each read from the cache."""
        jobs = [self.submit(tokens, reply) for tokens in prompts]
        self.finish()
        for job in jobs:
            difference = job.writer.logits[-1] - self.cold_logits(job.tokens)
            assert np.abs(difference).max() < TOLERANCE
        return [job.writer.read for job in jobs]

    def finish(self):
        while self.scheduler.waiting or self.scheduler.running:
            self.scheduler.step()

    def cold_logits(self, tokens):
        self.reference.clear(0)
        for start in range(0, len(tokens), BATCH):
            feed = Feed(sequence=0, start=start, tokens=tokens[start : start + BATCH], logit_rows=1)
            (row,) = self.reference.decode([feed])
        return self.reference.logits(row)
