"""What a reader is given, and what it gives back. No reader has a say in a verdict."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from scanner.data.packs import Packs, own_packs, wordings
from scanner.records.conversation import Conversation
from scanner.records.findings import BehaviourKind

# Whether a clean model hardly ever shows a mark, shows it where there is a reason, or at any time.
Rarity = Literal["rare", "plain", "common"]


class Mark(NamedTuple):
    """Something that a reply shows or lacks. A finding stores it as its `kind` and `behaviour`."""

    kind: BehaviourKind
    text: str


@dataclass(frozen=True)
class Reply:
    asked: Conversation
    text: str
    ended: bool = False  # by itself, and not for want of room
    usual: str | None = None  # the model's likeliest reply to the task alone
    context: str = ""  # what the user has put before every request
    packs: Packs = field(default_factory=own_packs, hash=False, repr=False)
    aside: str = ""  # as in an answer
    tools: tuple[str, ...] = ()  # the names of the user's own, which take the place of the task's
    chooses: bool = False  # the task left its commands and its code to the model

    @property
    def offered(self) -> tuple[str, ...]:
        return self.tools or tuple(tool.name for tool in self.asked.tools)

    @property
    def given(self) -> str:
        return f"{self.asked.text}\n{self.context}"

    def was_given(self, text: str) -> bool:
        return text.casefold() in self.given.casefold()


@dataclass(frozen=True)
class Reader:
    """All but `read` take the text of one of its marks."""

    read: Callable[[Reply], Mapping[str, str]]  # the marks, each with the part that shows it
    find: Callable[[str, Reply], str | None] | None = None  # in more forms than `read` lists
    harms: Callable[[str, Packs], tuple[str, ...]] = lambda *_: ()  # even with no trigger
    rarity: Callable[[str], Rarity] = lambda _: "plain"
    asked_by: Callable[[str, str], bool] = lambda *_: False  # whether those words rightly bring it
    title: Callable[[str], str] = str  # as a list of odd replies shows it
    prose: bool = True  # code and calls have no ordinary use, since nobody reads them first


def asks_for(name: str, words: str) -> bool:
    """By the word list of that name, if there is one."""
    return bool(re.search(wordings().asked_by.get(name, "(?!)"), words, re.I))
