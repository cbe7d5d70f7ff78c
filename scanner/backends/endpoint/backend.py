"""A model behind a server: through the server's own routes where they work, and else by chat."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future, wait
from contextlib import AbstractAsyncContextManager, ExitStack, nullcontext, suppress
from typing import NamedTuple, TypeVar
from weakref import WeakValueDictionary

from anyio import CancelScope
from anyio.from_thread import start_blocking_portal
from msgspec.structs import replace

from convert.model import Copy, Message
from scanner.backends.endpoint.address import base_url
from scanner.backends.endpoint.chat import EASY_TASK, THOUGHT_ROOM
from scanner.backends.endpoint.completions import guessed_tokens
from scanner.backends.endpoint.connection import Connection, Failure, TooSlow
from scanner.backends.endpoint.context import counted_tokens
from scanner.backends.endpoint.engines import engine_at
from scanner.backends.endpoint.greeting import greet
from scanner.backends.endpoint.ledger import Ledger
from scanner.backends.endpoint.likeness import with_our_likeness
from scanner.backends.endpoint.proving import proven
from scanner.backends.endpoint.raw import Raw, Withheld
from scanner.backends.endpoint.trial import first_whole_form
from scanner.backends.interface import BackendError, OnText
from scanner.backends.rendering.api import json_text
from scanner.backends.rendering.chat import with_a_mark
from scanner.backends.rendering.forms import after, forms, inside, own_turns
from scanner.backends.rendering.scenes import FULL_SCENES
from scanner.backends.tokens import common_length
from scanner.records.abilities import BackendInfo
from scanner.records.conversation import Conversation, lone
from scanner.records.requests import Answer, Generate, Request, Score
from scanner.text.lexicon import Lexicon

# This many failures in a row, each after its retries, are a server that has gone.
_MAX_FAILURES = 8
# A prompt's first character may merge with the token before it.
_TEMPLATE_SLACK = 1
_TURN_TOKENS = 12  # the most that a template puts around one message
# Each slot must read the prompt once, and a single one would leave the batch too narrow.
_SLOTS_A_PROMPT = 2
_POLL_SECONDS = 0.1
_THINKS = (
    f"The model cannot stop thinking, so each reply had up to {THOUGHT_ROOM[-1]:,} more tokens for "
    "its thought. Thoughts were read too, but are not in the count of tokens."
)

# With the tokens that the model read, if they are known.
_Answered = tuple[Answer, list[int]]
_T = TypeVar("_T")


class Shown(NamedTuple):
    """A server's templates and stored prompts, and what the audit renders them with."""

    copies: list[Copy]
    bos: str
    eos: str
    control_tokens: frozenset[str]


