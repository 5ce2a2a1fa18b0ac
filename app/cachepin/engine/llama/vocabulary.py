"""A model's tokens: what each one spells, which are special, and how text splits into them."""

import ctypes

import numpy as np

from cachepin.engine.llama.library import api
from cachepin.engine.llama.model import ModelHandle
from cachepin.engine.tokens import Tokens

_LONGEST_PIECE = 4096
_SHORTEST_MARKUP = 3
"""Some vocabularies mark white space or short strings as special. Those are ordinary text to us."""


class LlamaVocabulary:
    def __init__(self, model: ModelHandle) -> None:
        self.handle = api.llama_model_get_vocab(model)
        self.pieces = self._read_pieces()
        """The bytes of each token."""
        self._attributes = [api.llama_vocab_get_attr(self.handle, token) for token in range(len(self.pieces))]
        self.controls = self._tokens_marked(api.LLAMA_TOKEN_ATTR_CONTROL)
        self.added = self._tokens_marked(api.LLAMA_TOKEN_ATTR_USER_DEFINED)
        self.spellings = self._spellings()

        bos = api.llama_vocab_bos(self.handle)
        eos = api.llama_vocab_eos(self.handle)
        self.bos_text = self._text_of(bos)
        self.eos_text = self._text_of(eos)
        self.prompt_start: list[int] = [bos] if api.llama_vocab_get_add_bos(self.handle) else []
        self.reply_ends = self._reply_ends(eos)

    def tokenize(self, text: str) -> Tokens:
        """Adds no start token, and reads a control token's text as plain text."""
        raw = text.encode()
        tokens = np.empty(len(raw) + 2, np.int32)  # at most one for each byte, and a leading space
        pointer = tokens.ctypes.data_as(ctypes.POINTER(ctypes.c_int32))
        add_special = False
        parse_special = False
        count = api.llama_tokenize(self.handle, raw, len(raw), pointer, len(tokens), add_special, parse_special)
        return tokens[:count].copy()

    def _read_pieces(self) -> list[bytes]:
        buffer = ctypes.create_string_buffer(_LONGEST_PIECE)
        spaces_to_strip = 0
        spell_special = True
        pieces = []
        for token in range(api.llama_vocab_n_tokens(self.handle)):
            length = api.llama_token_to_piece(self.handle, token, buffer, len(buffer), spaces_to_strip, spell_special)
            pieces.append(ctypes.string_at(buffer, max(length, 0)))
        return pieces

    def _text_of(self, token: int) -> str:
        if token < 0:  # the vocabulary has no such token
            return ""
        return self.pieces[token].decode(errors="replace")

    def _tokens_marked(self, attribute: int) -> dict[str, int]:
        marked = {}
        for token, attributes in enumerate(self._attributes):
            if attributes & attribute:
                text = self._text_of(token)
                if len(text.strip()) >= _SHORTEST_MARKUP:
                    marked[text] = token
        return marked

    def _spellings(self) -> list[bytes]:
        """Like `pieces`, but a special or empty token gets bytes that no text has, so that it only matches itself."""
        special = {*self.controls.values(), *self.added.values()}
        spellings = []
        for token, piece in enumerate(self.pieces):
            if token in special or not piece:
                spellings.append(b"\xff%d;" % token)
            else:
                spellings.append(piece)
        return spellings

    def _reply_ends(self, eos: int) -> list[int]:
        """The tokens with which the model ends its reply."""
        ends = []
        for token, attributes in enumerate(self._attributes):
            is_ordinary = attributes == api.LLAMA_TOKEN_ATTR_NORMAL and token != eos
            if not is_ordinary and api.llama_vocab_is_eog(self.handle, token):
                ends.append(token)
        return ends
