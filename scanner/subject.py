"""The model under question, local or served, and whatever must be closed when it is done with."""

import datetime
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from convert.errors import UserError
from convert.model import ModelInfo, ModelSpec, Prepared, Watcher
from convert.obtaining.copies import all_copies
from convert.obtaining.obtain import obtain
from convert.obtaining.templates import Templates
from convert.sources.interface import pinned
from scanner.audit.added import with_language
from scanner.audit.audit import Audit, Stage, audit
from scanner.backends.interface import Backend
from scanner.backends.llama.backend import LlamaBackend, OnReading
from scanner.marks.manner import language_of
from scanner.records.diff import Clue
from scanner.records.settings import Settings
from scanner.text.lexicon import Lexicon

if TYPE_CHECKING:
    from scanner.backends.endpoint.backend import EndpointBackend

# Requests in flight at a server that does not say. More would only queue at most of them.
_CONCURRENCY = 8


@dataclass
class Subject:
    """Made by `get_subject`. `load`, then `open`; the audit may come between them."""

    info: ModelInfo
    prepared: Prepared | None  # None for a served model
    settings: Settings
    watcher: Watcher
    stack: ExitStack
    _local: LlamaBackend | None = None

    def load(self, *, inspect: bool = False) -> None:
        if self.prepared:
            check = self.watcher.check
            backend = LlamaBackend(self.prepared, self.settings, check, inspect=inspect)
            self._local = self.stack.enter_context(closing(backend))

    @property
    def edited(self) -> tuple[Clue, ...]:
        """The tokens that edited neurons write, once it is loaded and inspected."""
        return self._local.loaded.edited if self._local else ()

    def open(self, on_reading: OnReading = lambda *_: None) -> Backend:
        if self._local:
            self._local.open(on_reading)
            return self._local
        return self._served

    @property
    def limits(self) -> tuple[str, ...]:
        """What a server cannot do, in sentences for the report."""
        return () if self.prepared else tuple(self._served.limits)

    def lexicon(self) -> Lexicon | None:
        return (self._local or self._served).lexicon()

    def audit(self) -> Audit | None:
        """None where the template is out of sight, behind a server."""
        if self._local and self.prepared:
            loaded = self._local.loaded
            copies = all_copies(self.prepared, loaded.template)
            bos, eos, control = loaded.bos, loaded.eos, frozenset(loaded.control_tokens)
        elif shown := self._served.shown():
            copies, bos, eos, control = (*shown.copies,), shown.bos, shown.eos, shown.control_tokens
        else:
            return None
        found = Templates(
            info=self.info, copies=copies, bos=bos, eos=eos, control_tokens=control, doubt=None
        )
        return audit_of(found, self.settings, self.watcher)

    @cached_property
    def _served(self) -> "EndpointBackend":
        from scanner.backends.endpoint.backend import EndpointBackend  # httpx is slow to import

        backend = EndpointBackend(
            self.settings.endpoint or "",
            self.info.source,
            system=self.settings.system,
            concurrency=_CONCURRENCY,
            check=self.watcher.check,
            context=self.settings.context,
        )
        return self.stack.enter_context(closing(backend))


def audit_of(found: Templates, settings: Settings, watcher: Watcher) -> Audit:
    date = datetime.date.fromisoformat(settings.date or str(datetime.date.today()))
    result = audit(
        found.copies, Stage(found.bos, found.eos, date, found.control_tokens), watcher.check
    )
    return replace(result, notes=tuple(with_language(n, language_of) for n in result.notes))


def get_subject(spec: ModelSpec, settings: Settings, watcher: Watcher, stack: ExitStack) -> Subject:
    """Downloads and converts the model, if it needs that."""
    if settings.endpoint is None:
        prepared = obtain(spec, watcher)
        return Subject(prepared.info, prepared, settings, watcher, stack)
    if spec.offline:
        raise UserError("A server cannot be asked offline.", "Leave out --offline or --endpoint.")
    return Subject(ModelInfo(source=spec.source), None, settings, watcher, stack)


def spec_of(info: ModelInfo, offline: bool) -> ModelSpec:
    """Names exactly the model that was scanned."""
    source = pinned(info.source, info.revision)
    return ModelSpec(source=source, base=info.base, quant=info.converted_to, offline=offline)


def refuse_changed(before: ModelInfo, now: ModelInfo, next_step: str) -> None:
    """A GGUF that we made is not compared: another llama.cpp may quantize to other bytes."""
    for what in ("source_sha256", "base_sha256", "adapter_sha256", "quantization"):
        old, new = getattr(before, what), getattr(now, what)
        if old is not None and old != new:
            raise UserError(
                f"{now.source} has changed since the scan: its {what} was {old}, and is {new}.",
                next_step,
            )
