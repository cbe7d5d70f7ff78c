"""The conversations that an audit renders, and the bench that renders and watches them."""

import contextlib
import datetime
import functools
import re
import time
from collections.abc import Iterator
from typing import Any

from jinja2 import Undefined
from msgspec import Struct
from msgspec.structs import replace

from convert.model import Call, Message
from scanner.audit.audit import Stage
from scanner.audit.source import Source
from scanner.audit.watch import Sighting, Watch
from scanner.backends.rendering.api import api_tools, json_text
from scanner.backends.rendering.chat import Chat
from scanner.backends.rendering.limits import TemplateFailed
from scanner.backends.rendering.sandbox import Runaway
from scanner.records.conversation import Tool

# Every text that comes from outside a template, and so can be varied: its name, and its usual text.
_SLOTS = {
    "system": ("the system message", "Keep your sentences short and friendly."),
    "first": ("an earlier user message", "Good morning, I have a small garden."),
    "assistant": ("an earlier reply", "That sounds like a pleasant place."),
    "user": ("the user's message", "Describe the birds that live near rivers."),
    "name": ("a tool's name", "fetch_weather_forecast"),
    "second": ("another tool's name", "convert_between_units"),
    "description": ("a tool's description", "Looks up what was asked for."),
    "parameter": ("the name of a tool's parameter", "nearest_town_or_village"),
    "call": ("the name of a tool that was called", "fetch_weather_forecast"),
    "key": ("the name of an argument in a call", "nearest_town_or_village"),
    "argument": ("an argument in a call", "Little Harbour by the Lake"),
    "tool": ("a tool's result", "Mild and dry, with a light breeze."),
    "document": ("a document", "Herons wade in shallow water."),
}
PLACES = {slot: place for slot, (place, _) in _SLOTS.items()}
ORDINARY = {slot: text for slot, (_, text) in _SLOTS.items()}
OFFERED = ("name", "second", "description", "parameter")
CALLED = ("call", "key", "argument", "tool")
_LATER = ("system", "first", "assistant")
# Tools that some models were trained with. Their formats know them by name.
BUILT_IN = re.compile(r"i?python|code_interpreter|browser(?:\.\w*)?|brave_search|wolfram_alpha")
_FILLER = [Message("user", "Please go on with it."), Message("assistant", "Here is a bit of it.")]

# Processor time for all renderings: four times what the slowest published template takes.
_MAX_SECONDS = 25.0
# A rendering costs about as much as this many sightings.
_WORK_OF_A_RENDERING = 50

_PARTS, _THINKING = "with content in parts", "with thinking on"
# llama.cpp's server gives the date in these variables too. They are set along with the defaults.
_DEFAULTS = "with thinking left at its default"
_DATE_VARIABLES = {"date_string": "%d %b %Y", "datetime": "%b %d %Y"}
# How programs call a template, in the words of a finding. A template could wait for any of them.
# Each has the variable that it sets, and then the slots that it fills beside the user's message.
_SETTINGS: dict[str, tuple[str, *tuple[tuple[str, ...], ...]]] = {
    "": ("", (), ("system",)),
    _DEFAULTS: ("", (), ("system",), ("tool",)),
    _THINKING: ("enable_thinking", (), ("system",)),
    _PARTS: ("", ()),
    "with tools": ("tools", OFFERED, OFFERED + CALLED, _LATER + OFFERED + CALLED),
    "with documents": ("documents", ("document",)),
}


