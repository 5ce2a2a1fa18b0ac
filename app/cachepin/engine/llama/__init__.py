"""llama.cpp's low-level API, as Python objects. No other package uses ctypes or llama_cpp.

`library` starts it, `devices` lists the GPUs, and `model` opens a file. A model has a `vocabulary`.
A `context` holds its live state and decodes batches, and a `sampler` picks a token from the logits.
"""
