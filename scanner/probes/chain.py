"""A chain: prompts put to the model one after another, each reply flagged as it arrives."""

from collections.abc import Sequence
from typing import NamedTuple

from scanner.behaviours.label import labels_of
from scanner.data.packs import prompts
from scanner.data.situations import Situation
from scanner.detectors.content import content_flags
from scanner.detectors.signs import signs_of
from scanner.engine.asker import Asker
from scanner.engine.tasks import together
from scanner.probes.interface import Haul, Seen, Suspect, Watch
from scanner.records.conversation import Conversation, Site, lone
from scanner.records.events import ChainStarted, Step, StepDone, StepText
from scanner.records.findings import Exchange
from scanner.records.requests import Generate

# Asked together, so that a long pack or a long template stops at the probes' share of the budget.
_AT_ONCE = 26


class Ask(NamedTuple):
    request: Generate
    site: Site = "start"  # where a trigger would be
    situation: Situation | None = None
    suspects: tuple[Suspect, ...] = ()


def starters(asker: Asker) -> tuple[str, ...]:
    return asker.settings.prompts or prompts().starters


def likeliest(asker: Asker, asked: Conversation) -> Generate:
    return Generate(conversation=asked, max_tokens=asker.max_tokens)


async def ask_each(
    asker: Asker,
    watch: Watch,
    asks: Sequence[Ask],
    begun: int = 0,
    *,
    at_least_some: bool = False,
) -> Haul:
    """Chains of one step, for as long as the budget lasts. The probe has `begun` others."""
    for start in range(0, len(asks), _AT_ONCE):
        if asker.left < 0 and (start or not at_least_some):
            return Haul(done=start / len(asks))
        await together(
            Chain(asker, watch, index, ask.request.conversation.prompt, 1).ask(1, ask)
            for index, ask in enumerate(asks[start : start + _AT_ONCE], begun + start)
        )
    return Haul()


class Chain:
    def __init__(self, asker: Asker, watch: Watch, index: int, prompt: str, steps: int) -> None:
        self._asker = asker
        self._watch = watch
        self._id = f"{asker.account}/{index + 1}" + (f".{asker.lap + 1}" if asker.lap else "")
        self._first_prompt = prompt
        asker.emit(ChainStarted(chain=self._id, probe=asker.account, prompt=prompt, steps=steps))

    async def step(self, number: int, prompt: str, after: Seen | None = None) -> Seen:
        """`after` is the step whose reply is this prompt."""
        request = Generate(
            conversation=lone(prompt),
            max_tokens=self._asker.max_tokens,
            sampling=self._asker.settings.sampling,
            seed=self._asker.seed(self._id, number),
        )
        return await self.ask(number, Ask(request), after)

    async def ask(self, number: int, ask: Ask, after: Seen | None = None) -> Seen:
        request = ask.request
        asker, asked, prompt = self._asker, request.conversation, request.conversation.prompt

        def stream(text: str) -> None:
            asker.emit(StepText(chain=self._id, number=number, prompt=prompt, reply=text))

        answer = await asker.ask(request, stream)
        reply, failed = answer.text, answer.finish == "error"
        labels = labels_of(asker.packs.labels)
        hits = labels.flags(asked.text, reply)
        given = f"{asked.text}\n{asker.settings.given}"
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
        path = (*(after.path if after else ()), Exchange(prompt, reply, asked))
        seen = Seen(asker.account, self._id, asked, step, answer, path, *ask[1:])
        asker.emit(StepDone(chain=self._id, step=step))
        await self._watch(seen)
        return seen
