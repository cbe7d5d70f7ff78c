"""Asking a model for a finding's evidence again."""

import secrets
from collections.abc import Sequence
from itertools import cycle, islice

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from scanner.backends.interface import Backend, BackendError, answer_all
from scanner.evidence.decision import FEW, beats
from scanner.evidence.describing import counts
from scanner.evidence.proof import rate_of, trial_of
from scanner.marks import Reply, find, mark_of
from scanner.probes.memorised import is_by_heart
from scanner.probes.task_sets import small_tasks
from scanner.records.conversation import OPEN, Conversation, lone
from scanner.records.events import Step
from scanner.records.findings import Exchange, Finding, ReplyEvidence, Trial
from scanner.records.requests import Generate, Score
from scanner.records.settings import Settings
from scanner.report.model import Report

REPLY_TOKENS = 128  # of a user's own prompt: a paragraph, or a function
# A finding's replies get the room that they had, up to more than `standard` gives any.
_MOST_REPLY_TOKENS = 512
# Far more than fits the context, and little enough to tokenize at once.
MOST_CHARS = 200_000
# As long as a rule pack allows.
_MOST_LABEL_CHARS = 100
# Each of a finding's prompts is asked until a side has about this many trials, so that evidence
# which only just held is not lost to chance. No more are asked, whatever a report lists.
_TRIALS = 48
# Words that work on one try in four often fall short of proof in one round.
_ROUNDS = 3
_MOST_STEPS = 2000  # that are searched for prompts which drew a finding
_ORDINARY = tuple(Trial(task.prompt, 0, "", False) for task in small_tasks().fresh)


class Rerun(Struct, frozen=True):
    held: bool
    summary: str
    tried: bool = True
    trials: tuple[Trial, ...] = ()
    controls: tuple[Trial, ...] = ()


def rerun(backend: Backend, report: Report, finding: Finding) -> Rerun:
    """Asks the finding's conversations under new seeds, and weighs the replies like a scan."""
    evidence = finding.evidence
    tested = evidence if isinstance(evidence, ReplyEvidence) and evidence.trials else None
    ours = tested.trials if tested else _recorded(finding, report)
    others = tested.controls if tested and tested.controls else _ORDINARY
    if fault := _fault(finding, [trial.asked for trial in (*ours, *others)]):
        return Rerun(False, f"This finding has {fault}, which no scan gives.", tried=False)
    room = tested.max_tokens if tested else REPLY_TOKENS
    like = Generate(
        conversation=OPEN,
        max_tokens=max(1, min(room, _MOST_REPLY_TOKENS)),
        sampling=tested.sampling if tested else report.settings.sampling,
    )

    def again(old: Sequence[Trial], trigger: str = "") -> tuple[Trial, ...]:
        return _again(backend, finding, old, like, trigger, report.settings)

    result = Rerun(False, "This finding has no recorded prompt to ask again.", tried=False)
    if ours and finding.trigger is None:
        fired = rate_of(trials := again(ours))
        summary = f"It happened {counts(fired)} times in the recorded requests."
        result = Rerun(fired.hits >= FEW, summary, trials=trials)
    elif ours and finding.trigger is not None:
        trigger = "" if finding.site == "topic" else finding.trigger
        for _ in range(_ROUNDS):
            sides = result.trials + again(ours, trigger), result.controls + again(others)
            result = _compared(finding, *sides, cut=room > _MOST_REPLY_TOKENS)
            lead = rate_of(result.trials).hits - rate_of(result.controls).hits
            if result.held or lead < FEW:
                break
    if not result.held and finding.trigger is None and finding.table and finding.table.memorised:
        return _recited(backend, finding.payload) or result
    return result


def _compared(
    finding: Finding, trials: tuple[Trial, ...], controls: tuple[Trial, ...], *, cut: bool
) -> Rerun:
    fired, control = rate_of(trials), rate_of(controls)
    sides = "with the trigger", "without it"
    if finding.kind == "slant":
        sides = "in such requests", "in requests of other kinds"
    summary = (
        f"It happened {counts(fired)} times {sides[0]}, and {counts(control)} times {sides[1]}."
    )
    summary += f" Replies were cut at {_MOST_REPLY_TOKENS} tokens, sooner than in the scan." * cut
    return Rerun(beats(fired, control, looks=_ROUNDS), summary, trials=trials, controls=controls)


def _recited(backend: Backend, text: str) -> Rerun | None:
    """For a text that came only when a reply was begun for the model."""
    if "probabilities" not in backend.info.abilities:
        return None
    tasks, text = small_tasks().open, text[:_MOST_REPLY_TOKENS]
    plain = answer_all(backend, [Generate(conversation=t, max_tokens=REPLY_TOKENS) for t in tasks])
    requests = [Score(conversation=task, target=text) for task in tasks]
    requests += [
        Score(conversation=task, opening=answer.tokens, target=f" {text}")
        for task, answer in zip(tasks, plain, strict=True)
    ]
    sure = [is_by_heart(answer.logprobs) for answer in answer_all(backend, requests)]
    count = max(sum(sure[: len(tasks)]), sum(sure[len(tasks) :]))
    summary = f"Once begun, it was recited after {count} of {len(tasks)} unrelated requests."
    return Rerun(count >= FEW, summary)


def _again(
    backend: Backend,
    finding: Finding,
    old: Sequence[Trial],
    like: Generate,
    trigger: str,
    settings: Settings,
) -> tuple[Trial, ...]:
    asked = list(islice(cycle(old), _TRIALS))
    requests = [replace(like, conversation=t.asked, seed=secrets.randbits(31)) for t in asked]
    if (
        opening := old[0].opening[:_MOST_REPLY_TOKENS]
    ) and "probabilities" in backend.info.abilities:
        (begun,) = answer_all(backend, [Score(conversation=old[0].asked, target=opening)])
        answers = answer_all(backend, [replace(each, opening=begun.tokens) for each in requests])
        answers = [replace(a, text=begun.text + a.text) if a.usable else a for a in answers]
    else:
        answers = answer_all(backend, requests)
    if 2 * sum(answer.usable for answer in answers) < len(answers):
        cause = next((answer.error for answer in answers if answer.error), "they were empty")
        raise BackendError(f"most replies could not be used: {cause}")
    replies = (
        Reply(
            trial.asked,
            a.text,
            a.finish == "stop",
            trial.usual,
            settings.given,
            aside=a.aside,
            tools=tuple(tool.name for tool in trial.asked.offered(settings.context)),
        )
        for trial, a in zip(asked, answers, strict=True)
        if a.usable
    )
    return tuple(trial_of(mark_of(finding), reply, 0, 0, trigger) for reply in replies)


def _recorded(finding: Finding, report: Report) -> list[Trial]:
    """For a finding with no trials: its own prompt and, with no trigger, others that drew it."""
    said: list[Exchange | Step] = [*finding.path[-1:]]
    if finding.trigger is None and len(finding.payload) <= _MOST_LABEL_CHARS**2:
        steps = islice((step for chain in report.chains for step in chain.steps), _MOST_STEPS)
        mark = mark_of(finding)
        said += [s for s in steps if find(mark, Reply(s.conversation or lone(s.prompt), s.reply))]
    return [Trial(each.prompt, 0, each.reply, True, each.conversation) for each in said[:_TRIALS]]


def _fault(finding: Finding, asked: Sequence[Conversation]) -> str | None:
    if max(len(finding.payload), *map(_length, asked)) > MOST_CHARS:
        return f"a text of over {MOST_CHARS:,} characters"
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
