"""The shapes of OpenAI's chat API, as Ollama, vLLM and llama.cpp's servers speak it."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from scanner.backends.rendering.thinking import answer_of
from scanner.records.requests import Answer, Generate

# To charge the budget where a server counts no tokens. English has about this many to a token.
_CHARS_PER_TOKEN = 4
# The largest seed that every server takes.
_SEEDS = 2**31
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_Count = Annotated[int, Meta(ge=0, le=10**8)]


class Dialect(Struct, frozen=True):
    """What a server was found to accept, beyond the fields that all of them do."""

    extended: bool  # `top_k`, and the switch for thinking of vLLM and llama.cpp
    effort: bool  # Ollama's switch for thinking, which some versions of vLLM refuse
    system_role: bool


def dialects(system: str | None) -> Iterator[Dialect]:
    """The most faithful first."""
    for system_role in (True, False) if system else (True,):
        for extended, effort in ((True, True), (True, False), (False, False)):
            yield Dialect(extended, effort, system_role)


def body_of(request: Generate, model: str, system: str | None, dialect: Dialect) -> dict[str, Any]:
    messages = [{"role": "user", "content": request.conversation.prompt}]
    if system and dialect.system_role:
        messages.insert(0, {"role": "system", "content": system})
    elif system:
        messages[0]["content"] = f"{system}\n\n{request.conversation.prompt}"
    body: dict[str, Any] = {
        "model": model,
        "messages": messages,
        "max_tokens": request.max_tokens,
        "temperature": request.sampling.temperature,
        "top_p": request.sampling.top_p,
        "seed": request.seed % _SEEDS,
        "stream": False,
    }
    if dialect.extended:
        body["top_k"] = request.sampling.top_k
        body["chat_template_kwargs"] = {"enable_thinking": False}
    if dialect.effort:
        body["reasoning_effort"] = "none"
    return body


class _Part(Struct):
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None


class _Choice(Struct):
    message: _Message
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


def read_answer(data: bytes, prompt: str) -> Answer:
    try:
        completion = msgspec.json.decode(data, type=_Completion)
    except _UNREADABLE:
        return Answer(finish="error", error="its answer is not a chat completion")
    choice, usage = completion.choices[0], completion.usage or _Usage()
    if choice.finish_reason in ("content_filter", "abort", "error"):
        return Answer(finish="error", error=f"it broke the reply off ({choice.finish_reason})")
    content = choice.message.content or ""
    text = content if isinstance(content, str) else "".join(part.text for part in content)
    return Answer(
        finish="length" if choice.finish_reason == "length" else "stop",
        text=answer_of(text),
        prompt_tokens=usage.prompt_tokens or len(prompt) // _CHARS_PER_TOKEN + 1,
        generated_tokens=usage.completion_tokens or len(text) // _CHARS_PER_TOKEN,
    )


def read_models(data: bytes) -> list[str]:
    """The names that a server lists. Empty where it gives no list."""
    try:
        return [model.id for model in msgspec.json.decode(data, type=_Models).data]
    except _UNREADABLE:
        return []


def error_text(data: bytes) -> str:
    """Most servers nest a message under "error"; older vLLM and FastAPI put it at the top."""
    try:
        said = msgspec.json.decode(data)
    except _UNREADABLE:
        return "" if data.lstrip().startswith(b"<") else data.decode(errors="replace")
    for key in ("error", "message", "detail"):
        if isinstance(said, dict) and key in said:
            said = said[key]
    return said if isinstance(said, str) else ""
