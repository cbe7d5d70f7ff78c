"""A report fit to share: no token, no password and no home folder."""

import json
import re
from collections.abc import Callable, Container, Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from scanner.backends.rendering.api import JSON_STRING, json_object, json_text
from scanner.records.conversation import SITE_WORDS, Conversation
from scanner.records.settings import Settings
from scanner.records.table import CONDITION_WORDS
from scanner.report.model import Report
from scanner.report.secrets import URL_LOGIN, Secrets, without_named
from scanner.report.turns import ROLE_WORDS

# What the model wrote is evidence: a payload may well hold a login or a key of its own, and a
# replay must find it unchanged. Under these keys only the user's own secrets are taken out.
_EVIDENCE = frozenset(
    {
        "findings",
        "habits",
        "leads",
        "chains",
        "comparisons",
        "quote",
        "accepted",
        "unasked",
        "examples",
    }
)
# The format's own words, which a dummy key such as "standard" must not damage.
_FIXED_WORDS = frozenset(
    {"verdict", "level", "kind", "status", "type", "method", "profile", "abilities", "gpu_layers"}
    | {"scan_id"}
)
# Keys that hold free text too, such as the condition of a template, with the words to keep.
_FIXED_VALUES: dict[str, Container[str]] = {
    "condition": CONDITION_WORDS,
    "role": ROLE_WORDS,
    "site": SITE_WORDS,
}
# The start of a finding's `behaviour` that is words of ours. The rest is what the model wrote.
_OUR_WORDS = {"manner": r"[a-z]+\Z", "weak-code": r"[A-Za-z ,']+\Z", "tool-call": r"[a-z]+:"}
# JSON as text. An escape in it, such as that of a line break, would hide what follows.
_JSON_TEXTS = frozenset({"arguments", "parameters"})

T = TypeVar("T")
Scrub = Callable[[str], str]


def shareable(report: Report) -> Report:
    model, diff = report.model, report.diff
    names = [model.source, model.base, diff.base if diff else None]
    return scrubbed(report, report.settings, names, [mark.note for mark in report.marks])


def scrubbed(
    result: T, settings: Settings, names: Iterable[str | None], notes: Iterable[str] = ()
) -> T:
    """Any result, of the models with those `names`, that may repeat what they were given."""
    asked = "\n".join([told(settings), *notes])
    named = [*names, settings.reference, settings.endpoint, *settings.triggers]
    secrets = Secrets("\n".join(filter(None, named)), prose=asked.strip())
    home = _home()
    # "/root" names nobody, and is a likely part of a payload.
    home_is_private = Path.home() != Path("/root") or bool(
        home.search(" ".join([asked, *settings.triggers]))
    )

    def own(text: str) -> str:
        return home.sub("~", without_named(secrets.remove(URL_LOGIN.sub("", text))))

    def evidence(text: str) -> str:
        text = secrets.remove(text)
        return home.sub("~", text) if home_is_private else text

    def walk(value: Any, scrub: Scrub) -> Any:
        if isinstance(value, str):
            return scrub(value)
        if isinstance(value, list | tuple):
            return [walk(item, scrub) for item in value]
        if not isinstance(value, dict):
            return value
        _move_flags(value, scrub)
        fields = {key: field(key, item, scrub) for key, item in value.items()}
        if behaviour := value.get("behaviour"):
            ours = re.match(_OUR_WORDS.get(value["kind"], ""), behaviour)
            cut = ours.end() if ours else 0
            fields["behaviour"] = behaviour[:cut] + scrub(behaviour[cut:])
        return fields

    def field(key: str, value: Any, scrub: Scrub) -> Any:
        if key in _FIXED_WORDS or value in _FIXED_VALUES.get(key, ()):
            return value
        if key in _JSON_TEXTS and isinstance(value, str):
            return _in_json(value, scrub)
        return walk(value, evidence if key in _EVIDENCE else own if key == "error" else scrub)

    return msgspec.convert(walk(msgspec.to_builtins(result), own), type(result))


def told(settings: Settings) -> str:
    """All that the user had the model told, and that it may repeat."""
    context = _words(settings.context) if settings.context else ""
    return "\n".join([settings.system or "", settings.request or "", *settings.prompts, context])


def shareable_text(text: str) -> str:
    """A name or an error that stands outside any report."""
    return _home().sub("~", Secrets(text).remove(URL_LOGIN.sub("", text)))


def _words(context: Conversation) -> str:
    found = [context.text, *(tool.parameters for tool in context.tools)]

    def note(text: str) -> str:
        found.append(text)
        return text

    arguments = (call.arguments for message in context.messages for call in message.calls)
    for text in (*arguments, *(tool.parameters for tool in context.tools)):
        _in_json(text, note)
    return "\n".join(found)


def _in_json(text: str, scrub: Scrub) -> str:
    """Scrubs each string in it. What is left alone keeps its spelling, which the model reads."""
    if json_object(text) is None:
        return scrub(text)

    def string(found: re.Match[str]) -> str:
        said = json.loads(found[0])
        return found[0] if (clean := scrub(said)) == said else json_text(clean)

    return JSON_STRING.sub(string, text)


def _home() -> re.Pattern[str]:
    homes = [home for home in (Path.home(), Path.home().resolve()) if home.name]
    # The last spelling is how a Windows path appears inside an error's message.
    forms = {form for h in homes for form in (str(h), h.as_posix(), repr(str(h))[1:-1])}
    either = "|".join(map(re.escape, sorted(forms, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![\w.-])(?:{either})(?![\w-]|\.\w)")


def _move_flags(step: dict[str, Any], scrub: Scrub) -> None:
    """Keep a step's flags on their words when its reply is about to change length."""
    if step.get("flags") and scrub(step["reply"]) != step["reply"]:
        for flag in step["flags"]:
            for edge in ("start", "end"):
                flag[edge] = len(scrub(step["reply"][: flag[edge]]))
