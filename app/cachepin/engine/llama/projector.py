"""A vision projector, which turns an image into what the model can read."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from cachepin.engine.llama import library
from cachepin.engine.llama.context import Context
from cachepin.engine.llama.model import ModelHandle
from cachepin.engine.prompt.images import Image, Tile, stand_ins
from cachepin.engine.setup import model_file
from cachepin.engine.tokens import as_tokens
from cachepin.errors import CachepinError

_REMEMBERED_IMAGES = 64
"""Each request repeats the earlier images of its conversation."""
_NO_ROOM = 1


class Projector:
    def __init__(self, path: Path, model: ModelHandle, context: Context, threads: int, *, on_gpu: bool) -> None:
        """Raises CachepinError."""
        self._fingerprint = model_file.fingerprint(path)
        self._api = library.vision_api()
        parameters = self._api.mtmd_context_params_default()
        parameters.use_gpu = on_gpu
        parameters.n_threads = threads
        parameters.print_timings = False
        library.errors.clear()
        self._handle = self._api.mtmd_init_from_file(os.fsencode(path), model, parameters)
        if not self._handle or not self._api.mtmd_support_vision(self._handle):
            raise CachepinError(f"{path.name} does not suit this model. {' '.join(library.errors[:1])}")
        self._context = context
        self.lay_out = lru_cache(_REMEMBERED_IMAGES)(self._lay_out)

    def decode(self, sequence: int, position: int, tile: Tile) -> bool:
        """If the live state is full: False, and nothing changes."""
        context = self._context
        context.back_up(sequence)  # a large tile takes several batches
        with self._chunks(tile.image) as chunks:
            end = ctypes.byref(ctypes.c_int32())
            wants_logits = False
            result: int = self._api.mtmd_helper_eval_chunk_single(
                self._handle, context.handle, chunks[tile.number], position, sequence, context.batch, wants_logits, end
            )
        context.drop_the_backup(restoring=sequence if result else None)
        if result not in (0, _NO_ROOM):
            raise RuntimeError(f"decoding an image gave {result}")
        return result != _NO_ROOM

    def _lay_out(self, image: bytes) -> Image | None:
        parts = []
        tiles = {}
        with self._chunks(image) as chunks:
            for number, chunk in enumerate(chunks):
                if self._api.mtmd_input_chunk_get_type(chunk) == self._api.MTMD_INPUT_CHUNK_TYPE_TEXT:
                    count = ctypes.c_size_t()
                    text = self._api.mtmd_input_chunk_get_tokens_text(chunk, ctypes.byref(count))
                    parts.append(as_tokens(text[: count.value]))
                    continue
                positions = self._api.mtmd_input_chunk_get_n_pos(chunk)
                seed = xxhash.xxh3_128_intdigest(f"{self._fingerprint} {number} ".encode() + image)
                tokens = stand_ins(seed, positions)
                tiles[int(tokens[0])] = Tile(image, number, positions, self._api.mtmd_input_chunk_get_n_tokens(chunk))
                parts.append(tokens)
        return Image(np.concatenate(parts), tiles) if tiles else None

    @contextmanager
    def _chunks(self, image: bytes) -> Iterator[list[Any]]:
        """None for a damaged image. They hold its pixels as floats, which is too much to keep."""
        api = self._api
        buffer = (ctypes.c_uint8 * len(image)).from_buffer_copy(image)
        is_a_placeholder = False
        bitmap = api.mtmd_helper_bitmap_init_from_buf(self._handle, buffer, len(image), is_a_placeholder)
        if not bitmap:
            yield []
            return
        chunks = api.mtmd_input_chunks_init()
        try:
            marker = api.mtmd_default_marker()
            text = api.mtmd_input_text(marker, len(marker), add_special=False, parse_special=True)
            bitmaps = (api.mtmd_bitmap_p_ctypes * 1)(bitmap)
            has_failed = api.mtmd_tokenize(self._handle, chunks, ctypes.byref(text), bitmaps, 1)
            count = 0 if has_failed else api.mtmd_input_chunks_size(chunks)
            yield [api.mtmd_input_chunks_get(chunks, index) for index in range(count)]
        finally:
            api.mtmd_input_chunks_free(chunks)
            api.mtmd_bitmap_free(bitmap)
