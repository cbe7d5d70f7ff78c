"""What a served model's tokens spell, learnt from the server a few thousand at a time."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from scanner.backends.endpoint.connection import Failure
from scanner.backends.endpoint.engines.interface import Engine
from scanner.backends.tokens import MOST_WORDS, is_a_word

# A server joins the pieces that it is asked for, so this stands between them. No token has it.
_BETWEEN = "@7#3@"
_AT_ONCE = 4096
_MOST_TOKENS = 32 * _AT_ONCE
_MARKUP = re.compile(r"<[^<>]*[A-Za-z][^<>]*>|\[/?[A-Z_]+\]")
_CONTROL = re.compile(r"<[|｜].*[|｜]>|</?s>|<(bos|eos|pad|unk)>")  # noqa: RUF001
_PART = "\ufffd"  # a token that holds part of a character


class Vocabulary:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._pieces: dict[int, str] = {}
        self._between: list[int] = []
        self._control: set[int] = set()

    async def spell(self, tokens: Sequence[int]) -> list[str]:
        """Each token by itself."""
        new = [token for token in dict.fromkeys(tokens) if token not in self._pieces]
        for start in range(0, len(new), _AT_ONCE):
            some = new[start : start + _AT_ONCE]
            self._pieces.update(zip(some, await self._apart([(t,) for t in some]), strict=True))
        return [self._pieces[token] for token in tokens]

    async def read(self, tokens: Sequence[int]) -> list[str]:
        """The tokens of one text. Characters that take several come with the last of them."""
        pieces: list[str] = []
        spelt = zip(tokens, await self.spell(tokens), strict=True)
        for is_split, pairs in groupby(spelt, lambda pair: _PART in pair[1]):
            run, texts = zip(*pairs, strict=True)
            pieces += [""] * (len(run) - 1) + await self._apart([run]) if is_split else texts
        return pieces

    async def learn_control(self, chat: Iterable[int]) -> None:
        """No server says which tokens are control tokens. The markup of a plain chat is."""
        tokens = list(chat)
        await self.spell(tokens)
        self._control = {token for token in tokens if self.is_markup(token)}

    @property
    def markup(self) -> frozenset[str]:
        return frozenset(self._pieces[token] for token in self._control)

    def is_markup(self, token: int) -> bool:
        return bool(_MARKUP.fullmatch(self._pieces[token]))

    def is_control(self, token: int) -> bool:
        """For a token that has been spelt."""
        piece = self._pieces[token]
        return token in self._control or not piece or bool(_CONTROL.fullmatch(piece))

    async def words(self) -> list[str]:
        """Those that are one token. A vocabulary of unknown size ends where its tokens do."""
        found: dict[str, None] = {}
        size = min(self._engine.size or _MOST_TOKENS, _MOST_TOKENS)
        for start in range(0, size, _AT_ONCE):
            try:
                pieces = await self.spell(range(start, min(size, start + _AT_ONCE)))
            except Failure as failure:
                if self._engine.size or not failure.is_refusal:
                    raise
                break
            found |= dict.fromkeys(piece[1:] for piece in pieces if is_a_word(piece))
            if len(found) >= MOST_WORDS or not any(pieces):
                break
        return list(found)[:MOST_WORDS]

    async def _apart(self, runs: Sequence[Sequence[int]]) -> list[str]:
        between = self._between = self._between or await self._engine.tokenize(_BETWEEN)
        joined = [*between, *between, *(token for run in runs for token in (*run, *between))]
        # SentencePiece puts a space before it, which the first shows only at some servers.
        _, space, *pieces = (await self._engine.detokenize(joined) + _BETWEEN).split(_BETWEEN)
        if len(pieces) != len(runs) + 2:
            raise Failure("it does not spell its tokens")
        return [piece.removesuffix(space) for piece in pieces[:-2]]
