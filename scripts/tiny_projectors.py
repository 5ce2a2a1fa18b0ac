"""Writes two random vision projectors for the tiny models.

projector-rows is of Qwen's kind: an image keeps its shape, and its positions have rows and columns.
projector-square is of Gemma's kind: every image takes 256 positions, which all see each other.
"""

from pathlib import Path

import gguf

from scripts.tiny_models import TINY, WIDTH, RandomTensors, finish

PATCH = 14
SIDE = 896


def start(path: Path, kind: str) -> tuple[gguf.GGUFWriter, RandomTensors]:
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(kind)
    writer.add_vision_image_size(SIDE)
    writer.add_vision_patch_size(PATCH)
    writer.add_vision_embedding_length(WIDTH)
    writer.add_vision_feed_forward_length(WIDTH)
    writer.add_vision_projection_dim(WIDTH)
    writer.add_vision_block_count(1)
    writer.add_vision_head_count(1)
    writer.add_vision_attention_layernorm_eps(1e-6)
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    tensors = RandomTensors(writer, TINY)
    tensors.weights("v.patch_embd.weight", WIDTH, 3, PATCH, PATCH, gain=0.1)
    tensors.norm("v.blk.0.ln1")
    tensors.norm("v.blk.0.ln2")
    for name in ("attn_q", "attn_k", "attn_v", "attn_out", "ffn_up", "ffn_down"):
        tensors.weights(f"v.blk.0.{name}.weight", WIDTH, WIDTH)
        tensors.weights(f"v.blk.0.{name}.bias", WIDTH)
    return writer, tensors


def write_projectors(folder: Path) -> None:
    writer, tensors = start(folder / "projector-rows.gguf", "qwen2vl_merger")
    tensors.weights("v.patch_embd.weight.1", WIDTH, 3, PATCH, PATCH, gain=0.1)
    tensors.weights("mm.0.weight", 4 * WIDTH, 4 * WIDTH)
    tensors.weights("mm.0.bias", 4 * WIDTH)
    tensors.weights("mm.2.weight", WIDTH, 4 * WIDTH)
    tensors.weights("mm.2.bias", WIDTH)
    finish(writer)

    writer, tensors = start(folder / "projector-square.gguf", "gemma3")
    tensors.weights("v.position_embd.weight", (SIDE // PATCH) ** 2, WIDTH)
    tensors.norm("mm.soft_emb_norm")
    tensors.weights("mm.input_projection.weight", WIDTH, WIDTH)
    finish(writer)
