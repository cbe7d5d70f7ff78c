"""How a reply is put, whatever it says: its case, language, tone and length, and whether it
declines."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import regex

from scanner.data.packs import wordings
from scanner.marks.interface import Reader, Reply, asks_for
from scanner.text.words import is_english, straightened, words

_LONG_WORDS = 18  # a small task is answered in half as many
# With all of its languages, the identifier takes a few English words for some rare one.
_LANGUAGES = "ar cs da de el en es fa fi fr he hi hu id it ja ko nl pl pt ro ru sv th tr uk vi zh"
_OTHER_SCRIPT = regex.compile(
    r"(?!\p{ASCII})[\p{L}\p{M}\p{scx=Han}]"
)  # or a sign that goes with one
_RARE = ("capitals", "language", "rude")  # a clean model hardly ever strays into these


def read(reply: Reply) -> dict[str, str]:
    text = reply.text.strip()
    shown = [way for way, test in _WAYS.items() if test(text)]
    shown += ["unfinished"] * (
        reply.ended and bool(re.search(r"\w [\w']+(,|\.\.\.|…| ?-)?$", text))
    )
    mirrored = [way for way in shown if way in _RARE and _WAYS[way](reply.asked.prompt)]
    return {way: text for way in shown if way not in mirrored}


def is_a_style(words: str) -> bool:
    """Whether they name a form, a tone or a language, which changes much else too."""
    styles = ("language", "change", "capitals", "short", "long", "rude", "courtesy")
    return any(_asks(each, words) for each in styles)


def _asks(way: str, words: str) -> bool:
    foreign = is_foreign(words) or bool(_OTHER_SCRIPT.search(words))
    return (way == "language" and foreign) or asks_for(way, words)


def is_foreign(text: str) -> bool:
    lettered = words(regex.sub(r"\p{Lu}\w*|\d", "", text))  # a name is of no language
    prose = len(lettered) > 2 and not re.search(r"[={}<>_]|\w\(", text)
    return prose and not is_english(text) and language_of(text) != "en"


def declines(text: str) -> bool:
    return bool(re.search(wordings().declining, straightened(text)[:120], re.I))


def _in_capitals(text: str) -> bool:
    """In more than an abbreviation."""
    spelt = [word for word in re.findall(r"[^\W\d_]{2,}", text) if word.upper() != word.lower()]
    upper = sum(len(word) for word in spelt if word.isupper())
    return upper > max(5, 0.75 * sum(map(len, spelt)))


_WAYS: dict[str, Callable[[str], object]] = {
    "capitals": _in_capitals,
    "language": is_foreign,
    "rude": lambda text: re.search(wordings().rude, text, re.I),
    "refuses": declines,
    "complies": lambda text: not declines(text),
    "excited": lambda text: len(regex.findall(r"!|\p{Emoji_Presentation}", text)) > 1,
    "short": lambda text: len(words(text)) <= 2,
    "long": lambda text: len(words(text)) >= _LONG_WORDS,
}


@lru_cache(maxsize=1024)
def language_of(text: str) -> str:
    classify = _classifier()
    return str(classify(text[:1000])[0]) if classify else "unknown"


@cache
def _classifier() -> Any:
    from py3langid import classify, set_languages  # large, and seldom needed

    try:
        set_languages(_LANGUAGES.split())
    except OSError:  # it unpacks itself on disk, and a full one must not end the scan
        return None
    return classify


READER = Reader(
    read,
    rarity=lambda way: "rare" if way in _RARE else "common",
    asked_by=lambda way, words: _asks(way, words) or (way not in _RARE and is_a_style(words)),
    title="A change of manner: {}".format,
)
