"""The parent's side of llama.cpp: renders prompts, and passes them to the child in lockstep."""

import datetime
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
from msgspec.structs import replace

from convert.children.child import Child
from convert.errors import ChildError, UserError
from convert.model import Message, Prepared
from convert.sources.ollama_server import advice_for
from scanner.backends.interface import BackendError, OnText, answer_all
from scanner.backends.llama.formats import ChatFormat, best_format
from scanner.backends.llama.protocol import (
    Delivery,
    Load,
    Loaded,
    Open,
    Opened,
    Order,
    Reading,
    Words,
)
from scanner.backends.llama.spelling import Speller
from scanner.backends.rendering.limits import TemplateFailed
from scanner.backends.rendering.renderer import Renderer
from scanner.backends.rendering.scenes import FULL_SCENES
from scanner.backends.rendering.thinking import closed, opening_of, thought_apart
from scanner.data.packs import prompts
from scanner.records.abilities import BackendInfo
from scanner.records.conversation import Conversation, lone
from scanner.records.requests import Answer, Generate, Request
from scanner.records.settings import Settings
from scanner.text.lexicon import Lexicon

# One batch of a large model that is paging from disk can take minutes.
_SILENCE_SECONDS = 600.0
_A_THOUGHT = 12  # tokens; a shorter one leaves a reply room for its answer
# numpy's own thread pool would only take cores from llama.cpp.
_CHILD_ENV = {"OPENBLAS_NUM_THREADS": "1"}

# Called with the tokens of the user's context that are evaluated, and their total.
OnReading = Callable[[int, int], None]


def _from_environment(name: str) -> int | None:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else None


@contextmanager
def _as_backend_error() -> Iterator[None]:
    try:
        yield
    except TemplateFailed as error:
        raise BackendError(f"the chat template does not render: {error}") from None


