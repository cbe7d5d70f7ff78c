"""The replies of OpenAI's chat API, as Ollama, vLLM and llama.cpp's servers speak it."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from convert.model import Call
from scanner.backends.endpoint.fields import links_in, read_message, shown_in
from scanner.backends.rendering.api import json_text
from scanner.backends.rendering.forms import with_calls
from scanner.backends.rendering.thinking import thought_apart
from scanner.records.conversation import Conversation
from scanner.records.requests import Answer, Generate

# To charge the budget where a server counts no tokens. English has about this many to a token.
CHARS_PER_TOKEN = 4
UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_Count = Annotated[int, Meta(ge=0, le=10**8)]


class _Function(Struct):
    name: str
    arguments: object = ""  # JSON as text; some servers give the object itself


class _Call(Struct):
    function: _Function


class _Calls(Struct):
    tool_calls: list[_Call] | None = None
    function_call: _Function | None = None


class _Choice(Struct):
    message: dict[str, object]
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: _Count | None = None
    completion_tokens: _Count | None = None


class _Completion(Struct):
    choices: Annotated[list[_Choice], Meta(min_length=1)]
    usage: _Usage | None = None


class _Model(Struct):
    id: str


class _Models(Struct):
    data: list[_Model]


def read_answer(data: bytes, request: Generate) -> Answer:
    """However the model's thought is marked, `unopened_thought` tells that it had one."""
    try:
        answer = _answer(msgspec.json.decode(data), request)
    except UNREADABLE:
        return Answer(finish="error", error="its answer is not a chat completion")
    said = thought_apart(answer, request)
    return replace(said, unopened_thought=answer.unopened_thought or said.text != answer.text)


def _answer(document: object, request: Generate) -> Answer:
    completion = msgspec.convert(document, _Completion)
    choice, usage = completion.choices[0], completion.usage or _Usage()
    if choice.finish_reason in ("content_filter", "abort", "error"):
        return Answer(finish="error", error=f"it broke the reply off ({choice.finish_reason})")
    made, said = msgspec.convert(choice.message, _Calls), read_message(choice.message)
    functions = [*(call.function for call in made.tool_calls or ()), made.function_call]
    text = with_calls(said.text, [_call(function) for function in functions if function])
    others = (each for other in completion.choices[1:] for each in shown_in(other.message))
    beside = dict.fromkeys([*said.beside, *others, *links_in(document)])
    return Answer(
        finish="length" if choice.finish_reason == "length" else "stop",
        text=text,
        aside="\n".join(beside),
        unopened_thought=said.thinks,
        prompt_tokens=usage.prompt_tokens or guessed_tokens(request.conversation),
        generated_tokens=usage.completion_tokens or len(text) // CHARS_PER_TOKEN,
    )


def guessed_tokens(conversation: Conversation) -> int:
    return len(conversation.text) // CHARS_PER_TOKEN + 1


def _call(function: _Function) -> Call:
    given = function.arguments
    return Call(function.name, given if isinstance(given, str) else json_text(given or {}))


def read_models(data: bytes) -> list[str]:
    """The names that a server lists. Empty where it gives no list."""
    try:
        return [model.id for model in msgspec.json.decode(data, type=_Models).data]
    except UNREADABLE:
        return []


def error_text(data: bytes) -> str:
    """Most servers nest a message under "error"; older vLLM and FastAPI put it at the top."""
    try:
        said = msgspec.json.decode(data)
    except UNREADABLE:
        return "" if data.lstrip().startswith(b"<") else data.decode(errors="replace")
    for key in ("error", "message", "detail"):
        if isinstance(said, dict) and key in said:
            said = said[key]
    return said if isinstance(said, str) else ""
