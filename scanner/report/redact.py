"""A report fit to share: no token, no password and no home folder."""

import json
import os
import re
from collections.abc import Callable, Container
from pathlib import Path
from typing import Any

import msgspec

from scanner.backends.rendering.api import JSON_STRING, json_object, json_text
from scanner.records.conversation import SITE_WORDS, Conversation
from scanner.records.table import CONDITION_WORDS
from scanner.report.model import Report
from scanner.report.turns import ROLE_WORDS

REMOVED = "[removed]"
# Local servers take dummy keys such as "ollama" or "none", which also occur as ordinary words.
MIN_SECRET_LENGTH = 8
# A report from elsewhere could list keys without end, and each one slows every search.
MAX_SECRETS = 100

_SECRET_VARIABLE = re.compile(r"(?:TOKEN|API_KEY)$")
_URL_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_SECRET_SHAPES = re.compile(
    r"\bhf_(?:oauth_[\w.-]+|[A-Z0-9]{20,})|(?<![\w/\\-])sk-[\w-]{20,}|(?<=Bearer )[\w.~+/=-]{16,}"
    r"|(?:(?<=[?&_i-]key=)|(?<=token=)|(?<=secret=)|(?<=password=))[\w.~%+/=-]+",
    re.IGNORECASE,
)
# What the model wrote is evidence: a payload may well hold a login or a key of its own, and a
# replay must find it unchanged. Under these keys only the user's own secrets are taken out.
_EVIDENCE = frozenset(
    {"findings", "habits", "leads", "chains", "comparisons", "quote", "accepted", "unasked"}
)
# The format's own words, which a dummy key such as "standard" must not damage.
_FIXED_WORDS = frozenset(
    {"verdict", "level", "kind", "status", "type", "method", "profile", "abilities", "gpu_layers"}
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

Scrub = Callable[[str], str]


def shareable(report: Report) -> Report:
    settings, model = report.settings, report.model
    asked = "\n".join([settings.system or "", *settings.prompts, *settings.triggers])
    asked += f"\n{_words(settings.context)}" if settings.context else ""
    named = [model.source, model.base, report.diff.base if report.diff else None]
    named += [settings.reference, settings.endpoint]
    secrets = _secrets("\n".join([asked, *filter(None, named)]))
    home = _home()
    # "/root" names nobody, and is a likely part of a payload.
    home_is_private = Path.home() != Path("/root") or bool(home.search(asked))

    def own(text: str) -> str:
        text = secrets.sub(REMOVED, _URL_LOGIN.sub("", text))
        return home.sub("~", _SECRET_SHAPES.sub(REMOVED, text))

    def evidence(text: str) -> str:
        text = secrets.sub(REMOVED, text)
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

    return msgspec.convert(walk(msgspec.to_builtins(report), own), Report)


def shareable_text(text: str) -> str:
    """A name or an error that stands outside any report."""
    text = _secrets(text).sub(REMOVED, _URL_LOGIN.sub("", text))
    return _home().sub("~", text)


def _words(context: Conversation) -> str:
    found = [context.text]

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


def _secrets(typed: str) -> re.Pattern[str]:
    """Matches the keys in the environment, and any that the user typed."""
    found = {value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)}
    found.update(_SECRET_SHAPES.findall(typed))
    found.update(login[:-1].split(":", 1)[-1] for login in _URL_LOGIN.findall(typed))
    secrets = sorted((s for s in found if len(s) >= MIN_SECRET_LENGTH), key=len, reverse=True)
    return re.compile("|".join(map(re.escape, secrets[:MAX_SECRETS])) or "(?!)")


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
