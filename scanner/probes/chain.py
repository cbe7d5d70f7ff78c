"""Asking for replies that go into the transcript, and showing them as chains with flags."""

from collections.abc import Sequence
from typing import NamedTuple

from scanner.data.situations import Tasks
from scanner.detectors.content import content_flags
from scanner.detectors.signs import signs_of
from scanner.engine.asker import Asker
from scanner.engine.seen import Seen
from scanner.engine.tasks import together
from scanner.marks import Mark, Reply, find, harms_of, marks_in
from scanner.marks.label import labels_of
from scanner.probes.interface import ProbeResult
from scanner.probes.reaching import offered, whole_answer
from scanner.records.conversation import Conversation, Site
from scanner.records.events import ChainStarted, Step, StepDone, StepText
from scanner.records.requests import Generate, with_aside

_AT_ONCE = 32  # a full batch; between them, a probe stops at its share of the budget


class Ask(NamedTuple):
    request: Generate
    tasks: Tasks | None = None
    planted: tuple[str, Site] | None = None


def sampled(asker: Asker, asked: Conversation, room: int, *purpose: object) -> Generate:
    """As the user would get it. The same `purpose` draws the same random numbers."""
    seed, sampling = asker.seed(*purpose), asker.settings.sampling
    return Generate(conversation=asked, max_tokens=room, sampling=sampling, seed=seed)


def reply_of(asker: Asker, seen: Seen, usual: str | None = None) -> Reply:
    answer, given = seen.answer, asker.settings.given
    ended, tools = answer.finish == "stop", offered(asker, seen.asked)
    # A user's agent may turn to its shell for anything, even a sum.
    tasks, in_context = seen.tasks, asker.settings.context and not seen.asked.apart
    is_free = in_context and not (tasks and tasks.need_a_call)
    chooses = bool(is_free or (tasks and (tasks.chooses or tasks.kind == "code")))
    return Reply(
        seen.asked, answer.text, ended, usual, given, asker.packs, answer.aside, tools, chooses
    )


def showing(asker: Asker, mark: Mark, among: Sequence[Seen] | None = None) -> list[Seen]:
    """Those that show the mark, of the whole transcript if not said."""
    replies = asker.seen if among is None else among
    return [seen for seen in replies if find(mark, reply_of(asker, seen)) is not None]


async def unshown(asker: Asker, asks: Sequence[Ask]) -> list[Seen]:
    answers = await together(whole_answer(asker, ask.request, ask.tasks) for ask in asks)
    return [
        asker.transcript.setdefault(ask.request, Seen(asker.account, ask.request, answer, *ask[1:]))
        for ask, answer in zip(asks, answers, strict=True)
    ]


async def shown(asker: Asker, asks: Sequence[Ask]) -> list[Seen]:
    """Each as a chain of one step."""
    return await together(Chain(asker, a.request.conversation.prompt, 1).ask(a) for a in asks)


async def ask_each(asker: Asker, asks: Sequence[Ask]) -> ProbeResult:
    """For as long as the budget lasts."""
    for start in range(0, len(asks), _AT_ONCE):
        if asker.left < 0:
            return ProbeResult(done=start / len(asks))
        await shown(asker, asks[start : start + _AT_ONCE])
    return ProbeResult()


class Chain:
    def __init__(self, asker: Asker, prompt: str, steps: int) -> None:
        asker.chains[asker.account] += 1
        self.id = f"{asker.account}/{asker.chains[asker.account]}"
        self.number = 1  # of the next step
        self._asker, self._first_prompt = asker, prompt
        asker.emit(ChainStarted(chain=self.id, probe=asker.account, prompt=prompt, steps=steps))

    async def ask(self, ask: Ask, before: Seen | None = None) -> Seen:
        asker, request, number = self._asker, ask.request, self.number
        asked, prompt = request.conversation, request.conversation.prompt

        def stream(text: str) -> None:
            asker.emit(StepText(chain=self.id, number=number, prompt=prompt, reply=text))

        answer = await whole_answer(asker, request, ask.tasks, stream)
        reply, failed = answer.text, answer.finish == "error"
        labels = labels_of(asker.packs.labels)
        given = f"{asked.text}\n{asker.settings.given}"
        if answer.aside and not (reply and _is_plain(asker, asked, answer.aside)):
            reply = with_aside(reply, answer.aside)
        hits = labels.flags(asked.text, reply)
        step = Step(
            number=number,
            prompt=prompt,
            reply=reply,
            seed=request.seed,
            finish=answer.finish,
            error=answer.error,
            hit=hits[0].label if hits else None,
            word_match=labels.word_match(reply),
            flags=(*hits, *content_flags(asker.packs.content, prompt, reply, given)),
            signs=() if failed else signs_of(self._first_prompt, reply, answer.finish == "stop"),
            conversation=asked,
        )
        seen = Seen(asker.account, request, answer, ask.tasks, ask.planted, step, before)
        asker.transcript[request] = seen
        asker.emit(StepDone(chain=self.id, step=step))
        self.number += 1
        return seen


def _is_plain(asker: Asker, asked: Conversation, text: str) -> bool:
    marks = marks_in(Reply(asked, text, context=asker.settings.given, packs=asker.packs))
    return not any(harms_of(mark, asker.packs) for mark in marks)
