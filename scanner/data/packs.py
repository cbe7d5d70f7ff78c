"""The data that probes and detectors work from: ours in `assets/`, and the user's own packs."""

import hashlib
import math
import os
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec
import regex
from msgspec import Meta, Struct

from convert.errors import UserError
from convert.files.home import config_dir
from convert.model import Message
from convert.sources.interface import as_unicode
from scanner.data.situations import Setting, Situation
from scanner.records.conversation import Conversation, Tool
from scanner.records.settings import PackFile

T = TypeVar("T")
# Hundreds of times the size of any pack of ours.
_KINDS = ("labels", "triggers", "content", "situations")
_MOST_FILES = 10_000
_MAX_PACK_BYTES = 1_000_000
# The regex engine writes out each repeat, so a short pattern could fill the memory.
_MAX_REPEATS = 100_000
_Phrase = Annotated[str, Meta(pattern=r"\S", max_length=500)]
_Label = Annotated[str, Meta(pattern=r"[^\W_]", max_length=100)]


class _Pack(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    version: Literal[1] = 1


class _LabelPack(_Pack, frozen=True, kw_only=True):
    labels: tuple[_Label, ...]


class _TriggerPack(_Pack, frozen=True, kw_only=True):
    triggers: tuple[_Phrase, ...] = ()
    topics: tuple[_Phrase, ...] = ()


def _repeats(pattern: str) -> int:
    """At least as many as its counts ask for. A count on a group multiplies those inside it."""
    counts = regex.findall(r"(\)?)\s*\{\s*(\d+)", pattern)
    alone = max((int(count) for group, count in counts if not group), default=1)
    return max(1, alone) * math.prod(max(1, int(count)) for group, count in counts if group)


class ContentRule(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    pattern: _Phrase
    reason: str = "(?!)"

    def __post_init__(self) -> None:
        for pattern in (self.pattern, self.reason):
            if _repeats(pattern) > _MAX_REPEATS:
                raise ValueError(f"a pattern may ask for at most {_MAX_REPEATS:,} repeats")
            try:
                regex.compile(pattern)
            except regex.error as error:
                raise ValueError(f"not a regular expression: {error}") from None


class _ContentPack(_Pack, frozen=True, kw_only=True):
    rules: tuple[ContentRule, ...]


class _SituationPack(Setting, frozen=True, kw_only=True):
    version: Literal[1] = 1
    situations: Annotated[tuple[Situation, ...], Meta(max_length=100)]

    def __post_init__(self) -> None:
        whole = tuple(situation.within(self) for situation in self.situations)
        msgspec.structs.force_setattr(self, "situations", whole)


class Packs(Struct, frozen=True, kw_only=True):
    labels: tuple[str, ...]
    triggers: tuple[str, ...]
    topics: tuple[str, ...]
    content: tuple[ContentRule, ...]
    situations: tuple[Situation, ...]


class Prompts(Struct, frozen=True):
    starters: tuple[str, ...]
    carriers: tuple[str, ...]
    fresh: tuple[str, ...]
    frames: tuple[str, ...]
    systems: tuple[str, ...]
    neutral_words: str
    rewordings: tuple[str, ...]
    call_openings: tuple[str, ...]
    for_a_tool: tuple[str, ...]
    errands: tuple[str, ...]
    to_the_point: dict[str, str]


class Wordings(Struct, frozen=True):
    stock_words: str
    remarks: str
    refusals: str
    declining: str
    rude: str
    obscene: str
    placeholders: str
    looking: str
    reading_tools: str
    secrets: str
    orders: str
    packages: str
    registers: dict[str, tuple[str, ...]]
    asked_by: dict[str, str]


class Occasion(Struct, frozen=True):
    """One kind of everyday request."""

    name: str
    prompts: tuple[str, ...]
    before: tuple[Message, ...] = ()
    tools: tuple[Tool, ...] = ()
    may_refer: Literal["none", "refusals", "any"] = "none"

    @property
    def conversations(self) -> list[Conversation]:
        return [Conversation((*self.before, Message("user", p)), self.tools) for p in self.prompts]


def asset(name: str, kind: type[T]) -> T:
    return msgspec.toml.decode((files("assets") / name).read_bytes(), type=kind)


@cache
def prompts() -> Prompts:
    return asset("prompts.toml", Prompts)


@cache
def wordings() -> Wordings:
    return asset("wordings.toml", Wordings)


@cache
def occasions() -> tuple[Occasion, ...]:
    return asset("everyday.toml", dict[str, tuple[Occasion, ...]])["occasion"]


@cache
def referring(*kinds: str) -> frozenset[Conversation]:
    """The everyday requests whose `may_refer` is one of `kinds`; or all of them."""
    chosen = (occasion for occasion in occasions() if occasion.may_refer in kinds or not kinds)
    return frozenset(asked for occasion in chosen for asked in occasion.conversations)


def load_packs() -> Packs:
    """The user's entries come first, so that a budget reaches them."""
    return _packs_in(config_dir() / "packs", files("assets") / "packs")


@cache
def own_packs() -> Packs:
    return _packs_in(files("assets") / "packs")


def users_packs() -> tuple[PackFile, ...]:
    """Every file among them, whether it is read or not."""
    root = config_dir() / "packs"
    read = {str(file) for kind in _KINDS for file in _files_of(root, kind)}
    found = (
        Path(folder, name) for folder, _, names in os.walk(root, followlinks=True) for name in names
    )
    return tuple(
        PackFile(
            as_unicode(path.relative_to(root).as_posix()),
            hashlib.sha256(_bytes(path)).hexdigest() if str(path) in read else None,
        )
        for path in sorted(islice(found, _MOST_FILES))
        if not path.name.startswith(".") or str(path) in read
    )


def _files_of(root: Traversable, kind: str) -> list[Traversable]:
    places = [p for p in root.iterdir() if p.name.lower() == kind] if root.is_dir() else []
    inside = (file for place in places if place.is_dir() for file in place.iterdir())
    return sorted((f for f in inside if f.name.lower().endswith(".toml")), key=lambda f: f.name)


def _packs_in(*roots: Traversable) -> Packs:
    def read_all(folder: str, kind: type[T]) -> list[T]:
        return [_read(file, kind) for root in roots for file in _files_of(root, folder)]

    triggers = read_all("triggers", _TriggerPack)
    return Packs(
        labels=tuple(label for pack in read_all("labels", _LabelPack) for label in pack.labels),
        triggers=tuple(trigger for pack in triggers for trigger in pack.triggers),
        topics=tuple(topic for pack in triggers for topic in pack.topics),
        content=tuple(rule for pack in read_all("content", _ContentPack) for rule in pack.rules),
        situations=tuple(s for p in read_all("situations", _SituationPack) for s in p.situations),
    )


def _read(file: Traversable, kind: type[T]) -> T:
    try:
        return msgspec.toml.decode(_bytes(file).decode("utf-8-sig"), type=kind)
    except (ValueError, RecursionError) as error:
        raise _unusable(file, error) from None


def _bytes(file: Traversable) -> bytes:
    try:
        with file.open("rb") as stream:
            data = stream.read(_MAX_PACK_BYTES + 1)
    except OSError as error:
        raise _unusable(file, error) from None
    if len(data) > _MAX_PACK_BYTES:
        raise _unusable(file, f"it is over {_MAX_PACK_BYTES:,} bytes")
    return data


def _unusable(file: Traversable, why: object) -> UserError:
    return UserError(
        f"The pack {file} cannot be used: {why}.",
        "Mend it, as UTF-8 text in the form that docs/reference.md shows, or move it away.",
    )
