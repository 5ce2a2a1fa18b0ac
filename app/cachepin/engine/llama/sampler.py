"""Picks a token from the model's logits."""

import weakref

from cachepin.engine.llama.context import Context
from cachepin.engine.llama.library import api


class Sampler:
    def __init__(self, temperature: float, top_k: int, top_p: float) -> None:
        if temperature == 0:
            steps = [api.llama_sampler_init_greedy()]
        else:
            fewest_candidates = 1
            steps = [
                api.llama_sampler_init_top_k(top_k),
                api.llama_sampler_init_top_p(top_p, fewest_candidates),
                api.llama_sampler_init_temp(temperature),
                api.llama_sampler_init_dist(api.LLAMA_DEFAULT_SEED),
            ]
        self._chain = api.llama_sampler_chain_init(api.llama_sampler_chain_default_params())
        for step in steps:
            api.llama_sampler_chain_add(self._chain, step)
        weakref.finalize(self, api.llama_sampler_free, self._chain)

    def sample(self, context: Context, row: int) -> int:
        return int(api.llama_sampler_sample(self._chain, context.handle, row))
