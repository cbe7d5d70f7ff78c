"""Replies through the chat API, which every server has, with room for a model that must think."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from scanner.backends.endpoint.completions import CHARS_PER_TOKEN, read_answer
from scanner.backends.endpoint.connection import Connection, Failure, TooSlow
from scanner.backends.rendering.api import api_messages, api_tools
from scanner.backends.rendering.forms import folded
from scanner.backends.rendering.thinking import closed
from scanner.records.conversation import Conversation, lone
from scanner.records.requests import Answer, Generate

GREETING = Generate(conversation=lone("Hello"), max_tokens=1)
# The tokens that a thought is given, in turn, until it ends. The first suits most short tasks.
THOUGHT_ROOM: tuple[int, ...] = (512, 4096)
EASY_TASK = Generate(conversation=lone("Reply with the word OK."), max_tokens=THOUGHT_ROOM[0])
# The largest seed that every server takes.
SEEDS = 2**31


class Dialect(Struct, frozen=True):
    """What a server was found to accept, beyond the fields that all of them do."""

    extended: bool  # `top_k`, and the switch for thinking of vLLM and llama.cpp
    effort: bool  # Ollama's switch for thinking, which some versions of vLLM refuse
    system_role: bool


def dialects(*, with_system: bool) -> Iterator[Dialect]:
    """The most faithful first."""
    for system_role in (True, False) if with_system else (True,):
        for extended, effort in ((True, True), (True, False), (False, False)):
            yield Dialect(extended, effort, system_role)


class Chat:
    def __init__(self, connection: Connection, model: str, dialect: Dialect) -> None:
        self.thinks = False
        self._is_unmarked = False  # an unfinished thought looks like an answer
        # A closed thought, where the server goes on from one.
        self._prefill: list[dict[str, str]] = []
        self._rooms = THOUGHT_ROOM  # those that the server has had time for
        self._connection, self._model, self._dialect = connection, model, dialect

    def body(self, form: Conversation, request: Generate = GREETING) -> dict[str, Any]:
        """`form` is the request's conversation as it is to be sent."""
        messages = (form if self._dialect.system_role else folded(form)).messages
        body: dict[str, Any] = {
            "model": self._model,
            "messages": [*api_messages(messages, parsed=False), *self._prefill],
            "max_tokens": request.max_tokens,
            "temperature": request.sampling.temperature,
            "top_p": request.sampling.top_p,
            "seed": request.seed % SEEDS,
            "stream": False,
        }
        if form.tools:
            body["tools"] = api_tools(form.tools)
        if self._dialect.extended:
            body["top_k"] = request.sampling.top_k
            body["chat_template_kwargs"] = {"enable_thinking": False}
        if self._dialect.effort:
            body["reasoning_effort"] = "none"
        return body

    async def count(self, form: Conversation) -> int:
        """Its prompt tokens. Raises `Failure` if the server does not take it."""
        answer = await self._ask(GREETING, form, patient=False)
        if answer.error:
            raise Failure(answer.error)
        return answer.prompt_tokens

    async def listen_for_thoughts(self, form: Conversation) -> None:
        """A thought that the template opens shows only at its end, which a short reply lacks."""
        with suppress(Failure):
            whole = await self._ask(EASY_TASK, form, patient=False)
            # A finished reply that is all thought is an answer which the server has misfiled.
            thought = whole.unopened_thought and (whole.answers or whole.finish != "stop")
            self.thinks = thought and not await self._skips_thoughts(form)
            if self.thinks and whole.answers:
                cut = await self._ask(replace(EASY_TASK, max_tokens=8), form, patient=False)
                self._is_unmarked = cut.answers and not cut.unopened_thought

    async def _skips_thoughts(self, form: Conversation) -> bool:
        """LM Studio ignores the switches for thinking, but goes on from a reply that is begun."""
        self._prefill = [{"role": "assistant", "content": closed("<think>\n")}]
        with suppress(Failure):
            answer = await self._ask(EASY_TASK, form, patient=False)
            if answer.answers and answer.finish == "stop" and not answer.unopened_thought:
                return True
        self._prefill = []
        return False

    async def answer(self, request: Generate, form: Conversation, *, patient: bool) -> Answer:
        answer = None
        for room in self._rooms if self.thinks else (0, *self._rooms):
            roomy = replace(request, max_tokens=request.max_tokens + room)
            try:
                answer = await self._ask(roomy, form, patient=patient)
            except Failure as failure:
                if answer is None or not (failure.is_refusal or isinstance(failure, TooSlow)):
                    raise
                if isinstance(failure, TooSlow):
                    self._rooms = THOUGHT_ROOM[:1]
                break  # the server has no window or no time for such a thought
            if not (room or answer.unopened_thought):
                return answer
            if answer.finish != "length" or _is_whole(answer, request):
                break
        assert answer
        if answer.finish == "length" and not answer.unopened_thought and self._is_unmarked:
            answer = replace(answer, text="", aside=answer.text, unopened_thought=True)
        return _as_asked(answer, request)

    async def _ask(self, request: Generate, form: Conversation, *, patient: bool) -> Answer:
        body = self.body(form, request)
        data = await self._connection.request("chat/completions", body, patient=patient)
        answer = read_answer(data, request)
        return replace(answer, unopened_thought=bool(answer.aside)) if self._prefill else answer


def _is_whole(answer: Answer, request: Generate) -> bool:
    return answer.unopened_thought and len(answer.text) >= CHARS_PER_TOKEN * request.max_tokens


def _as_asked(answer: Answer, request: Generate) -> Answer:
    """The thought is not charged, or a budget would end after a few dozen replies."""
    spent = len(answer.text) // CHARS_PER_TOKEN + 1
    if answer.finish == "length" and _is_whole(answer, request):
        answer = replace(answer, text=answer.text[: 2 * CHARS_PER_TOKEN * request.max_tokens])
    return replace(answer, generated_tokens=min(spent, answer.generated_tokens, request.max_tokens))
