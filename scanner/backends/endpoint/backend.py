"""A model behind an OpenAI-compatible server. It can chat, and do nothing else."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import Future, wait
from typing import TypeVar

from msgspec.structs import replace

from convert.errors import UserError
from convert.model import Message
from scanner.backends.endpoint.address import KEY_VARIABLE, base_url
from scanner.backends.endpoint.completions import (
    Dialect,
    body_of,
    dialects,
    guessed_tokens,
    read_answer,
    read_models,
)
from scanner.backends.endpoint.connection import Connection, Failure, Unreachable
from scanner.backends.endpoint.context import counted_tokens
from scanner.backends.endpoint.trial import first_whole_form
from scanner.backends.interface import BackendError, OnText
from scanner.backends.rendering.api import json_text
from scanner.backends.rendering.forms import after, forms, inside, own_turns
from scanner.backends.rendering.scenes import FULL_SCENES
from scanner.records.abilities import BackendInfo
from scanner.records.conversation import Conversation, lone
from scanner.records.requests import Answer, Generate, Request
from scanner.text.visible import one_line

# This many failures in a row, each after its retries, are a server that has gone.
_MAX_FAILURES = 8
# How servers refuse a field or a role. llama.cpp's give 500 for a template's refusal.
_REFUSALS = (400, 422, 500)
_GREETING = Generate(conversation=lone("Hello"), max_tokens=1)
_POLL_SECONDS = 0.1
_LISTED_MODELS = 5

_T = TypeVar("_T")


class EndpointBackend:
    """Asks for one token at once, and raises `UserError` if the server will not give it."""

    def __init__(
        self,
        url: str,
        model: str,
        *,
        system: str | None,
        concurrency: int,
        check: Callable[[], None],
        context: Conversation | None = None,
    ) -> None:
        system = None if context else system
        self._context = context
        self._counted = 0  # what the context adds to the server's count of each prompt
        self._url = base_url(url)
        self._model = model
        self._lead = [Message("system", system)] if system else []
        self._check = check
        self._connection = Connection(self._url, concurrency)
        self._waiting: deque[tuple[int, Future[Answer]]] = deque()
        self._failures = 0
        # A loop of its own, because only a coroutine can be given a deadline or be cancelled.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            self._dialect, greeted = self._result(self._start(self._greet(system)))
            self._form = self._result(self._start(first_whole_form(self._count)))
            scene_tokens = self._result(self._start(self._scene_tokens()))
            if context:
                counting = counted_tokens(context, self._count_whole, f"The server at {self._url}")
                self._counted = self._result(self._start(counting))
        except BaseException:
            self.close()
            raise
        self.info = BackendInfo(
            name="OpenAI-compatible server",
            device=f"the server at {self._url}",
            abilities=("chat",),
            template_tokens=greeted.prompt_tokens,
            scene_tokens=scene_tokens,
            context_tokens=(self._counted or guessed_tokens(context)) if context else 0,
        )

    def submit(self, requests: Mapping[int, Request]) -> None:
        for number, request in requests.items():
            if not isinstance(request, Generate) or request.conversation.is_open or request.opening:
                raise ValueError("a server can only be asked for a reply to a prompt")
            self._waiting.append((number, self._start(self._answer(request))))

    def collect(self, on_text: OnText) -> dict[int, Answer]:
        """The oldest request alone, so that the server's timing decides nothing."""
        number, future = self._waiting[0]
        try:
            answer = self._result(future)
        except Failure as failure:
            if failure.is_final:
                raise BackendError(f"the server answers no more ({failure})") from None
            answer = Answer(finish="error", error=str(failure))
        self._waiting.popleft()
        self._failures = self._failures + 1 if answer.finish == "error" else 0
        if self._failures >= _MAX_FAILURES:
            raise BackendError(f"the server failed {_MAX_FAILURES} times in a row ({answer.error})")
        return {number: answer}

    def close(self) -> None:
        if not self._loop.is_closed():
            self._start(self._hang_up()).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def _start(self, work: Coroutine[None, None, _T]) -> Future[_T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def _result(self, future: Future[_T]) -> _T:
        self._check()
        while not wait([future], _POLL_SECONDS).done:
            self._check()
        return future.result()

    async def _hang_up(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._connection.close()
        await self._loop.shutdown_asyncgens()

    async def _answer(self, request: Generate) -> Answer:
        asked = request.conversation
        if self._context is None:
            whole = after(self._lead, asked)
            left = [whole] if asked.is_lone else forms(whole)[self._form :]
            return await self._first_taken(request, left)
        # Only the request's own turns get plainer: the context stays as the server first took it.
        plainer = dict.fromkeys(forms(own_turns(asked)))
        left = [forms(inside(self._context, turns))[self._form] for turns in plainer]
        answer = await self._first_taken(request, left)
        # A server may leave out of its count whatever part of the context it has cached.
        own = answer.prompt_tokens - self._counted
        own = own if own > 0 else answer.prompt_tokens
        return replace(answer, prompt_tokens=min(own, self.info.most_prompt_tokens(asked)))

    async def _first_taken(self, request: Generate, left: list[Conversation]) -> Answer:
        """What the server refuses after all is sent again in the plainer forms."""
        *refusable, last = dict.fromkeys(left)
        for form in refusable:
            try:
                return await self._ask(request, form, self._dialect, patient=form == left[0])
            except Failure as failure:
                if failure.status not in _REFUSALS:
                    raise
        return await self._ask(request, last, self._dialect, patient=not refusable)

    async def _ask(
        self, request: Generate, form: Conversation, dialect: Dialect, *, patient: bool
    ) -> Answer:
        body = body_of(request, form, self._model, dialect)
        data = await self._connection.request("chat/completions", body, patient=patient)
        answer = read_answer(data, request)
        return replace(answer, text=self._connection.without_key(answer.text))

    async def _count(self, form: Conversation) -> int | None:
        try:
            answer = await self._ask(_GREETING, form, self._dialect, patient=False)
        except Failure:
            return None
        return None if answer.error else answer.prompt_tokens

    async def _count_whole(self, whole: Conversation) -> int:
        answer = await self._ask(_GREETING, forms(whole)[self._form], self._dialect, patient=False)
        if answer.error:
            raise Failure(answer.error)
        return answer.prompt_tokens

    async def _scene_tokens(self) -> int:
        """Where the server will not count a scene, its bytes are a bound as well."""
        most = 0
        for scene in FULL_SCENES:
            form = forms(after(self._lead, scene))[self._form]
            body = json_text(body_of(_GREETING, form, self._model, self._dialect))
            most = max(most, await self._count(form) or len(body.encode(errors="replace")))
        return most

    async def _greet(self, system: str | None) -> tuple[Dialect, Answer]:
        """The first dialect that the server accepts, and its answer in it."""
        await self._refuse_unlisted()
        whole = after(self._lead, _GREETING.conversation)
        for dialect in dialects(system):
            try:
                answer = await self._ask(_GREETING, whole, dialect, patient=False)
                if answer.error:
                    raise Failure(answer.error)
                return dialect, answer
            except Failure as failure:
                last = failure
                if failure.status not in _REFUSALS:
                    break
        raise self._explained(last)

    async def _refuse_unlisted(self) -> None:
        """llama.cpp's servers answer to any name, and the verdict would then name another model."""
        try:
            names = read_models(await self._connection.request("models", patient=False))
        except Unreachable as failure:
            raise self._explained(failure) from None
        except Failure:
            return  # not every server has the list, or shows it to every key
        # Ollama leaves out the tag "latest", and routers take a provider after a colon.
        forms = (self._model, f"{self._model}:latest", self._model.rpartition(":")[0])
        if names and not {n.casefold() for n in names} & {f.casefold() for f in forms if f}:
            listed = self._connection.without_key(", ".join(names[:_LISTED_MODELS]))
            more = " and others" * (len(names) > _LISTED_MODELS)
            raise UserError(
                f"The server at {self._url} has no model named {one_line(self._model, 100)}.",
                f"Give --model one of its names: {one_line(listed, 400)}{more}.",
            )

    def _explained(self, failure: Failure) -> UserError:
        server, status = f"The server at {self._url}", failure.status or 0
        if isinstance(failure, Unreachable):
            problem, step = "cannot be reached", "Check that it runs, and the address and port."
        elif status in (401, 403):
            problem = "refused the key" if self._connection.has_key else "wants a key"
            step = f"Set {KEY_VARIABLE} to a key that may use this model."
        elif status == 404:
            problem, step = "has no such model or no chat API", "Check --model and --endpoint."
        elif 300 <= status < 400:
            problem = "redirects, which could take the key to another host"
            step = "Give --endpoint the final address."
        else:
            problem, step = "did not answer a greeting", "Check the address and the server's log."
        return UserError(f"{server} {problem} ({failure}).", step)
