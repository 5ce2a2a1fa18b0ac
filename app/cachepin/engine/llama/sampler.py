"""Picks a token from the model's logits."""

import weakref

import numpy as np
from numpy.typing import NDArray

from cachepin.engine.decoding.sampling import Sampling
from cachepin.engine.llama.context import Context
from cachepin.engine.llama.library import api

_PENALISED_TOKENS = 64
"""The latest so many, as in llama.cpp."""


class Sampler:
    def __init__(self, sampling: Sampling) -> None:
        self._sampling = sampling
        fewest_candidates = 1
        steps = [
            api.llama_sampler_init_top_k(int(sampling.top_k)),
            api.llama_sampler_init_top_p(sampling.top_p, fewest_candidates),
            api.llama_sampler_init_min_p(sampling.min_p, fewest_candidates),
            api.llama_sampler_init_temp(sampling.temperature),
            api.llama_sampler_init_dist(api.LLAMA_DEFAULT_SEED),
        ]
        self._chain = api.llama_sampler_chain_init(api.llama_sampler_chain_default_params())
        for step in steps:
            api.llama_sampler_chain_add(self._chain, step)
        weakref.finalize(self, api.llama_sampler_free, self._chain)

    def penalise(self, logits: NDArray[np.float32], written: list[int]) -> None:
        """Here and not in llama.cpp, which would also count a token that the grammar then refuses."""
        penalty = self._sampling.repeat_penalty
        if penalty > 0 and penalty != 1 and written:
            recent = written[-_PENALISED_TOKENS:]
            logits[recent] = np.where(logits[recent] > 0, logits[recent] / penalty, logits[recent] * penalty)

    def sample(self, context: Context, row: int, logits: NDArray[np.float32]) -> int:
        """`logits` are the context's own for that row."""
        if self._sampling.temperature == 0:
            return int(logits.argmax())
        return int(api.llama_sampler_sample(self._chain, context.handle, row))