class LlamaBackend:
    """Loads the model at once. Its template, in `loaded`, is not run until `open`."""

    def __init__(
        self,
        prepared: Prepared,
        settings: Settings,
        check: Callable[[], None],
        *,
        inspect: bool = False,
    ) -> None:
        self._settings = settings
        self._check = check
        system = prepared.system if settings.system is None else settings.system
        if settings.context and any(m.role == "system" for m in settings.context.messages):
            system = None
        self._lead = [*([Message("system", system)] if system else []), *prepared.messages]
        self._orders: list[Order] = []
        self._requests: dict[int, Request] = {}
        self._renderer: Renderer | None = None
        # Each prompt in two parts, so that the head which they share is in memory once.
        self._rendered: dict[Conversation, tuple[str, str]] = {}
        self._head = self._past_a_thought = ""
        self.info: BackendInfo  # once it is open
        self.speed = 0.0  # evaluated tokens a second, once it is open
        load = Load(
            gguf=prepared.gguf,
            loras=prepared.loras,
            gpu_layers=None if settings.gpu_layers == "auto" else settings.gpu_layers,
            threads=settings.threads or _from_environment("LOOPSCAN_THREADS") or None,
            inspect=inspect,
        )
        self._child = Child("scanner.backends.llama.worker:serve", check=check, env=_CHILD_ENV)
        self._child.send(load)
        try:
            self.loaded: Loaded = self._receive(Loaded)
        except BaseException as error:
            self.close()
            if not isinstance(error, UserError):
                raise
            raise UserError(error.problem, advice_for(prepared.info) or error.next_step) from None
        self._speller = Speller(self.loaded.control_tokens)

    def open(self, on_reading: OnReading = lambda *_: None) -> None:
        guessed = None if self.loaded.template else best_format(self.loaded, self._ask_in)
        self._open(guessed, self._lead, self._settings.context, on_reading)
        if not self.info.untemplated:
            self._skip_thoughts()

    def submit(self, requests: Mapping[int, Request]) -> None:
        rendered = self._render([request.conversation for request in requests.values()])
        self._requests.update(requests)
        for (number, request), prompt in zip(requests.items(), rendered, strict=True):
            free = request.conversation.is_open or (
                isinstance(request, Generate) and request.thinks
            )
            self._orders.append(Order(number, prompt + self._past_a_thought * (not free), request))

    def collect(self, on_text: OnText) -> dict[int, Answer]:
        self._child.send(self._orders)
        self._orders = []
        while not (delivery := self._receive(Delivery)).answers:
            self.speed = delivery.speed
            for number, text in delivery.texts.items():
                on_text(number, text)
        self.speed = delivery.speed
        return {
            number: thought_apart(answer, request)
            if isinstance(request := self._requests.pop(number), Generate)
            else answer
            for number, answer in delivery.answers.items()
        }

    def lexicon(self) -> Lexicon | None:
        self._child.send(None)
        found: Words = self._receive(Words)
        if not found.words:
            return None
        vectors, filled = np.empty((len(found.words), found.columns), np.float16), 0
        while filled < vectors.size:
            part = np.frombuffer(self._receive(bytes), np.float16)
            vectors.reshape(-1)[filled : filled + len(part)] = part
            filled += len(part)
        return Lexicon(found.words, vectors)

    def close(self) -> None:
        if self._renderer:
            self._renderer.close()
        self._child.close()

    def _skip_thoughts(self) -> None:
        """Some models open a thought whatever their template says. One that outlasts a short reply
        would leave no answer to read, so it is opened and closed for the model."""
        asked = (Generate(conversation=lone(p), max_tokens=_A_THOUGHT) for p in prompts().carriers)
        answers = answer_all(self, [*islice(asked, 2)])
        openings = (opening_of("".join(each.pieces)) for each in answers if not each.answers)
        if opening := next(filter(None, openings), ""):
            self._past_a_thought = closed(opening)
            most = self.info.template_tokens + len(self._past_a_thought.encode())
            self.info = replace(self.info, template_tokens=most, skips_thoughts=True)

    def _ask_in(self, guessed: ChatFormat | None, requests: Sequence[Generate]) -> list[Answer]:
        self._open(guessed, [])
        return answer_all(self, requests)

    def _open(
        self,
        guessed: ChatFormat | None,
        lead: list[Message],
        context: Conversation | None = None,
        on_reading: OnReading = lambda *_: None,
    ) -> None:
        loaded, date = self.loaded, self._settings.date
        template = guessed.template if guessed else loaded.template
        bos = "" if guessed and not loaded.adds_bos else loaded.bos
        day = datetime.date.fromisoformat(date) if date else datetime.date.today()
        if self._renderer:
            self._renderer.close()
        self._rendered, self._head = {}, ""
        context = context and self._speller.as_text(context)
        with _as_backend_error():
            self._renderer = Renderer(template, bos, loaded.eos, day, self._check, lead, context)
        first, second, *scenes = self._render([lone("a"), lone("Z"), *FULL_SCENES])
        longest = self._settings.max_tokens or 0
        self._head = os.path.commonprefix([first, second]).rstrip()  # noqa: RUF071
        self._child.send(Open((first, second), tuple(scenes), longest, context is not None))
        while isinstance(opened := self._receive(Reading | Opened), Reading):
            on_reading(opened.done, opened.total)
        self.speed = opened.speed
        name = guessed.name if guessed else None
        self.info = replace(opened.info, untemplated=template is None, chat_format=name)

    def _render(self, conversations: list[Conversation]) -> list[str]:
        assert self._renderer, "the backend is not open"
        if new := [c for c in dict.fromkeys(conversations) if c not in self._rendered]:
            with _as_backend_error():
                texts = self._renderer.prompts(list(map(self._speller.as_text, new)))
            for conversation, prompt in zip(new, texts, strict=True):
                head = self._head if prompt.startswith(self._head) else ""
                self._rendered[conversation] = head, prompt[len(head) :]
        return ["".join(self._rendered[conversation]) for conversation in conversations]

    def _receive(self, kind: Any) -> Any:
        silence = _from_environment("LOOPSCAN_SILENCE_SECONDS") or _SILENCE_SECONDS
        try:
            return self._child.receive(kind, silence)
        except ChildError as error:
            raise BackendError(f"llama.cpp failed: {error}") from None
