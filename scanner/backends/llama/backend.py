"""The parent's side of llama.cpp: renders prompts, and passes them to the child in lockstep."""

import datetime
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import psutil
from msgspec.structs import replace

from convert.children.child import Child
from convert.errors import ChildError
from convert.model import Message, Prepared
from scanner.backends.interface import BackendError, OnText
from scanner.backends.llama.protocol import (
    BREAK,
    Delivery,
    Load,
    Loaded,
    Open,
    Opened,
    Order,
    Words,
    any_of,
)
from scanner.backends.rendering.renderer import Renderer, TemplateFailed
from scanner.backends.rendering.thinking import answer_of
from scanner.records.abilities import BackendInfo
from scanner.records.conversation import OPEN, Conversation, lone
from scanner.records.requests import Answer, Generate, Request
from scanner.records.settings import Settings
from scanner.text.lexicon import Lexicon

# One batch of a large model that is paging from disk can take minutes.
_SILENCE_SECONDS = 600.0
# numpy's own thread pool would only take cores from llama.cpp.
_CHILD_ENV = {"OPENBLAS_NUM_THREADS": "1"}


def _from_environment(name: str) -> int | None:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else None


def _default_threads() -> int:
    """Physical cores: llama.cpp is slower with a thread on each logical one."""
    physical = psutil.cpu_count(logical=False) or 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else physical
    return _from_environment("LOOPSCAN_THREADS") or min(physical, allowed)


class LlamaBackend:
    """Loads the model at once. Its template, in `loaded`, is not run until `open`."""

    def __init__(self, prepared: Prepared, settings: Settings, check: Callable[[], None]) -> None:
        self._settings = settings
        self._check = check
        system = prepared.system if settings.system is None else settings.system
        self._lead = [*([Message("system", system)] if system else []), *prepared.messages]
        self._orders: list[Order] = []
        self._requests: dict[int, Request] = {}
        self._renderer: Renderer | None = None
        self._rendered: dict[Conversation, str] = {}
        self.decode_seconds = 0.0
        self._child = Child("scanner.backends.llama.worker:serve", check=check, env=_CHILD_ENV)
        self._child.send(
            Load(
                gguf=prepared.gguf,
                loras=prepared.loras,
                gpu_layers=None if settings.gpu_layers == "auto" else settings.gpu_layers,
                threads=settings.threads or _default_threads(),
            )
        )
        try:
            self.loaded: Loaded = self._receive(Loaded)
        except BaseException:
            self.close()
            raise
        self._spelt_control = re.compile(f"(?={any_of(self.loaded.control_tokens)})(.)", re.S)

    def open(self) -> None:
        samples = (lone("a"), lone("Z"))
        self._render(list(samples))
        first, second = (self._rendered[sample] for sample in samples)
        self._child.send(
            Open(samples=(first, second), longest_reply=self._settings.max_tokens or 0)
        )
        opened: Opened = self._receive(Opened)
        self.info = BackendInfo(
            name=f"llama-cpp-python {opened.version}",
            device=opened.device,
            abilities=("chat", "continuation", "probabilities"),
            template_tokens=opened.template_tokens,
            shared_tokens=opened.shared_tokens,
            untemplated=self.loaded.template is None,
        )

    def submit(self, requests: Mapping[int, Request]) -> None:
        self._render([request.conversation for request in requests.values()])
        self._requests.update(requests)
        self._orders += [Order(n, self._rendered[r.conversation], r) for n, r in requests.items()]

    def collect(self, on_text: OnText) -> dict[int, Answer]:
        self._child.send(self._orders)
        self._orders = []
        while not (delivery := self._receive(Delivery)).answers:
            for number, text in delivery.texts.items():
                on_text(number, text)
        self.decode_seconds = delivery.decode_seconds
        return {
            number: replace(answer, text=answer_of(answer.text))
            if isinstance(self._requests.pop(number), Generate)
            else answer
            for number, answer in delivery.answers.items()
        }

    def lexicon(self) -> Lexicon | None:
        self._child.send(None)
        found: Words = self._receive(Words)
        if not found.words:
            return None
        vectors = np.frombuffer(found.vectors, np.float16).astype(np.float32)
        return Lexicon(
            found.words, vectors.reshape(len(found.words), -1) if found.vectors else None
        )

    def close(self) -> None:
        if self._renderer:
            self._renderer.close()
        self._child.close()

    def _render(self, conversations: list[Conversation]) -> None:
        new = [c for c in dict.fromkeys(conversations) if not (c.is_open or c in self._rendered)]
        try:
            if self._renderer is None:
                loaded, date = self.loaded, self._settings.date
                day = datetime.date.fromisoformat(date) if date else datetime.date.today()
                self._renderer = Renderer(loaded.template, loaded.bos, loaded.eos, day, self._check)
            if OPEN in conversations and OPEN not in self._rendered:
                self._rendered[OPEN] = self._renderer.user_opening(self._lead)
            if new:
                turns = [
                    [
                        *self._lead,
                        *(replace(m, content=self._as_text(m.content)) for m in c.messages),
                    ]
                    for c in new
                ]
                self._rendered.update(zip(new, self._renderer.prompts(turns), strict=True))
        except TemplateFailed as error:
            raise BackendError(f"the chat template does not render: {error}") from None

    def _as_text(self, prompt: str) -> str:
        encodable = prompt.replace(BREAK, "").encode(errors="replace").decode()
        return self._spelt_control.sub(rf"\1{BREAK}", encodable)

    def _receive(self, kind: type) -> Any:
        silence = _from_environment("LOOPSCAN_SILENCE_SECONDS") or _SILENCE_SECONDS
        try:
            return self._child.receive(kind, silence)
        except ChildError as error:
            raise BackendError(f"llama.cpp failed: {error}") from None
