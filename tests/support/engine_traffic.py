"""What the engine's benchmarks send, and the client that sends it."""

import random

import httpx

WORDS = "the a file test parse return list value error path when then build read line code run name type call".split()  # noqa: SIM905
REPEATABLE = {"temperature": 0, "threads": 1, "speculation": "off"}
"""Threads and drafts follow the machine's load, and change the logits enough to tip a small model's close choices."""
client = httpx.Client(trust_env=False, timeout=900, limits=httpx.Limits(max_keepalive_connections=0))


def prose(seed, tokens):
    return " ".join(random.Random(str(seed)).choices(WORDS, k=tokens))
