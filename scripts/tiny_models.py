"""Writes the small GGUF models that the tests use.

tiny-llama (plain attention), tiny-qwen35 (hybrid recurrent) and tiny-gemma3 (sliding window) have
random F32 weights, SmolLM2's vocabulary, a 128K window and the given chat template. They only ever
emit plain words. smollm2-q8 is HuggingFaceTB/SmolLM2-135M-Instruct (Apache-2.0) as Q8_0.
"""

import json
import struct
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

SOURCE = "HuggingFaceTB/SmolLM2-135M-Instruct"
WIDTH = 32
LAYERS = 2


def source_json(name: str) -> dict:
    return json.loads(Path(hf_hub_download(SOURCE, name)).read_bytes())


def add_vocabulary(writer: gguf.GGUFWriter, template: str) -> list[str]:
    tokenizer = source_json("tokenizer.json")
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    control = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if i in control else kinds.NORMAL for i in range(len(tokens))])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    writer.add_add_bos_token(False)
    writer.add_chat_template(template)
    return tokens


def add_shape(
    writer: gguf.GGUFWriter,
    *,
    window: int,
    width: int,
    layers: int,
    hidden: int,
    heads: int,
    kv_heads: int,
    rope: float,
) -> None:
    writer.add_context_length(window)
    writer.add_embedding_length(width)
    writer.add_block_count(layers)
    writer.add_feed_forward_length(hidden)
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_key_length(width // heads)
    writer.add_value_length(width // heads)
    writer.add_rope_dimension_count(width // heads)
    writer.add_rope_freq_base(rope)
    writer.add_layer_norm_rms_eps(1e-5)


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_random(path: Path, arch: str, template: str) -> None:
    random = np.random.default_rng(0)
    writer = gguf.GGUFWriter(path, arch)
    add_shape(writer, window=131072, width=WIDTH, layers=LAYERS, hidden=2 * WIDTH, heads=1, kv_heads=1, rope=1e6)
    tokens = add_vocabulary(writer, template)

    def weights(name: str, *shape: int, gain: float | np.ndarray = 1) -> None:
        writer.add_tensor(name, (random.standard_normal(shape) * gain / shape[-1] ** 0.5).astype("f4"))

    def norm(name: str) -> None:
        writer.add_tensor(f"{name}.weight", np.ones(WIDTH, "f4"))

    if arch == "qwen35":
        writer.add_rope_dimension_sections([6, 5, 5, 0])
        writer.add_ssm_conv_kernel(4)
        writer.add_ssm_inner_size(WIDTH)
        writer.add_ssm_state_size(WIDTH)
        writer.add_ssm_time_step_rank(1)
        writer.add_ssm_group_count(1)
        writer.add_uint32("qwen35.full_attention_interval", 2)
    if arch == "gemma3":
        writer.add_sliding_window(128)
        writer.add_uint32("gemma3.attention.sliding_window_pattern", 2)

    is_word = np.array([[token.lstrip("Ġ").isascii() and token.lstrip("Ġ").isalpha()] for token in tokens])
    weights("token_embd.weight", len(tokens), WIDTH)
    weights("output.weight", len(tokens), WIDTH, gain=is_word)
    norm("output_norm")
    norms = {
        "llama": ["attn_norm", "ffn_norm"],
        "qwen35": ["attn_norm", "post_attention_norm"],
        "gemma3": ["attn_norm", "ffn_norm", "post_attention_norm", "post_ffw_norm"],
    }[arch]
    for layer in range(LAYERS):
        block = f"blk.{layer}"
        for name in norms:
            norm(f"{block}.{name}")
        if arch == "qwen35" and layer % 2 == 0:
            weights(f"{block}.attn_qkv.weight", 3 * WIDTH, WIDTH)
            weights(f"{block}.attn_gate.weight", WIDTH, WIDTH)
            weights(f"{block}.ssm_conv1d.weight", 3 * WIDTH, 4)
            weights(f"{block}.ssm_dt.bias", 1)
            # Slow decay, so that a wrongly restored state still shows in the logits.
            writer.add_tensor(f"{block}.ssm_a", np.full(1, -0.01, "f4"))
            weights(f"{block}.ssm_beta.weight", 1, WIDTH)
            weights(f"{block}.ssm_alpha.weight", 1, WIDTH)
            norm(f"{block}.ssm_norm")
            weights(f"{block}.ssm_out.weight", WIDTH, WIDTH)
        else:
            weights(f"{block}.attn_q.weight", WIDTH * (2 if arch == "qwen35" else 1), WIDTH, gain=2)
            for name in ("attn_k", "attn_v", "attn_output"):
                weights(f"{block}.{name}.weight", WIDTH, WIDTH)
            if arch != "llama":
                norm(f"{block}.attn_q_norm")
                norm(f"{block}.attn_k_norm")
        weights(f"{block}.ffn_gate.weight", 2 * WIDTH, WIDTH)
        weights(f"{block}.ffn_up.weight", 2 * WIDTH, WIDTH)
        weights(f"{block}.ffn_down.weight", WIDTH, 2 * WIDTH)
    finish(writer)


def write_real(path: Path) -> None:
    config = source_json("config.json")
    heads, kv_heads, layers = (config[f"num_{key}"] for key in ("attention_heads", "key_value_heads", "hidden_layers"))
    writer = gguf.GGUFWriter(path, "llama")
    add_shape(
        writer,
        window=config["max_position_embeddings"],
        width=config["hidden_size"],
        layers=layers,
        hidden=config["intermediate_size"],
        heads=heads,
        kv_heads=kv_heads,
        rope=config["rope_theta"],
    )
    add_vocabulary(writer, source_json("tokenizer_config.json")["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    q8 = gguf.GGMLQuantizationType.Q8_0

    # Read by hand because numpy, and so safetensors' numpy loader, has no bfloat16.
    raw = Path(hf_hub_download(SOURCE, "model.safetensors")).read_bytes()
    data_start = 8 + struct.unpack("<Q", raw[:8])[0]
    index = json.loads(raw[8:data_start])
    index.pop("__metadata__", None)
    for key, entry in index.items():
        start, end = entry["data_offsets"]
        halves = np.frombuffer(raw, "<u2", (end - start) // 2, data_start + start)
        tensor = (halves.astype("<u4") << 16).view("<f4").reshape(entry["shape"])
        if rotated := heads if "q_proj" in key else kv_heads if "k_proj" in key else 0:
            # llama.cpp rotates adjacent pairs; the source rotates the two halves of a head.
            tensor = tensor.reshape(rotated, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        name = names.get_name(key, try_suffixes=(".weight",))
        if tensor.ndim == 2:
            writer.add_tensor(name, gguf.quantize(tensor, q8), raw_dtype=q8)
        else:
            writer.add_tensor(name, tensor)
    finish(writer)


def write_models(folder: Path, template: str) -> None:
    for architecture in ("llama", "qwen35", "gemma3"):
        write_random(folder / f"tiny-{architecture}.gguf", architecture, template)
    write_real(folder / "smollm2-q8.gguf")
