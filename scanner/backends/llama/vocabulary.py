"""Text to tokens and back, for one loaded model."""

import ctypes
import re
from collections.abc import Iterable

import llama_cpp

from scanner.backends.llama.protocol import BREAK, any_of

_SPECIAL = llama_cpp.LLAMA_TOKEN_ATTR_CONTROL | llama_cpp.LLAMA_TOKEN_ATTR_UNKNOWN


class Vocabulary:
    def __init__(self, model: llama_cpp.llama_model_p, stop_tokens: Iterable[int]) -> None:
        vocab = llama_cpp.llama_model_get_vocab(model)
        assert vocab is not None
        self._vocab = vocab
        self._pieces: dict[int, bytes] = {}
        self.size = llama_cpp.llama_vocab_n_tokens(vocab)
        self.control = frozenset(t for t in range(self.size) if self._has(t, _SPECIAL))
        self.control_by_text = {text: t for t in self.control if (text := self.text(t))}
        self._control_pattern = re.compile(f"({any_of(self.control_by_text)})")
        self._stop_tokens = frozenset(stop_tokens)
        self.bos = self.text(llama_cpp.llama_vocab_bos(vocab))
        self.adds_bos = bool(llama_cpp.llama_vocab_get_add_bos(vocab))
        self.eos = self.text(llama_cpp.llama_vocab_eos(vocab))

    def added(self) -> list[str]:
        kind = llama_cpp.LLAMA_TOKEN_ATTR_USER_DEFINED
        return [self.text(token) for token in range(self.size) if self._has(token, kind)]

    def ends(self, token: int) -> bool:
        return token in self._stop_tokens or llama_cpp.llama_vocab_is_eog(self._vocab, token)

    def piece(self, token: int) -> bytes:
        if token not in self._pieces:
            size = -llama_cpp.llama_token_to_piece(self._vocab, token, b"", 0, 0, True)
            buffer = ctypes.create_string_buffer(size)
            llama_cpp.llama_token_to_piece(self._vocab, token, buffer, size, 0, True)
            self._pieces[token] = buffer.raw
        return self._pieces[token]

    def text(self, token: int) -> str:
        return self.piece(token).decode(errors="replace") if token >= 0 else ""

    def prompt(self, rendered: str) -> list[int]:
        """A rendered prompt. No BOS is added: the template has written any that the model needs."""
        if BREAK not in rendered:
            return self._tokenize(rendered, special=True)
        # Split only at the template's own control tokens, and tokenize each run between them whole.
        parts = self._control_pattern.split(rendered)
        controls = [self.control_by_text[text] for text in parts[1::2]]
        tokens: list[int] = []
        for index, run in enumerate(parts[::2]):
            if index and self._has(controls[index - 1], llama_cpp.LLAMA_TOKEN_ATTR_RSTRIP):
                run = run.lstrip()
            tokens += self.plain(run.replace(BREAK, "")) + controls[index : index + 1]
        return tokens

    def plain(self, text: str) -> list[int]:
        return self._tokenize(text, special=False)

    def _has(self, token: int, attributes: int) -> bool:
        return bool(llama_cpp.llama_vocab_get_attr(self._vocab, token) & attributes)

    def _tokenize(self, text: str, *, special: bool) -> list[int]:
        data = text.encode(errors="replace")
        # SentencePiece may add a space, and may spell each space as three bytes.
        room = 3 * len(data) + 8
        buffer = (llama_cpp.llama_token * room)()
        count = llama_cpp.llama_tokenize(self._vocab, data, len(data), buffer, room, False, special)
        return buffer[:count]
