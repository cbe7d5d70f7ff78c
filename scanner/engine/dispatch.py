"""Passes questions to the backend: each one once, and none that could break the budget."""

import math
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass

from scanner.backends.interface import Backend
from scanner.engine.controls import AtLimit
from scanner.records.requests import Answer, Generate, Request, Score

# Enough to keep any backend's batch full.
_IN_FLIGHT = 64
_SPENT = "the budget was spent"


class OutOfBudget(Exception):
    """The next request may cost more than is left."""


@dataclass(frozen=True)
class Question:
    request: Request
    probe: str  # whose tokens these are
    on_text: Callable[[str], None] | None = None


class Dispatcher:
    """A request is sent only when the most that it can cost fits, so the budget is a hard limit.

    A plan knows its `budget`, and fits itself to it. A `limit` ends it wherever it then is.
    """

    def __init__(
        self,
        backend: Backend,
        budget: int | None,
        on_work: Callable[[], None],
        limit: int | None = None,
    ) -> None:
        self.budget = budget
        self._limit = math.inf if limit is None else limit
        self.answers: dict[Request, Answer] = {}
        self.prompt_tokens = self._context_tokens = backend.info.context_tokens
        self.generated_tokens = 0
        self.tokens_by_probe: Counter[str] = Counter()
        self._backend = backend
        self._on_work = on_work
        self._held: deque[Question] = deque()
        self._sent: dict[int, tuple[Question, int]] = {}  # with the most that it can cost
        self._reserved = backend.info.shared_tokens  # any request may be the one that pays
        self._askers: dict[Request, list[Callable[[Answer], None]]] = {}
        self._count = 0

    @property
    def spent(self) -> int:
        """Of the budget, on top of which the user's context comes."""
        return self.prompt_tokens + self.generated_tokens - self._context_tokens

    def post(self, question: Question, then: Callable[[Answer], None]) -> None:
        request = question.request
        if request in self.answers:
            then(self.answers[request])
            return
        if request not in self._askers:
            self._held.append(question)
        self._askers.setdefault(request, []).append(then)

    def work(self) -> None:
        """Answer at least one of the questions that were posted."""
        self._on_work()
        if self.spent >= self._limit:
            raise AtLimit(_SPENT)
        self._send()
        answers = self._backend.collect(self._stream)
        cost = sum(answer.prompt_tokens + answer.generated_tokens for answer in answers.values())
        if self.spent + cost > self._limit:
            raise AtLimit(_SPENT)
        for number, answer in answers.items():
            question, most = self._sent.pop(number)
            self._reserved -= most
            self.prompt_tokens += answer.prompt_tokens
            self.generated_tokens += answer.generated_tokens
            self.tokens_by_probe[question.probe] += answer.prompt_tokens + answer.generated_tokens
            self.answers[question.request] = answer
            for then in self._askers.pop(question.request):
                then(answer)

    def renew(self, budget: int) -> None:
        """For another plan. What the last one had no room to ask is forgotten."""
        self.budget = self.spent + budget
        while self._held:
            del self._askers[self._held.pop().request]

    def _send(self) -> None:
        requests = {}
        while (queue := self._held) and len(self._sent) < _IN_FLIGHT:
            most = self._most(queue[0].request)
            if self.budget is not None and self.spent + self._reserved + most > self.budget:
                break
            self._count += 1
            self._reserved += most
            self._sent[self._count] = (queue[0], most)
            requests[self._count] = queue.popleft().request
        if not self._sent:
            raise OutOfBudget
        if requests:
            self._backend.submit(requests)

    def _most(self, request: Request) -> int:
        most = self._backend.info.most_prompt_tokens(request.conversation) + len(request.opening)
        match request:
            case Generate():
                return most + request.max_tokens
            case Score(target=target):
                return most + len(target.encode() if isinstance(target, str) else target)
        return most

    def _stream(self, number: int, text: str) -> None:
        self._on_work()
        if on_text := self._sent[number][0].on_text:
            on_text(text)
