"""A GGUF of one layer whose weights are all zero, to try a build with before any model is at hand."""

import math
import struct

WINDOW = 256
_WIDTH = 64
_GGUF_VERSION = 3
_ALIGNMENT = 32
_F32 = 0
_Q8_0 = 8
_BYTES_PER_WEIGHT = {_F32: 4, _Q8_0: 34 / 32}
_METADATA: dict[str, str | int | float] = {
    "general.architecture": "llama",
    "tokenizer.ggml.model": "none",
    "llama.vocab_size": _WIDTH,
    "llama.context_length": WINDOW,
    "llama.embedding_length": _WIDTH,
    "llama.feed_forward_length": _WIDTH,
    "llama.block_count": 1,
    "llama.attention.head_count": 1,
    "llama.attention.layer_norm_rms_epsilon": 1e-5,
}
_VECTORS = ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")
_LAYER = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
_MATRICES = ("token_embd", "output", *(f"blk.0.{name}" for name in _LAYER))


def content() -> bytes:
    tensors = [(name, [_WIDTH], _F32) for name in _VECTORS] + [(name, [_WIDTH, _WIDTH], _Q8_0) for name in _MATRICES]
    header = b"GGUF" + struct.pack("<IQQ", _GGUF_VERSION, len(tensors), len(_METADATA))
    for key, value in _METADATA.items():
        header += _text(key) + _typed(value)
    size = 0
    for name, shape, kind in tensors:
        header += _text(f"{name}.weight") + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, kind, size)
        size += int(math.prod(shape) * _BYTES_PER_WEIGHT[kind])
    return header + bytes(-len(header) % _ALIGNMENT + size)


def _text(text: str) -> bytes:
    return struct.pack("<Q", len(text)) + text.encode()


def _typed(value: str | float) -> bytes:
    """GGUF numbers its types: 4 is an unsigned integer, 6 a float and 8 a string."""
    if isinstance(value, str):
        return struct.pack("<I", 8) + _text(value)
    return struct.pack("<II", 4, value) if isinstance(value, int) else struct.pack("<If", 6, value)
