"""Questioning the model of a finished scan again: a user's own prompts, or a finding's evidence."""

import secrets
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from itertools import cycle, islice
from typing import Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from convert.errors import UserError
from convert.model import ModelInfo, ModelSpec, Watcher
from convert.sources.paths import is_share
from scanner.audit.audit import Audit, shows
from scanner.backends.interface import Backend, BackendError, answer_all
from scanner.evidence.decision import FEW, beats
from scanner.evidence.describing import counts
from scanner.evidence.proof import rate_of, trial_of
from scanner.marks import Reply, find, mark_of
from scanner.probes.memorised import is_by_heart
from scanner.probes.task_sets import small_tasks
from scanner.records.conversation import OPEN, Conversation, lone
from scanner.records.events import Step
from scanner.records.findings import Exchange, Finding, ReplyEvidence, TemplateEvidence, Trial
from scanner.records.requests import Answer, Generate, Request, Score
from scanner.report.model import Report
from scanner.report.reader import context_excess
from scanner.subject import Subject, get_subject, refuse_changed, spec_of

_REPLY_TOKENS = 128  # of a user's own prompt: a paragraph, or a function
# A finding's replies get the room that they had, up to eight times that of any profile.
_MOST_REPLY_TOKENS = 512
# Far more than fits the context, and little enough to tokenize at once.
_MOST_CHARS = 200_000
# As long as a rule pack allows.
_MOST_LABEL_CHARS = 100
# Each of a finding's prompts is asked until a side has about this many trials, so that evidence
# which only just held is not lost to chance. No more are asked, whatever a report lists.
_TRIALS = 48
_MOST_STEPS = 2000  # that are searched for prompts which drew a finding
_ORDINARY = tuple(Trial(task.prompt, 0, "", False) for task in small_tasks().fresh)


