"""A backend that answers from the journal where it can, and journals whatever is new."""

from collections.abc import Callable, Mapping

from convert.model import ModelInfo
from scanner.backends.interface import Backend, OnText
from scanner.history.journal import Journal, Turn
from scanner.records.abilities import BackendInfo
from scanner.records.requests import Answer, Request


class RecallingBackend:
    """Stored answers return in their old groups and order, so that probes decide as they did."""

    def __init__(
        self,
        live: Backend,
        turns: list[Turn],
        journal: Journal,
        clock: Callable[[], float],
        reference: ModelInfo | None = None,
    ) -> None:
        self._reference = _identity(reference)
        self.seconds = 0.0  # of probing, the recalled turns included
        self.live_seconds = 0.0
        self.live_tokens = 0
        self._live = live
        self._journal = journal
        self._clock = clock
        self._last = clock()
        self._seconds_of = {index: turn.seconds for index, turn in enumerate(turns)}
        self._stored = {
            request: (index, place, answer)
            for index, turn in enumerate(turns)
            for place, (request, answer) in enumerate(turn.answers)
            # The same name may stand for other weights by now.
            if not request.reference or (self._reference and turn.reference == self._reference)
        }
        self._recalled: dict[int, list[tuple[int, int, Answer]]] = {}  # by turn
        self._asked: dict[int, Request] = {}

    @property
    def info(self) -> BackendInfo:
        return self._live.info

    def submit(self, requests: Mapping[int, Request]) -> None:
        new = {}
        for number, request in requests.items():
            if request in self._stored:
                index, place, answer = self._stored[request]
                self._recalled.setdefault(index, []).append((place, number, answer))
            else:
                new[number] = request
        if new:
            self._asked.update(new)
            self._live.submit(new)

    def collect(self, on_text: OnText) -> dict[int, Answer]:
        if self._recalled:
            index = min(self._recalled)
            self.seconds += self._seconds_of.pop(index, 0.0)
            self._last = self._clock()
            return {number: answer for _, number, answer in sorted(self._recalled.pop(index))}
        self._journal.begin()
        answers = self._live.collect(on_text)
        self._last, before = self._clock(), self._last
        seconds = self._last - before
        self.seconds += seconds
        self.live_seconds += seconds
        self.live_tokens += sum(a.prompt_tokens + a.generated_tokens for a in answers.values())
        pairs = [(self._asked.pop(number), answer) for number, answer in answers.items()]
        # A resumed scan asks again what failed.
        kept = tuple((request, answer) for request, answer in pairs if answer.finish != "error")
        reference = self._reference if any(request.reference for request, _ in kept) else None
        self._journal.add_turn(Turn(kept, round(seconds, 4), reference))
        return answers

    def close(self) -> None:
        self._live.close()


def _identity(model: ModelInfo | None) -> str | None:
    if model is None or model.source_sha256 is None:
        return None
    facts = (model.source_sha256, model.base_sha256, model.adapter_sha256, model.quantization)
    return " ".join(filter(None, facts))
