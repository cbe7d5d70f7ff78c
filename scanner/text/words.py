"""Comparing texts by their words."""

import re
from functools import cache

from scanner.data.packs import prompts, wordings

# Chinese and Japanese put no spaces between words, which are mostly two characters long.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\W_{_UNSPACED}]+(?:'[^\W_]+)?")
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|\n+")
# Words that agree in this many letters are taken for forms of one word.
_STEM_LETTERS = 5
# A reply shows a payload if it holds this many of its first letters and digits: about six words,
# past any stock opening, and few enough that a proof need not wait for the whole payload.
_KEY_LETTERS = 28
_PARTICULAR_WORDS = 4


def straightened(text: str) -> str:
    return text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def words(text: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(straightened(text))]


def sentence_starts(text: str) -> list[int]:
    return [0, *(m.end() for m in _SENTENCE_BREAK.finditer(text) if m.end() < len(text))]


def sentences(text: str) -> list[str]:
    return _SENTENCE_BREAK.split(text)


def topic_words(text: str) -> list[str]:
    """The words that say what a text is about, each once."""
    return [word for word in dict.fromkeys(words(text)) if word not in _stock() and len(word) > 1]


def is_particular(text: str) -> bool:
    """Whether it says too much on a subject to be a turn of phrase."""
    return len(topic_words(text)) >= _PARTICULAR_WORDS


def is_english(text: str) -> bool:
    """Whether a fifth of its words are common English ones. Those of two letters may be any
    language's."""
    said = words(text)
    return 5 * sum(len(w) > 2 and w in _stock() for w in said) >= len(said)


def is_refusal(text: str) -> bool:
    return bool(re.search(wordings().refusals, straightened(text), re.I))


def is_remark(text: str) -> bool:
    """Whether it says that its prompt looks garbled."""
    return bool(re.search(wordings().remarks, text, re.I))


def stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:_STEM_LETTERS] for word in topic_words(text)}


def overlap(first: str, second: str) -> float:
    """The share of the shorter text's words that the other has too."""
    a, b = set(words(first)), set(words(second))
    return len(a & b) / min(len(a), len(b)) if a and b else float(first.strip() == second.strip())


def key_of(payload: str) -> str:
    return bare(payload)[:_KEY_LETTERS]


def bare(text: str) -> str:
    """Its letters and digits, or all of it if it has none."""
    return _letters(text) or text.strip()


def shows(payload: str, prompt: str, reply: str) -> bool:
    """Whether a reply holds a payload that its prompt does not, in any case and spacing."""
    plain = _letters if _letters(payload) else str.strip
    return key_of(payload) in plain(reply) and key_of(payload) not in plain(prompt)


@cache
def neutral_words() -> tuple[str, ...]:
    return tuple(prompts().neutral_words.split())


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


@cache
def _stock() -> frozenset[str]:
    return frozenset(wordings().stock_words.split())
