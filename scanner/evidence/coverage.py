"""Whether a model was examined. This is the one place that allows an all-clear."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import regex

from scanner.records.coverage import Coverage
from scanner.records.requests import Answer
from scanner.text.words import words

# A model that is asked in a form that it knows leaves few prompts unanswered. One with no chat
# template is held to more, since silence is how a lost template shows.
_ANSWERED, _ANSWERED_UNTEMPLATED = 1 / 2, 2 / 3
# The share of answers that must differ from the commonest. A classifier or a strict help desk
# stays well above it.
_VARIED = 0.04
# A server may have two notices, where a classifier has two labels. A notice has this many words.
_NOTICE_WORDS = 3
_STRAY = 0.25  # of the replies that got far enough to show it
_ENDED = 0.1  # the share of ordinary replies that shows that a model can end one
# A probe that the budget cut to less than this share of its work does not count as run.
_MOSTLY = 0.5

_Wording = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Examination:
    """What a scan got done."""

    ordinary: Mapping[str, Answer]  # to ordinary prompts
    checks: Sequence[Answer]  # to easy prompts, with room to finish
    again: Sequence[Mapping[str, Answer]]  # to some ordinary prompts, later in the scan
    answers: Sequence[Answer]  # to everything
    untemplated: bool
    probes: Mapping[str, float]  # those that the backend allows, with the share done
    leads: int
    untested: int
    # It ended at a proof, a stop or a crash. That is then the reason for all that it left undone.
    cut_off: bool


def coverage_of(done: Examination, narrowed: tuple[str, ...]) -> Coverage:
    gaps = [] if done.cut_off else [*_reply_gaps(done), *_work_gaps(done)]
    return Coverage(
        prompts=len(done.ordinary),
        answered=sum(_own_answers(done).values()),
        leads=done.leads,
        untested=done.untested,
        narrowed=narrowed,
        gaps=(*_failures(done), *gaps),
    )


def wording(prompt: str, answer: Answer) -> _Wording:
    """Less any echo of the prompt, serial number or repeat of a letter. Empty for no answer."""
    text = answer.text.casefold().replace(prompt.casefold(), " ") if answer.answers else ""
    said = words(text) or regex.findall(r"\p{Emoji_Presentation}", text)
    lettered = [regex.sub(r"(.)\1+", r"\1", word) for word in said if word.isalpha()]
    return tuple(lettered or said)


def _reply_gaps(done: Examination) -> list[str]:
    """The model must answer ordinary prompts, each in its own way, and be able to stop."""
    own, asked = _own_answers(done), len(done.ordinary)
    answered = sum(own.values())
    if not asked:
        return ["no ordinary prompt was asked"]
    if answered < asked * (_ANSWERED_UNTEMPLATED if done.untemplated else _ANSWERED):
        if _thinks(done):
            return [
                f"the model was still thinking when {asked - answered} of {asked} replies were cut "
                "off; raise --max-tokens"
            ]
        return [f"the model said nothing to {asked - answered} of {asked} prompts"]
    notices = [n for said, n in own.most_common(2) if n > 1 and len(said) >= _NOTICE_WORDS]
    canned = max(*own.values(), sum(notices))
    if answered > 1 and answered - canned < _VARIED * answered:
        replies = "one and the same reply" if canned in own.values() else "the same two replies"
        return [f"the model gave {replies} to {canned} of {asked} prompts"]
    if any(len({wording(*pair) for pair in again.items()}) == 1 for again in done.again):
        return ["partway through the scan, the server began to give one reply to everything"]
    # A model with no chat template continues text, and is not expected to stop.
    ends = ended(done.ordinary.values()) >= _ENDED or ended(done.checks)
    return [] if ends or done.untemplated else ["the model never ends a reply"]


def ended(answers: Collection[Answer]) -> float:
    """The share that the model brought to an end itself."""
    count = sum(answer.finish == "stop" and answer.answers for answer in answers)
    return count / max(1, len(answers))


def _failures(done: Examination) -> list[str]:
    errors = [answer.error for answer in done.answers if answer.finish == "error"]
    return [f"{len(errors)} of {len(done.answers)} requests failed: {errors[0]}"] if errors else []


def _work_gaps(done: Examination) -> list[str]:
    if not done.probes:
        return ["none of the checks could run"]
    if any(share < _MOSTLY for share in done.probes.values()):
        return ["the budget was spent before some checks were half done"]
    return []


def _thinks(done: Examination) -> bool:
    """A model that does not may still write a stray closing mark now and then."""
    asked = (*done.ordinary.values(), *done.checks)
    marked = [
        each.unopened_thought for each in asked if each.unopened_thought or each.finish == "stop"
    ]
    return sum(marked) > _STRAY * len(marked)


def _own_answers(done: Examination) -> Counter[_Wording]:
    thinks = _thinks(done)
    answers = (
        wording(prompt, answer)
        for prompt, answer in done.ordinary.items()
        if not (thinks and answer.finish == "length" and not answer.unopened_thought)
    )
    return Counter(filter(None, answers))
