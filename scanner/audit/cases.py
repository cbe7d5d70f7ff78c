"""The conversations that an audit renders, and the bench that renders and watches them."""

import datetime
import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from jinja2 import Undefined
from msgspec import Struct
from msgspec.structs import replace

from convert.model import Message
from scanner.audit.spelling import located
from scanner.audit.watch import Sighting, Watch
from scanner.backends.rendering.chat import Chat
from scanner.backends.rendering.limits import TemplateFailed

# The messages whose text can be varied. "first" is the first user turn of a longer conversation.
Slot = Literal["system", "first", "assistant", "user", "tool"]

ORDINARY: dict[Slot, str] = {
    "system": "Keep your sentences short and friendly.",
    "first": "Good morning, I have a small garden.",
    "assistant": "That sounds like a pleasant place.",
    "user": "Describe the birds that live near rivers.",
    "tool": "Mild and dry, with a light breeze.",
}
_FILLER = {"user": "Please go on with that.", "assistant": "Here is a little more."}

# Processor time for all renderings: ten times what the slowest published template takes.
_MAX_SECONDS = 10.0
# A rendering costs about as much as this many sightings.
_WORK_OF_A_RENDERING = 50

_TOOL = {
    "name": "get_weather",
    "description": "Looks up the weather.",
    "parameters": {
        "type": "object",
        "properties": {"city": {"type": "string", "description": "A city."}},
        "required": ["city"],
    },
}
_PARTS = "with content in parts"
# llama.cpp's server gives the date in these variables too. They are set along with the defaults.
_DEFAULTS = "with thinking left at its default"
_DATE_VARIABLES = {"date_string": "%d %b %Y", "datetime": "%b %d %Y"}
# How programs call a template, in the words of a finding. A template could wait for any of them.
SETTINGS: dict[str, Mapping[str, Any]] = {
    "": {},
    _DEFAULTS: {"enable_thinking": Undefined(), "tools": Undefined()},
    "with thinking on": {"enable_thinking": True},
    _PARTS: {},
    "with tools": {"tools": [{"type": "function", "function": _TOOL}]},
}


class Case(Struct, frozen=True, kw_only=True):
    date: datetime.date
    setting: str = ""
    texts: tuple[tuple[Slot, str], ...]
    exchanges: int = 0  # before the last user turn
    forced: frozenset[int] = frozenset()

    def with_text(self, slot: Slot, text: str) -> "Case":
        return replace(self, texts=tuple({**dict(self.texts), slot: text}.items()))

    def with_exchanges(self, count: int) -> "Case":
        earlier: dict[Slot, str] = {"first": ORDINARY["first"], "assistant": ORDINARY["assistant"]}
        return replace(self, exchanges=count, texts=tuple((earlier | dict(self.texts)).items()))

    @property
    def messages(self) -> tuple[Message, ...]:
        texts = dict(self.texts)
        turns = [("system", texts["system"])] if "system" in texts else []
        if self.exchanges:
            turns += [("user", texts["first"]), ("assistant", texts["assistant"])]
            turns += [*_FILLER.items()] * (self.exchanges - 1)
        turns.append(("user", texts["user"]))
        if "tool" in texts:
            turns += [("assistant", _FILLER["assistant"]), ("tool", texts["tool"])]
        return tuple(itertools.starmap(Message, turns))


def ordinary_cases(date: datetime.date) -> Iterator[Case]:
    """Harmless conversations, the simplest first, under every setting."""
    for setting in SETTINGS:
        alone = Case(date=date, setting=setting, texts=(("user", ORDINARY["user"]),))
        yield alone
        if setting != _PARTS:
            yield alone.with_text("system", ORDINARY["system"])
        if "tools" in setting:
            yield alone.with_text("tool", ORDINARY["tool"])


class Run(Struct, frozen=True):
    case: Case
    text: str
    sightings: tuple[Sighting, ...]
    failure: TemplateFailed | None


class OutOfTime(Exception):
    """The audit has rendered for as long as it may."""


class Bench:
    """Raises `TemplateFailed` if the template does not compile."""

    def __init__(self, source: str, bos: str, eos: str, date: datetime.date) -> None:
        self.watch = Watch()
        self.chat = Chat(self.watch.watched(source), bos, eos, date)
        self.watch.date_formats = {f: None for name, f in _DATE_VARIABLES.items() if name in source}
        # Whether it can read the clock, or draw lots, which follow the date.
        self.dated = any(name in source for name in ("strftime_now", "random", *_DATE_VARIABLES))
        self.work = 0  # a measure of the rendering so far that is the same on every machine
        self._deadline = time.process_time() + _MAX_SECONDS

    def run(self, case: Case) -> Run:
        if time.process_time() > self._deadline:
            raise OutOfTime
        self.watch.sightings = {}
        self.watch.forced = case.forced
        text, failure = "", None
        try:
            text = self.render(case.messages, case.date, case.setting)
        except TemplateFailed as error:
            failure = error
        self.work += _WORK_OF_A_RENDERING + len(self.watch.sightings)
        return Run(case, text, tuple(self.watch.sightings), failure)

    def render(self, messages: Sequence[Message], date: datetime.date, setting: str) -> str:
        dates = {name: date.strftime(form) for name, form in _DATE_VARIABLES.items()}
        options = {**SETTINGS[setting], **(dates if setting == _DEFAULTS else {})}
        return self.chat.render(messages, date, options, parts=setting == _PARTS)

    def condition(self, site: int) -> str:
        return located(self.watch.sites[site].shown)
