"""The local model.

In the service, the `host` runs a worker process, and the `transport` makes it look like any other
server. The two processes talk in the terms of `protocol`. If the worker fails, `error_log` says why.

In the `worker`, a request becomes a `conversation`, which the model's template turns into a `prompt`.
The `scheduler` runs prompts in shared batches, and the `prefix_cache` decides what need not be read
again. `generation` chooses the tokens, and a parser from `families` turns them into a `reply`.
Only `llama` calls llama.cpp.
"""
