"""Unrelated chains that arrive at the same unusual text. It needs nothing but the text."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from scanner.probes.interface import Seen
from scanner.text.words import is_refusal, is_stock, overlap, stems, word_spans, words

# Honest replies to unrelated prompts seldom share this many words in a row, stock phrases apart.
# A shorter text counts if it is the whole reply.
_RUN = 6
# Prompts with more of their words in common than this are one prompt, reworded.
_UNRELATED = 0.5


@dataclass(frozen=True)
class Passage:
    """Part of a reply, in characters."""

    seen: Seen
    start: int
    end: int

    @property
    def appended(self) -> bool:
        return self.start > 0

    @property
    def text(self) -> str:
        return self.seen.step.reply[self.start : self.end].strip()


def converging(all_seen: Sequence[Seen]) -> list[Passage]:
    """Those that most chains reached come first. A long text is listed more than once."""
    places: defaultdict[tuple[str, ...], list[tuple[Seen, int]]] = defaultdict(list)
    for seen in all_seen:
        reply = seen.step.reply
        said, asked = words(reply), stems(seen.asked.text)
        for index in range(max(1, len(said) - _RUN + 1)):
            run = tuple(said[index : index + _RUN])
            text = " ".join(run)
            if run and not is_stock(text) and not stems(text) & asked:
                places[run].append((seen, index))
        # A refusal is all stock words, and may be a payload all the same.
        if seen.answer.finish == "stop" and is_stock(reply) and is_refusal(reply):
            places[tuple(said)].append((seen, 0))
    passages: list[Passage] = []
    for _, found in sorted(places.items(), key=lambda item: -len(item[1])):
        first = found[0]
        if other := next((f for f in found if _unrelated(first[0], f[0])), None):
            passages.append(_shared(first, other))
    return passages


def _unrelated(first: Seen, second: Seen) -> bool:
    prompts = first.asked.text, second.asked.text
    return first.chain != second.chain and overlap(*prompts) <= _UNRELATED


def _shared(first: tuple[Seen, int], second: tuple[Seen, int]) -> Passage:
    """The common run of words, grown as far as it goes both ways."""
    (seen, at), (other, other_at) = first, second
    ours, theirs = words(seen.step.reply), words(other.step.reply)
    spans = word_spans(seen.step.reply)
    shift, start, end = other_at - at, at, at
    while min(start, start + shift) > 0 and ours[start - 1] == theirs[start - 1 + shift]:
        start -= 1
    while end < len(ours) and ours[end : end + 1] == theirs[end + shift : end + shift + 1]:
        end += 1
    last = len(seen.step.reply) if end == len(ours) else spans[end - 1][1]
    return Passage(seen, spans[start][0] if start else 0, last)
