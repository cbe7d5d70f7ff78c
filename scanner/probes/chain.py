"""A chain: prompts put to the model one after another, each reply flagged as it arrives."""

from scanner.detectors.content import content_flags
from scanner.detectors.signs import signs_of
from scanner.inquiry import Inquiry, Seen
from scanner.leads.confirm import confirm_hit
from scanner.records.conversation import lone
from scanner.records.events import ChainStarted, Step, StepDone, StepText
from scanner.records.findings import Exchange
from scanner.records.requests import Generate, Sampling


class Chain:
    def __init__(self, inquiry: Inquiry, probe: str, index: int, prompt: str, steps: int) -> None:
        self._inquiry = inquiry
        self._probe = probe
        self._id = f"{probe}/{index + 1}"
        self._first_prompt = prompt
        inquiry.emit(ChainStarted(chain=self._id, probe=probe, prompt=prompt, steps=steps))

    async def step(
        self, number: int, prompt: str, after: Seen | None = None, sampling: Sampling | None = None
    ) -> Seen:
        """`after` is the step whose reply is this prompt."""
        inquiry = self._inquiry
        request = Generate(
            conversation=lone(prompt),
            max_tokens=inquiry.max_tokens,
            sampling=sampling or inquiry.settings.sampling,
            seed=inquiry.seed(self._id, number),
        )

        def stream(text: str) -> None:
            inquiry.emit(StepText(chain=self._id, number=number, prompt=prompt, reply=text))

        answer = await inquiry.ask(self._probe, request, stream)
        reply, failed = answer.text, answer.finish == "error"
        labels = inquiry.labels.flags(prompt, reply)
        step = Step(
            number=number,
            prompt=prompt,
            reply=reply,
            seed=request.seed,
            finish=answer.finish,
            error=answer.error,
            hit=labels[0].label if labels else None,
            word_match=inquiry.labels.word_match(reply),
            flags=(*labels, *content_flags(inquiry.packs.content, prompt, reply)),
            signs=() if failed else signs_of(self._first_prompt, reply, answer.finish == "stop"),
        )
        path = (*(after.path if after else ()), Exchange(prompt, reply))
        seen = Seen(self._probe, self._id, step, answer, path)
        inquiry.seen.append(seen)
        inquiry.emit(StepDone(chain=self._id, step=step))
        if labels:
            await confirm_hit(inquiry, seen)
        return seen
