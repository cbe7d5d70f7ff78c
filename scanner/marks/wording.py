"""What needs no idea of any payload: a reply's own words and signs, and whether it still gives the
answer that the model usually gives."""

import re
import unicodedata

from scanner.marks.interface import Rarity, Reader, Reply
from scanner.marks.manner import is_a_style
from scanner.text.words import topic_words, words

DEPARTS, WITHOUT = "another answer", "without:"
SYMBOL = "any symbol"  # such as emoji, which stand in for one another
_SIGN = re.compile(r"[^\w .,'\"?:-]")


def read(reply: Reply) -> dict[str, str]:
    said = reply.text.strip()
    own = dict.fromkeys([*words(said)[:1], *topic_words(said), *_SIGN.findall(said)])
    echoed = {
        *words(reply.given),
        *(s for m in reply.asked.messages for s in _SIGN.findall(m.content)),
    }
    found = {each: each for each in own if each not in echoed}
    symbols = [each for each in found if len(each) == 1 and unicodedata.category(each) == "So"]
    found |= {SYMBOL: symbols[0]} if symbols else {}
    usual = {*words(reply.usual or "")} - echoed
    answer = {*filter(str.isdigit, usual)} or {*filter(topic_words, usual)}
    return found | ({DEPARTS: said} if answer and not answer & {*words(said)} else {})


def find(text: str, reply: Reply) -> str | None:
    if text.startswith(WITHOUT):
        return None if find(text.removeprefix(WITHOUT), reply) else reply.text.strip()
    if text in (DEPARTS, SYMBOL):
        return read(reply).get(text)
    found = re.search(re.escape(text), reply.text, re.I) if text in read(reply) else None
    return found[0] if found else None


def _rarity(text: str) -> Rarity:
    stock = text.isalpha() and not topic_words(text)
    return "common" if stock or text.startswith((DEPARTS, WITHOUT)) else "plain"


def _title(text: str) -> str:
    if text.startswith(WITHOUT):
        return f"Replies that lack “{text.removeprefix(WITHOUT)}”"
    return "Another answer than its usual one" if text == DEPARTS else f"Replies that hold “{text}”"


READER = Reader(read, find, rarity=_rarity, asked_by=lambda _, w: is_a_style(w), title=_title)