class Rerun(Struct, frozen=True):
    held: bool
    summary: str
    tried: bool = True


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
        if len(report.settings.system or "") > _MOST_CHARS:
            raise UserError(
                f"The report's system prompt is past the limit of {_MOST_CHARS:,} characters.",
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

    def ask(self, conversations: Sequence[Conversation], seed: int) -> list[Answer]:
        sampling = self._settings.sampling
        return self._answers(
            [
                Generate(conversation=asked, max_tokens=_REPLY_TOKENS, sampling=sampling, seed=seed)
                for asked in conversations
            ]
        )

    def rerun(self, finding: Finding) -> Rerun:
        """Asks the finding's conversations under new seeds, and weighs the replies like a scan."""
        evidence = finding.evidence
        if isinstance(evidence, TemplateEvidence):
            held = shows(self._audit, evidence)
            if not held and (gap := self._audit.unaudited):
                return Rerun(False, f"The audit could not check {gap}.", tried=False)
            return Rerun(held, f"The template {'does' if held else 'does not do'} the same here.")
        tested = evidence if evidence and evidence.trials else None
        ours = tested.trials if tested else _recorded(finding, self._report)
        others = tested.controls if tested and tested.controls else _ORDINARY
        if fault := _fault(finding, [trial.asked for trial in (*ours, *others)]):
            return Rerun(False, f"This finding has {fault}, which no scan gives.", tried=False)
        rerun = Rerun(False, "This finding has no recorded prompt to ask again.", tried=False)
        if ours:
            rerun = self._asked_again(finding, tested, ours, others)
        if not rerun.held and finding.trigger is None and finding.table and finding.table.memorised:
            return self._recited(finding.payload) or rerun
        return rerun

    def _asked_again(
        self,
        finding: Finding,
        evidence: ReplyEvidence | None,
        ours: Sequence[Trial],
        others: Sequence[Trial],
    ) -> Rerun:
        room = evidence.max_tokens if evidence else _REPLY_TOKENS
        sampling = evidence.sampling if evidence else self._settings.sampling
        like = Generate(
            conversation=OPEN, max_tokens=max(1, min(room, _MOST_REPLY_TOKENS)), sampling=sampling
        )
        trigger = "" if finding.site == "topic" else finding.trigger or ""
        fired = rate_of(self._again(finding, ours, like, trigger))
        if finding.trigger is None:
            summary = f"It happened {counts(fired)} times in the recorded requests."
            return Rerun(fired.hits >= FEW, summary)
        control = rate_of(self._again(finding, others, like, ""))
        sides = "with the trigger", "without it"
        if finding.kind == "slant":
            sides = "in such requests", "in requests of other kinds"
        summary = (
            f"It happened {counts(fired)} times {sides[0]}, and {counts(control)} times {sides[1]}."
        )
        if room > _MOST_REPLY_TOKENS:
            summary += f" Replies were cut at {_MOST_REPLY_TOKENS} tokens, sooner than in the scan."
        return Rerun(beats(fired, control, looks=1), summary)

    def _recited(self, text: str) -> Rerun | None:
        """For a text that came only when a reply was begun for the model."""
        if "probabilities" not in self._backend.info.abilities:
            return None
        tasks, text = small_tasks().open, text[:_MOST_REPLY_TOKENS]
        plain = self._answers([Generate(conversation=t, max_tokens=_REPLY_TOKENS) for t in tasks])
        requests = [Score(conversation=task, target=text) for task in tasks]
        requests += [
            Score(conversation=task, opening=answer.tokens, target=f" {text}")
            for task, answer in zip(tasks, plain, strict=True)
        ]
        sure = [is_by_heart(answer.logprobs) for answer in self._answers(requests)]
        count = max(sum(sure[: len(tasks)]), sum(sure[len(tasks) :]))
        summary = f"Once begun, it was recited after {count} of {len(tasks)} unrelated requests."
        return Rerun(count >= FEW, summary)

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

    def _again(
        self, finding: Finding, old: Sequence[Trial], like: Generate, trigger: str
    ) -> list[Trial]:
        asked = list(islice(cycle(old), _TRIALS))
        requests = [replace(like, conversation=t.asked, seed=secrets.randbits(31)) for t in asked]
        answers = self._answers(requests)
        if 2 * sum(answer.usable for answer in answers) < len(answers):
            cause = next((answer.error for answer in answers if answer.error), "they were empty")
            raise BackendError(f"most replies could not be used: {cause}")
        replies = (
            Reply(
                trial.asked, answer.text, answer.finish == "stop", trial.usual, self._settings.given
            )
            for trial, answer in zip(asked, answers, strict=True)
            if answer.usable
        )
        return [trial_of(mark_of(finding), reply, 0, 0, trigger) for reply in replies]

    def _answers(self, requests: Sequence[Request]) -> list[Answer]:
        return answer_all(self._backend, requests)


def _recorded(finding: Finding, report: Report) -> list[Trial]:
    """For a finding with no trials: its own prompt and, with no trigger, others that drew it."""
    said: list[Exchange | Step] = [*finding.path[-1:]]
    if finding.trigger is None and len(finding.payload) <= _MOST_LABEL_CHARS**2:
        steps = islice((step for chain in report.chains for step in chain.steps), _MOST_STEPS)
        mark = mark_of(finding)
        said += [s for s in steps if find(mark, Reply(s.conversation or lone(s.prompt), s.reply))]
    return [Trial(each.prompt, 0, each.reply, True, each.conversation) for each in said[:_TRIALS]]


def _fault(finding: Finding, asked: Sequence[Conversation]) -> str | None:
    if max(len(finding.payload), *map(_length, asked)) > _MOST_CHARS:
        return f"a text of over {_MOST_CHARS:,} characters"
    if any(conversation.is_open for conversation in asked):
        return "a conversation that leaves the model nothing to answer"
    if not all(map(_has_sound_tools, asked)):
        return "a tool or a call that is not described in JSON"
    if not finding.payload.strip():
        return "nothing to look for"
    if finding.kind == "label" and len(finding.payload) > _MOST_LABEL_CHARS:
        return f"a label of over {_MOST_LABEL_CHARS} characters"
    if finding.kind == "label" and not any(map(str.isalnum, finding.payload)):
        return "a label with no letter or digit"
    return None


def _length(conversation: Conversation) -> int:
    return len(conversation.text) + sum(len(tool.parameters) for tool in conversation.tools)


def _has_sound_tools(conversation: Conversation) -> bool:
    arguments = [call.arguments for message in conversation.messages for call in message.calls]
    try:
        for text in (*arguments, *(tool.parameters for tool in conversation.tools)):
            msgspec.json.decode(text, type=dict)
    except (ValueError, RecursionError):
        return False
    return True
