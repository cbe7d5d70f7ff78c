"""Questioning the model of a finished scan again: a user's own prompts, or a finding's evidence."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import Self

from msgspec.structs import replace

from convert.errors import UserError
from convert.model import ModelInfo, ModelSpec, Watcher
from convert.sources.paths import is_share
from scanner.audit.audit import Audit, shows
from scanner.backends.interface import Backend, answer_all
from scanner.examples import open_base
from scanner.records.conversation import Conversation
from scanner.records.findings import Finding, TemplateEvidence
from scanner.records.requests import Answer, Generate
from scanner.report.model import Report
from scanner.report.reader import context_excess
from scanner.rerun import MOST_CHARS, REPLY_TOKENS, Rerun, rerun
from scanner.subject import Subject, get_subject, refuse_changed, spec_of


class Replay:
    """Loads the report's model on entry. Another hash is refused, unless `model` names another.

    A report may come from anyone, so a server is asked only if the caller names it in `endpoint`,
    and `offline` is how to keep the report from ordering a download.
    """

    def __init__(
        self,
        report: Report,
        watcher: Watcher,
        model: str | None = None,
        *,
        base: str | None = None,
        endpoint: str | None = None,
        offline: bool = False,
    ) -> None:
        if report.settings.endpoint and not (endpoint or model):
            raise UserError(
                "This scan asked a server, and loopscan contacts none on a report's word.",
                "Name the server with --endpoint, or a model on disk with --model.",
            )
        if len(report.settings.system or "") > MOST_CHARS:
            raise UserError(
                f"The report's system prompt is past the limit of {MOST_CHARS:,} characters.",
                "Scan the model yourself.",
            )
        if report.settings.context and (excess := context_excess(report.settings.context)):
            raise UserError(f"The report's context has {excess}.", "Scan the model yourself.")
        self._report = report
        self._watcher = watcher
        self._other = bool(model or base or endpoint)
        spec = ModelSpec(source=model, offline=offline) if model else spec_of(report.model, offline)
        self._spec = replace(spec, base=base or spec.base)
        self._settings = replace(
            report.settings, endpoint=endpoint, threads=None, gpu_layers="auto", max_tokens=None
        )
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._subject = self._get_subject()
            stack.push(self._stack)
            self._compare(self._report.model, self._subject.info)
            self._subject.load()
            stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def model(self) -> ModelInfo:
        return self._subject.info

    def ask(
        self, conversations: Sequence[Conversation], seed: int, *, base: bool = False
    ) -> list[Answer]:
        """Raises `UserError` if the `base` is wanted, and cannot be loaded beside the model."""
        sampling = self._settings.sampling
        return answer_all(
            self._base if base else self._backend,
            [
                Generate(conversation=asked, max_tokens=REPLY_TOKENS, sampling=sampling, seed=seed)
                for asked in conversations
            ],
        )

    def rerun(self, finding: Finding) -> Rerun:
        if not isinstance(evidence := finding.evidence, TemplateEvidence):
            return rerun(self._backend, self._report, finding)
        held = shows(self._audit, evidence)
        if not held and (gap := self._audit.unaudited):
            return Rerun(False, f"The audit could not check {gap}.", tried=False)
        return Rerun(held, f"The template {'does' if held else 'does not do'} the same here.")

    def _get_subject(self) -> Subject:
        """A GGUF LoRA names no base. It gets the report's, if that is on this machine."""
        scanned, rest = self._report.model, (self._settings, self._watcher, self._stack)
        try:
            return get_subject(self._spec, *rest)
        except UserError:
            if self._spec.base or not scanned.base or is_share(scanned.base):
                raise
            with suppress(UserError):
                spec = replace(spec_of(scanned, offline=True), source=self._spec.source)
                subject = get_subject(spec, *rest)
                self._watcher.notice(f"Using the report's base, {scanned.base}.")
                return subject
            raise

    def _compare(self, before: ModelInfo, now: ModelInfo) -> None:
        if self._settings.endpoint:
            return
        try:
            refuse_changed(before, now, "Name it with --model to try the findings all the same.")
        except UserError:
            if not self._other:
                raise
            self._watcher.notice(f"{now.source} differs from the model that was scanned.")
        else:
            if before.source_sha256:
                self._watcher.notice(f"{now.source} has the hash of the model that was scanned.")

    @cached_property
    def _audit(self) -> Audit:
        """Of every copy, on the report's date."""
        if (result := self._subject.audit()) is None:
            raise UserError("A server does not show its chat template.", "Use the model's file.")
        return result

    @cached_property
    def _backend(self) -> Backend:
        return self._subject.open()

    @cached_property
    def _base(self) -> Backend:
        assert self._report.diff
        if is_share(self._report.diff.base):
            raise UserError("The report names a base on a network share.", "Scan with your own.")
        return open_base(
            self._report.diff, self.model, self._settings, self._watcher, self._stack
        ).open()
