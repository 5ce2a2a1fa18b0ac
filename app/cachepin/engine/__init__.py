"""The local model.

In the service, the `host` keeps a worker process and the `transport` makes it look like any other
upstream. In the worker, a `conversation` goes through the model's template and becomes a `prompt`;
the `scheduler` runs prompts in shared batches; the `prefix_cache` decides what need not be read
again; and a family's parser turns what is generated into a `reply`. Only `llama` speaks ctypes.
"""
