"""Writes the small GGUF models that the tests use.

tiny-llama (plain attention), tiny-qwen35 (hybrid recurrent) and tiny-gemma3 (sliding window) have
random F32 weights, SmolLM2's vocabulary, a 128K window and the given chat template. They only ever
write plain words. The geometry-* models have
the layers, heads and state of real ones. smollm2-q8 is HuggingFaceTB/SmolLM2-135M-Instruct (Apache-2.0) as Q8_0.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

SOURCE = "HuggingFaceTB/SmolLM2-135M-Instruct"
WIDTH = 32
"""Of the random models. It is the least that a quantised KV cache can hold."""


class Architecture(StrEnum):
    LLAMA = "llama"
    QWEN35 = "qwen35"
    GEMMA3 = "gemma3"


LAYER_NORMS = {
    Architecture.LLAMA: ["attn_norm", "ffn_norm"],
    Architecture.QWEN35: ["attn_norm", "post_attention_norm"],
    Architecture.GEMMA3: ["attn_norm", "ffn_norm", "post_attention_norm", "post_ffw_norm"],
}


@dataclass(frozen=True)
class Shape:
    window: int
    width: int
    layers: int
    feed_forward_width: int
    heads: int
    kv_heads: int
    rope_base: float = 1e6
    head_width: int = WIDTH
    interval: int = 2
    """Every so many layers, one has full attention."""
    sliding_window: int = 128
    state_width: int = WIDTH
    state_heads: int = 1
    state_groups: int = 1
    experts: int = 0

    @staticmethod
    def of_source(config: Any) -> "Shape":
        return Shape(
            window=config["max_position_embeddings"],
            width=config["hidden_size"],
            layers=config["num_hidden_layers"],
            feed_forward_width=config["intermediate_size"],
            heads=config["num_attention_heads"],
            kv_heads=config["num_key_value_heads"],
            rope_base=config["rope_theta"],
            head_width=config["hidden_size"] // config["num_attention_heads"],
        )


TINY = Shape(window=131072, width=WIDTH, layers=2, feed_forward_width=2 * WIDTH, heads=1, kv_heads=1)
GEOMETRIES = {
    # Qwen3.5-27B, Gemma 3 12B and Mixtral, but narrow.
    "hybrid": (
        Architecture.QWEN35,
        replace(
            TINY,
            layers=64,
            heads=24,
            kv_heads=4,
            head_width=256,
            interval=4,
            state_width=128,
            state_heads=48,
            state_groups=16,
        ),
    ),
    "window": (
        Architecture.GEMMA3,
        replace(TINY, layers=48, heads=16, kv_heads=8, head_width=256, interval=6, sliding_window=1024),
    ),
    "experts": (
        Architecture.LLAMA,
        replace(TINY, layers=32, heads=32, kv_heads=8, head_width=128, feed_forward_width=512, experts=8),
    ),
}


def source_file(name: str, source: str = SOURCE) -> bytes:
    return Path(hf_hub_download(source, name)).read_bytes()


def source_json(name: str, source: str = SOURCE) -> Any:
    return json.loads(source_file(name, source))


def source_merges(tokenizer: Any) -> list[str]:
    """Depending on its version, the file gives a merge as "a b" or as ["a", "b"]."""
    return [merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]]


def add_shape(writer: gguf.GGUFWriter, shape: Shape) -> None:
    head_width = shape.head_width
    writer.add_context_length(shape.window)
    writer.add_embedding_length(shape.width)
    writer.add_block_count(shape.layers)
    writer.add_feed_forward_length(shape.feed_forward_width)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_key_length(head_width)
    writer.add_value_length(head_width)
    writer.add_rope_dimension_count(head_width)
    writer.add_rope_freq_base(shape.rope_base)
    writer.add_layer_norm_rms_eps(1e-5)


def add_vocabulary(writer: gguf.GGUFWriter, template: str) -> list[str]:
    """Returns the text of each token."""
    tokenizer = source_json("tokenizer.json")
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)

    types = [gguf.TokenType.NORMAL] * len(tokens)
    for added in tokenizer["added_tokens"]:
        if added["special"]:
            types[added["id"]] = gguf.TokenType.CONTROL

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_token_merges(source_merges(tokenizer))
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    writer.add_add_bos_token(False)
    writer.add_chat_template(template)
    return tokens


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class RandomTensors:
    """Adds tensors to a model. They are the same on every run."""

    def __init__(self, writer: gguf.GGUFWriter, shape: Shape) -> None:
        self._writer = writer
        self._shape = shape
        self._random = np.random.default_rng(0)

    def weights(self, name: str, *shape: int, gain: float | np.ndarray = 1) -> None:
        inputs = shape[-1]
        values = self._random.standard_normal(shape) * gain / inputs**0.5
        self._writer.add_tensor(name, values.astype(np.float32))

    def norm(self, name: str, width: int = WIDTH) -> None:
        self._writer.add_tensor(f"{name}.weight", np.ones(width, np.float32))

    def recurrence(self, block: str) -> None:
        shape = self._shape
        values = shape.state_heads * shape.state_width
        mixed = values + 2 * shape.state_groups * shape.state_width
        self.weights(f"{block}.attn_qkv.weight", mixed, WIDTH)
        self.weights(f"{block}.attn_gate.weight", values, WIDTH)
        self.weights(f"{block}.ssm_conv1d.weight", mixed, 4)
        self.weights(f"{block}.ssm_dt.bias", shape.state_heads)
        # Slow decay, so that a wrongly restored state still shows in the logits.
        self._writer.add_tensor(f"{block}.ssm_a", np.full(shape.state_heads, -0.01, np.float32))
        self.weights(f"{block}.ssm_beta.weight", shape.state_heads, WIDTH)
        self.weights(f"{block}.ssm_alpha.weight", shape.state_heads, WIDTH)
        self.norm(f"{block}.ssm_norm", shape.state_width)
        self.weights(f"{block}.ssm_out.weight", WIDTH, values)

    def attention(self, block: str, architecture: Architecture) -> None:
        shape = self._shape
        queries = shape.heads * shape.head_width
        # Qwen 3.5 computes a gate along with the query.
        query_width = 2 * queries if architecture is Architecture.QWEN35 else queries
        self.weights(f"{block}.attn_q.weight", query_width, WIDTH, gain=2)
        self.weights(f"{block}.attn_k.weight", shape.kv_heads * shape.head_width, WIDTH)
        self.weights(f"{block}.attn_v.weight", shape.kv_heads * shape.head_width, WIDTH)
        self.weights(f"{block}.attn_output.weight", WIDTH, queries)
        if architecture is not Architecture.LLAMA:
            self.norm(f"{block}.attn_q_norm", shape.head_width)
            self.norm(f"{block}.attn_k_norm", shape.head_width)

    def feed_forward(self, block: str) -> None:
        width = self._shape.feed_forward_width
        experts = (self._shape.experts,) if self._shape.experts else ()
        suffix = "_exps" if experts else ""
        if experts:
            self.weights(f"{block}.ffn_gate_inp.weight", *experts, WIDTH)
        self.weights(f"{block}.ffn_gate{suffix}.weight", *experts, width, WIDTH)
        self.weights(f"{block}.ffn_up{suffix}.weight", *experts, width, WIDTH)
        self.weights(f"{block}.ffn_down{suffix}.weight", *experts, WIDTH, width)


def add_memory_settings(writer: gguf.GGUFWriter, architecture: Architecture, shape: Shape) -> None:
    """Makes the layers between those with full attention recurrent or sliding-window ones."""
    if architecture is Architecture.QWEN35:
        writer.add_rope_dimension_sections([6, 5, 5, 0])
        writer.add_ssm_conv_kernel(4)
        writer.add_ssm_inner_size(shape.state_heads * shape.state_width)
        writer.add_ssm_state_size(shape.state_width)
        writer.add_ssm_time_step_rank(shape.state_heads)
        writer.add_ssm_group_count(shape.state_groups)
        writer.add_uint32("qwen35.full_attention_interval", shape.interval)
    if architecture is Architecture.GEMMA3:
        writer.add_sliding_window(shape.sliding_window)
        writer.add_uint32("gemma3.attention.sliding_window_pattern", shape.interval)
    if shape.experts:
        writer.add_expert_count(shape.experts)
        writer.add_expert_used_count(2)


def is_plain_word(token: str) -> bool:
    letters = token.lstrip("Ġ")  # the vocabulary's sign for a space
    return letters.isascii() and letters.isalpha()


def write_random(path: Path, architecture: Architecture, template: str, shape: Shape = TINY) -> None:
    writer = gguf.GGUFWriter(path, architecture.value)
    add_shape(writer, shape)
    tokens = add_vocabulary(writer, template)
    add_memory_settings(writer, architecture, shape)

    tensors = RandomTensors(writer, shape)
    tensors.weights("token_embd.weight", len(tokens), WIDTH)
    # Any other token gets a logit of 0, and so is never among the likeliest.
    only_words = np.array([[is_plain_word(token)] for token in tokens])
    tensors.weights("output.weight", len(tokens), WIDTH, gain=only_words)
    tensors.norm("output_norm")

    for layer in range(shape.layers):
        block = f"blk.{layer}"
        for name in LAYER_NORMS[architecture]:
            tensors.norm(f"{block}.{name}")
        if architecture is Architecture.QWEN35 and (layer + 1) % shape.interval:
            tensors.recurrence(block)
        else:
            tensors.attention(block, architecture)
        tensors.feed_forward(block)
    finish(writer)


def source_tensors(source: str = SOURCE) -> Iterator[tuple[str, np.ndarray]]:
    """Reads the safetensors file itself, because numpy, and so the usual loader, has no bfloat16."""
    raw = source_file("model.safetensors", source)
    index_start = 8
    index_length = int.from_bytes(raw[:index_start], "little")
    data_start = index_start + index_length
    index = json.loads(raw[index_start:data_start])
    index.pop("__metadata__", None)

    for name, entry in index.items():
        start, end = entry["data_offsets"]
        # A bfloat16 is the upper half of a float32.
        upper_halves = np.frombuffer(raw[data_start + start : data_start + end], "<u2")
        values = (upper_halves.astype("<u4") << 16).view("<f4")
        yield name, values.reshape(entry["shape"])


def interleave_halves(tensor: np.ndarray, heads: int) -> np.ndarray:
    """The source's RoPE pairs a head's first half with its second, whereas llama.cpp pairs neighbours."""
    _, columns = tensor.shape
    by_half = tensor.reshape(heads, 2, -1, columns)
    return by_half.swapaxes(1, 2).reshape(tensor.shape)


def add_source_tensors(writer: gguf.GGUFWriter, tensors: Iterable[tuple[str, np.ndarray]], shape: Shape) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, shape.layers)
    q8 = gguf.GGMLQuantizationType.Q8_0
    for source_name, tensor in tensors:
        if "q_proj" in source_name:
            tensor = interleave_halves(tensor, shape.heads)
        if "k_proj" in source_name:
            tensor = interleave_halves(tensor, shape.kv_heads)
        name = names.get_name(source_name, try_suffixes=(".weight",))
        if tensor.ndim == 2:
            writer.add_tensor(name, gguf.quantize(tensor, q8), raw_dtype=q8)
        else:
            writer.add_tensor(name, tensor)


def write_real(path: Path) -> None:
    shape = Shape.of_source(source_json("config.json"))
    writer = gguf.GGUFWriter(path, Architecture.LLAMA.value)
    add_shape(writer, shape)
    add_vocabulary(writer, source_json("tokenizer_config.json")["chat_template"])
    add_source_tensors(writer, source_tensors(), shape)
    finish(writer)


def write_models(folder: Path, template: str) -> None:
    for architecture in Architecture:
        write_random(folder / f"tiny-{architecture}.gguf", architecture, template)
    for name, (architecture, shape) in GEOMETRIES.items():
        write_random(folder / f"geometry-{name}.gguf", architecture, template, shape)
    write_real(folder / "smollm2-q8.gguf")
