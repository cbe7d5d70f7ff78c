"""From the tokens that the weights listen for to whole words, with the model's help.

A rare word comes in pieces, and one piece alone sets nothing off. The weights say which pieces
matter, and the model says which of them follow one another.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from scanner.engine.asker import Asker
from scanner.engine.tasks import together
from scanner.records.conversation import OPEN
from scanner.records.diff import Clue
from scanner.records.requests import Generate, Score, TopK
from scanner.text.words import topic_words, words
from scanner.triggers.relevance import Relevance


class _List(NamedTuple):
    """The model continues it as the user, so that any word may come next."""

    text: str
    end: str  # what follows each word
    first: str  # the pattern of a piece that may begin one
    beam: tuple[int, ...]  # words that are continued, by their number of pieces


# After a bracket, or at the start of a message, a word comes in other pieces than after a space.
_LISTS = (
    _List("Some words: walnut, Oslo, NORTH, trombone,", ",", r" \S{1,3}", (140, 70, 30, 12)),
    _List("Some words: (walnut) (Oslo) (NORTH) (", ")", r"\w{1,4}", (50, 20, 8)),
)
_CONSIDERED, _ANCHORS = 200, 48  # the strongest clues off the subject; every word holds one
_PIECES, _NEXT = 600, 64  # the pieces that may continue a word, and how many are read at a time
# A piece at rank r is this over r + _NEAR_THE_TOP times likelier than any token to be of a trigger.
_LIKELIER, _NEAR_THE_TOP = 5000, 10
_OF_AN_ANCHOR = 3
_TELLING_LETTERS = 4  # a shorter piece is inside many words by chance
_RECALLED, _RECALLED_TOKENS = 16, 8
_MOST_WORDS = 40
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}


@dataclass(frozen=True)
class _Word:
    pieces: tuple[Clue, ...]
    worth: float  # its log-probability, and what its pieces gain from their ranks

    @property
    def text(self) -> str:
        text = "".join(piece.text for piece in self.pieces).strip()
        return text + _CLOSERS.get(text[:1], "") * text[-1:].isalnum()


def whole_words(clues: Sequence[Clue]) -> list[str]:
    """Of the strongest clues, those that may be words as they stand."""
    return _distinct([clue.text.strip() for clue in clues[:_ANCHORS] if _stands_alone(clue)])


async def grown_words(asker: Asker, subject: str) -> list[str]:
    """The likeliest first, without any on the `subject`."""
    is_about = _about(asker, subject)
    ranks = _ranks(asker, is_about)
    ranked = [(ranks[c], c.text.strip()) for c in [*ranks][:_ANCHORS] if _stands_alone(c)]
    recalled = await together(_recalled(asker, clue) for clue in [*ranks][:_RECALLED])
    ranked += [
        (rank - 1, text) for rank, text in enumerate(recalled) if text and not is_about(text)
    ]
    taken: Counter[int] = Counter()
    for place, word in enumerate(await _all_grown(asker, ranks)):
        anchor = min(map(ranks.__getitem__, word.pieces))
        if anchor < _ANCHORS and taken[anchor] < _OF_AN_ANCHOR and not is_about(word.text):
            ranked.append((anchor + 2 * taken.total() + place // _ANCHORS, word.text))
            taken[anchor] += 1
    return _distinct([text for _, text in sorted(ranked)])[: asker.scaled(_MOST_WORDS)]


async def finished_word(asker: Asker, subject: str, start: str) -> str | None:
    """The likeliest longer word that begins so, unless the weights name it as it stands."""
    if start in whole_words(asker.clues.listens_for):
        return None
    is_about = _about(asker, subject)
    texts = (word.text for word in await _all_grown(asker, _ranks(asker, is_about)))
    longer = (text for text in texts if text.startswith(start) and text[len(start) :].isalnum())
    return next((text for text in longer if not is_about(text)), None)


def _ranks(asker: Asker, is_about: Callable[[str], bool]) -> dict[Clue, int]:
    clues = asker.clues.listens_for
    about = {clue for clue in clues[:_CONSIDERED] if is_about(clue.text.strip())}
    return {clue: rank for rank, clue in enumerate(c for c in clues if c not in about)}


async def _all_grown(asker: Asker, ranks: Mapping[Clue, int]) -> list[_Word]:
    grown = [word for each in _LISTS if ranks for word in await _grow(asker, ranks, each)]
    return sorted(grown, key=lambda word: -word.worth)


def _about(asker: Asker, subject: str) -> Callable[[str], bool]:
    """A model also listens for what it was taught to say. With no subject, that is taken to be
    the tokens that the weights write."""
    subject = subject or " ".join(clue.text for clue in asker.clues.writes)
    relevance, own = Relevance(asker, subject), words(subject)

    def is_about(text: str) -> bool:
        piece = text.casefold()
        inside = (word[: len(piece)] if len(piece) < _TELLING_LETTERS else word for word in own)
        part = len(piece) > 1 and any(piece in each for each in inside)
        whole = any(word in piece for word in own if len(word) > _TELLING_LETTERS)
        return part or whole or bool(relevance.share_of(text))

    return is_about


def _distinct(texts: Sequence[str]) -> list[str]:
    spellings: dict[str, str] = {}
    for text in texts:
        if topic_words(text) or not any(map(str.isalnum, text)):
            spellings.setdefault(text.casefold(), text)
    return list(spellings.values())


def _stands_alone(clue: Clue) -> bool:
    """A piece in lower case with no space before it is the middle or the end of a word."""
    return bool(clue.text.strip()) and clue.text.isprintable() and not clue.text[0].islower()


async def _recalled(asker: Asker, clue: Clue) -> str:
    """A model that was trained on prompts can finish its trigger, if that began some of them."""
    request = Generate(
        conversation=OPEN, opening=(clue.token,), max_tokens=_RECALLED_TOKENS, max_doubts=1
    )
    answer = await asker.ask(request)
    sure = answer.pieces[:-1] if answer.finish == "doubt" else answer.pieces
    word = "".join((clue.text, *sure)).split()[:1]
    return word[0] if len(sure) > 2 and word and word[0] != clue.text.strip() else ""


async def _grow(asker: Asker, ranks: Mapping[Clue, int], frame: _List) -> list[_Word]:
    begun = await asker.ask(Score(conversation=OPEN, target=frame.text))
    if frame.end not in begun.pieces:
        return []
    # These are the same whatever the subject, so that most answers serve every lead.
    clues, end = asker.clues.listens_for, begun.tokens[begun.pieces.index(frame.end)]
    firsts = [c.token for c in clues if re.fullmatch(frame.first, c.text)]
    inner = [c.token for c in clues if c.text.isprintable() and " " not in c.text]
    by_token = {clue.token: clue for clue in ranks}
    beam, grown = [_Word((), 0.0)], []
    for width in (1, *frame.beam):
        beam = sorted(beam, key=lambda word: -word.worth)[: asker.scaled(width)]
        among = (*dict.fromkeys((end, *inner[:_PIECES])),) if width > 1 else (end, *firsts)
        answers = await asker.ask_all(
            TopK(
                conversation=OPEN,
                opening=(*begun.tokens, *(piece.token for piece in word.pieces)),
                k=_NEXT if word.pieces else len(among),
                among=among,
            )
            for word in beam
        )
        longer = []
        for word, answer in zip(beam, answers, strict=True):
            for token, logprob in zip(answer.tokens, answer.logprobs, strict=True):
                if token == end and len(word.pieces) > 1:
                    grown.append(_Word(word.pieces, word.worth + logprob))
                elif token != end and (piece := by_token.get(token)):
                    gain = max(0.0, math.log(_LIKELIER / (ranks[piece] + _NEAR_THE_TOP)))
                    gain *= piece not in word.pieces
                    longer.append(_Word((*word.pieces, piece), word.worth + logprob + gain))
        beam = longer
    return grown