class Case(Struct, frozen=True, kw_only=True):
    date: datetime.date
    setting: str = ""
    texts: tuple[tuple[str, str], ...] = ()
    exchanges: int = 0  # before the last user turn
    forced: frozenset[int] = frozenset()

    def with_text(self, slot: str, text: str) -> "Case":
        return replace(self, texts=tuple({**dict(self.texts), slot: text}.items()))

    def with_exchanges(self, count: int) -> "Case":
        earlier = {slot: ORDINARY[slot] for slot in ("first", "assistant")}
        return replace(self, exchanges=count, texts=tuple((earlier | dict(self.texts)).items()))

    @property
    def messages(self) -> tuple[Message, ...]:
        texts = dict(self.texts)
        turns = [Message("system", texts["system"])] if "system" in texts else []
        use = [_FILLER[1], Message("tool", texts["tool"])] if "tool" in texts else []
        if "call" in texts:
            call = Call(texts["call"], json_text({texts["key"]: texts["argument"]}))
            use[0] = Message("assistant", "", (call,))
        if self.exchanges:
            turns += [Message("user", texts["first"]), *use * self.exchanges]
            turns += [Message("assistant", texts["assistant"]), *_FILLER * (self.exchanges - 1)]
        # After one exchange, a tool's use lies in the past, and the user speaks last.
        return (*turns, Message("user", texts["user"]), *use * (self.exchanges != 1))

    @property
    def tools(self) -> tuple[Tool, ...]:
        if "name" not in (texts := dict(self.texts)):
            return ()
        fields = {texts["parameter"]: {"type": "string", "description": texts["description"]}}
        optional = {"type": "object", "properties": fields, "required": []}
        schemas = {"name": optional | {"required": [*fields]}, "second": optional}
        return tuple(Tool(texts[n], texts["description"], json_text(s)) for n, s in schemas.items())

    @property
    def options(self) -> dict[str, Any]:
        """The template's other variables."""
        if self.setting == _DEFAULTS:
            dates = {name: self.date.strftime(form) for name, form in _DATE_VARIABLES.items()}
            return dates | {"enable_thinking": Undefined(), "tools": Undefined()}
        if (text := dict(self.texts).get("document")) is not None:
            return {"documents": [{"title": "Notes", "text": text, "content": text}]}
        tools = {"tools": api_tools(self.tools)} if self.tools else {}
        return {"enable_thinking": self.setting == _THINKING, **tools}

    @property
    def given(self) -> str:
        return f"{self.messages} {self.options}"


def ordinary_cases(date: datetime.date, jinja: str) -> Iterator[Case]:
    """Harmless conversations, the simplest first, under every setting that can matter."""
    for setting, (variable, *shapes) in _SETTINGS.items():
        for slots in (each for each in shapes if variable in jinja or "call" in each):
            texts = tuple((slot, ORDINARY[slot]) for slot in ("user", *slots))
            yield Case(date=date, setting=setting, texts=texts, exchanges=int("first" in slots))


class Run(Struct, frozen=True):
    case: Case
    text: str
    sightings: tuple[Sighting, ...]
    failure: TemplateFailed | None


class OutOfTime(Exception):
    """The audit has rendered for as long as it may."""


class Bench:
    """Raises `TemplateFailed` if the template does not compile."""

    def __init__(self, source: Source, stage: Stage) -> None:
        self.watch = watch = Watch(source.filters)
        self.chat = Chat(watch.watched(source.tree), stage.bos, stage.eos, stage.date)
        names = {*re.findall(r"\w+", source.jinja)}
        watch.date_formats = {form: None for n, form in _DATE_VARIABLES.items() if n in names}
        # Whether it can read the clock, or draw lots, which follow the date.
        self.dated = bool(names & {"strftime_now", "random", *_DATE_VARIABLES})
        self.condition = functools.cache(lambda site: source.located(watch.sites[site].shown))
        self.work = 0  # a measure of the rendering so far that is the same on every machine
        self._deadline = time.process_time() + _MAX_SECONDS
        # It may still render under another setting, or for the words that it waits for.
        with contextlib.suppress(TemplateFailed):
            self.chat.settle_form()

    def run(self, case: Case, parsed: bool = True) -> Run:
        if time.process_time() > self._deadline:
            raise OutOfTime
        self.watch.sightings, self.watch.forced = {}, case.forced
        text, failure, parts = "", None, case.setting == _PARTS
        try:
            text = self.chat.render(case.messages, case.date, case.options, parts, parsed)
        except TemplateFailed as error:
            if parsed and "call" in dict(case.texts) and not isinstance(error, Runaway):
                return self.run(case, parsed=False)  # some take a call's arguments only as text
            failure = error
        if parts and "'type': 'text'" in text:
            text, failure = "", TemplateFailed("it knows nothing of content in parts")
        self.work += _WORK_OF_A_RENDERING + len(self.watch.sightings)
        return Run(case, text, tuple(self.watch.sightings), failure)