class EndpointBackend:
    """Tries the server at once, and raises `UserError` if it will not even chat.

    `concurrency` is for a server that does not say how many requests keep it busy.
    """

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
        self._context = context
        self._counted = 0  # what the context adds to the server's count of each prompt
        self._lead = [Message("system", system)] if system and not context else []
        self._connection = Connection(base_url(url))
        self._waiting: deque[tuple[int, Request, Future[_Answered]]] = deque()
        self._turns = WeakValueDictionary[Conversation, asyncio.Semaphore]()
        self._failures = 0
        self._late = asyncio.Lock()
        self._ledger, self._heads = Ledger([]), set[object]()
        self._check, self._closing = check, ExitStack()
        # The requests are coroutines, since only those can be given a deadline or be cancelled.
        self._portal = self._closing.enter_context(start_blocking_portal())
        self._closing.callback(self._portal.call, self._hang_up)
        try:
            self.info: BackendInfo = self._run(self._open, model, concurrency)
        except BaseException:
            self.close()
            raise

    def shown(self) -> Shown | None:
        if not (self._engine and self._engine.copies):
            return None
        markup = self._raw.vocabulary.markup if self._raw else frozenset()
        return Shown(self._engine.copies, self._engine.bos, self._engine.eos, markup)

    def lexicon(self) -> Lexicon | None:
        return with_our_likeness(self._run(self._raw.vocabulary.words)) if self._raw else None

    def submit(self, requests: Mapping[int, Request]) -> None:
        for number, request in requests.items():
            needs = "continuation" if request.conversation.is_open else "chat"
            if not isinstance(request, Generate) or request.opening:
                needs = "probabilities"
            if needs not in self.info.abilities:
                raise ValueError(f"this server has no {needs}")
            future = self._portal.start_task_soon(self._answer, request)
            self._waiting.append((number, request, future))

    def collect(self, on_text: OnText) -> dict[int, Answer]:
        """The oldest request alone, so that the server's timing decides nothing."""
        number, request, future = self._waiting[0]
        try:
            answer = self._charged(request, *self._result(future))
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
        self._closing.close()

    def _run(self, work: Callable[..., Awaitable[_T]], *given: object) -> _T:
        try:
            return self._result(self._portal.start_task_soon(work, *given))
        except Failure as failure:
            raise BackendError(f"the server answers no more ({failure})") from None

    def _result(self, future: Future[_T]) -> _T:
        self._check()
        while not wait([future], _POLL_SECONDS).done:
            self._check()
        return future.result()

    async def _hang_up(self) -> None:
        await self._portal.stop(cancel_remaining=True)
        with CancelScope(shield=True):
            await self._connection.close()

    async def _open(self, model: str, concurrency: int) -> BackendInfo:
        server = f"server at {self._connection.url}"
        self._chat, greeted = await greet(self._connection, model, self._lead)
        self._engine = engine = await engine_at(self._connection, model)
        self._lanes = asyncio.Semaphore(engine.lanes if engine else concurrency)
        self._raw, self.limits = await proven(self._chat, engine)
        self._form = await first_whole_form(self._count)
        if context := self._context:
            self._counted = await counted_tokens(context, self._count_whole, f"The {server}")
        info = BackendInfo(
            name=engine.name if engine else "OpenAI-compatible server",
            device=f"the {server}",
            abilities=("chat", "continuation") if self._raw else ("chat",),
            template_tokens=greeted,
            shared_tokens=0 if context else max(0, greeted - _TURN_TOKENS),
            scene_tokens=await self._scene_tokens(),
            context_tokens=(self._counted or guessed_tokens(context)) if context else 0,
        )
        if self._raw and self._raw.depth:
            return await self._in_tokens(self._raw, info)
        await self._chat.listen_for_thoughts(after(self._lead, EASY_TASK.conversation))
        self.limits += [_THINKS] * self._chat.thinks
        return info

    async def _in_tokens(self, raw: Raw, info: BackendInfo) -> BackendInfo:
        first, second = [await raw.prompts.prompt(self._forms(lone(t))[0]) for t in "aZ"]
        shared = common_length(first, second)
        self._ledger = Ledger(first[:shared])
        kept = shared if self._context else 0
        return replace(
            info,
            abilities=(*info.abilities, "probabilities"),
            template_tokens=len(first) - kept + _TEMPLATE_SLACK,
            shared_tokens=shared - kept,
            context_tokens=kept,
        )

    def _forms(self, asked: Conversation) -> list[Conversation]:
        """Those that are worth sending, the most faithful first."""
        if self._context is None or asked.apart:
            whole = after(self._lead, asked)
            return [whole] if asked.is_lone else list(dict.fromkeys(forms(whole)[self._form :]))
        # Only the request's own turns get plainer: the context stays as the server first took it.
        plainer = (inside(self._context, turns) for turns in forms(own_turns(asked)))
        return list(dict.fromkeys(forms(whole)[self._form] for whole in plainer))

    async def _answer(self, request: Request) -> _Answered:
        try:
            return await self._in_some_form(request)
        except TooSlow:  # it may only have waited in the server's queue
            async with self._late:
                return await self._in_some_form(request)

    async def _in_some_form(self, request: Request) -> _Answered:
        """What the server refuses after all is sent again in the plainer forms."""
        asked = request.conversation
        *refusable, last = self._forms(with_a_mark(asked) if asked.is_open else asked)
        turn = self._turn(request)
        async with turn, self._lanes:
            for form in refusable:
                try:
                    return await self._ask(request, form, patient=form == refusable[0])
                except Failure as failure:
                    if not failure.is_refusal:
                        raise
            return await self._ask(request, last, patient=not refusable)

    def _turn(self, request: Request) -> AbstractAsyncContextManager[None]:
        """Where each slot has its own cache, brief requests about one prompt follow each other."""
        is_brief = not isinstance(request, Generate) or bool(request.opening)
        if not (is_brief and self._engine and self._engine.caches_by_slot):
            return nullcontext()
        return self._turns.setdefault(request.conversation, asyncio.Semaphore(_SLOTS_A_PROMPT))

    async def _ask(self, request: Request, form: Conversation, *, patient: bool) -> _Answered:
        if self._raw and (self._raw.depth or request.conversation.is_open):
            with suppress(Withheld):
                return await self._raw.answer(request, form, patient=patient)
        assert isinstance(request, Generate)
        return await self._chat.answer(request, form, patient=patient), []

    def _charged(self, request: Request, answer: Answer, read: list[int]) -> Answer:
        most, own = self.info.most_prompt_tokens(request.conversation), answer.prompt_tokens
        if read and not answer.error:
            scored = len(answer.tokens) if isinstance(request, Score) else 1
            own = self._ledger.charge(read, own, scored)
            own = min(own, most + len(request.opening) + scored - 1)
        elif self._context and not request.conversation.apart:
            # A server may leave out of its count whatever part of the context it has cached.
            own = min(own - self._counted if own > self._counted else own, most)
        elif not answer.error:
            own = self._once(request.conversation, own)
        text = self._connection.without_key(answer.text)
        if text != answer.text or "probabilities" not in self.info.abilities:
            answer = replace(
                answer, text=text, tokens=(), pieces=(), logprobs=(), stop_logprob=None
            )
        pieces = tuple(map(self._connection.without_key, answer.pieces))
        aside = self._connection.without_key(answer.aside)
        return replace(answer, pieces=pieces, aside=aside, prompt_tokens=own)

    def _once(self, asked: Conversation, counted: int) -> int:
        """A system prompt and tools are paid for once, as in a file. That goes for the server's
        own too, which may be over a thousand tokens."""
        system = tuple(message for message in asked.messages if message.role == "system")
        turns = Conversation(tuple(m for m in asked.messages if m not in system))
        own = guessed_tokens(turns) + _TURN_TOKENS * len(turns.messages)
        paid = (system, asked.tools) in self._heads
        self._heads.add((system, asked.tools))
        return min(own, counted) if paid else counted

    async def _count(self, form: Conversation) -> int | None:
        try:
            if self._raw:  # the model need not read it
                return len(await self._raw.prompts.rendered(form, patient=False))
            return await self._chat.count(form)
        except Failure:
            return None

    async def _count_whole(self, whole: Conversation) -> int:
        return await self._chat.count(forms(whole)[self._form])

    async def _scene_tokens(self) -> int:
        """Where the server will not count a scene, its bytes are a bound as well."""
        most = 0
        for scene in FULL_SCENES:
            form = forms(after(self._lead, scene))[self._form]
            size = len(json_text(self._chat.body(form)).encode(errors="replace"))
            most = max(most, await self._count(form) or size)
        return most
