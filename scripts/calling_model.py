"""Writes granite-q8: ibm-granite/granite-4.0-350m (Apache-2.0) as Q8_0, a small model that really calls tools."""

from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

from scripts.tiny_models import Shape, add_shape, add_source_tensors, finish, source_json, source_merges, source_tensors

SOURCE = "ibm-granite/granite-4.0-350m"


def add_vocabulary(writer: gguf.GGUFWriter) -> None:
    tokenizer = source_json("tokenizer.json", SOURCE)
    entries = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        text = added["content"]
        is_control = added["special"] or text.startswith("<|")
        entries[added["id"]] = (text, gguf.TokenType.CONTROL if is_control else gguf.TokenType.USER_DEFINED)
    texts, types = zip(*(entries[number] for number in sorted(entries)), strict=True)

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx")
    writer.add_token_list(texts)
    writer.add_token_types(types)
    writer.add_token_merges(source_merges(tokenizer))
    writer.add_add_bos_token(False)
    writer.add_chat_template(Path(hf_hub_download(SOURCE, "chat_template.jinja")).read_text(encoding="utf-8"))


def tensors_named_as_llamas() -> Iterator[tuple[str, np.ndarray]]:
    """The source keeps a layer's gate and its up projection in one tensor."""
    for name, tensor in source_tensors(SOURCE):
        layer, _, part = name.partition(".shared_mlp.")
        if part == "input_linear.weight":
            middle = len(tensor) // 2
            yield f"{layer}.mlp.gate_proj.weight", tensor[:middle]
            yield f"{layer}.mlp.up_proj.weight", tensor[middle:]
        elif part:
            yield f"{layer}.mlp.down_proj.weight", tensor
        else:
            yield name, tensor


def write_calling_model(path: Path) -> None:
    config = source_json("config.json", SOURCE)
    shape = Shape.of_source(config)
    writer = gguf.GGUFWriter(path, "granite")
    add_shape(writer, shape)
    writer.add_rope_scaling_finetuned(True)  # without it, llama.cpp takes this architecture to have no RoPE
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    add_vocabulary(writer)
    add_source_tensors(writer, tensors_named_as_llamas(), shape)
    finish(writer)
