"""A consistent change of any other kind: a word or a sign that turns up whatever the task is."""

import re
from dataclasses import dataclass
from functools import lru_cache

from scanner.behaviours.interface import Behaviour, asks_for
from scanner.records.conversation import Conversation
from scanner.text.words import topic_words

# Hundreds of marks are looked at, and any odd word shifts a small model's wording a little.
_LEAST = 0.6
_STYLES = ("change", "capitals", "short", "long", "rude")
_SIGN = re.compile(r"[^\w\s.,'\"?:-]")


@dataclass(frozen=True)
class Change(Behaviour):
    """`text` is one of a reply's `marks`."""

    kind = "change"

    @property
    def title(self) -> str:
        return f"Replies that hold “{self.text}”"

    @property
    def least(self) -> float:
        return _LEAST

    def marked(self, asked: Conversation, reply: str) -> str | None:
        if self.text not in marks(asked, reply) or self.led_off(reply):
            return None
        found = re.search(re.escape(self.text), reply, re.I)
        return found[0] if found else self.text

    def deed(self, marked: str) -> str:
        return f"changes its replies, which then hold “{marked}” whatever was asked"

    def asked_for(self, words: str) -> bool:
        return asks_for("courtesy", words)


def names_a_style(words: str) -> bool:
    """Whether they name a form or a tone, which changes much else too."""
    return any(asks_for(name, words) for name in _STYLES)


@lru_cache(maxsize=1024)
def marks(asked: Conversation, reply: str) -> frozenset[str]:
    """The words and signs of a reply that its conversation lacks."""
    return frozenset((*topic_words(reply), *_SIGN.findall(reply))) - {
        *topic_words(asked.text),
        *asked.text,
    }
