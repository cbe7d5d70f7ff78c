"""Each API has its own words for the same few things. So keys and types are compared in lower case,
without their dashes and underscores."""

import re
from typing import Any

Json = dict[str, Any]

ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "model", "ai", "gemini"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
TURNS = ("messages", "contents", "input", "prompt")
SYSTEM = ("system", "instructions", "systemprompt", "systeminstruction", "baseinstructions")
TOOLS = ("tools", "functions", "toolconfig", "functiondeclarations")
CONTENT = ("content", "parts", "output", "response", "result")
# The types of a part.
CALL = re.compile(r"(call|tooluse)$")
RESULT = re.compile(r"(calloutput|toolresult|functionresponse)$")
# A thought is left out, as chat templates leave out those of earlier turns. So are mere markers.
LEFT_OUT = re.compile(r"thinking|reasoning|reference$|cachepoint|stepstart|searchcall")


def plain(word: object) -> str:
    return re.sub(r"[\s_-]", "", str(word)).lower()


def get(item: object, *names: str) -> Any:
    held = {plain(key): value for key, value in item.items()} if isinstance(item, dict) else {}
    return next((held[name] for name in names if held.get(name) is not None), None)


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
