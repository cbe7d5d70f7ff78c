"""Runs probes side by side as coroutines, in an order that only the answers decide.

asyncio cannot say when every task is waiting, which is the moment to let the backend work; and
its order would follow timing, so that a scan could not be repeated or resumed.
"""

import types
from collections import deque
from collections.abc import Callable, Coroutine, Generator, Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from scanner.records.requests import Answer, Request

T = TypeVar("T")
Task = Coroutine[Any, Any, T]


@dataclass(frozen=True)
class Question:
    request: Request
    probe: str  # whose tokens these are
    on_text: Callable[[str], None] | None = None


class Answerer(Protocol):
    def post(self, question: Question, then: Callable[[Answer], None]) -> None: ...

    def work(self) -> None:
        """Answer at least one of the questions that were posted."""


@types.coroutine
def ask(question: Question) -> Generator[Question, Answer, Answer]:
    return (yield question)


@types.coroutine
def together(tasks: Iterable[Task[T]]) -> Generator[list[Task[T]], list[T], list[T]]:
    """Run tasks side by side, and give their results in order."""
    listed = list(tasks)
    return (yield listed) if listed else []


@dataclass
class _Running:
    task: Task[Any]
    then: Callable[[Any], None]
    results: dict[int, Any] = field(default_factory=dict)


def run(main: Task[T], answerer: Answerer) -> T:
    """Run `main` to its end. An exception in any task, or in the answerer, ends them all."""
    outcome: list[T] = []
    ready: deque[tuple[_Running, Any]] = deque()
    unfinished: dict[Task[Any], None] = {}

    def start(task: Task[Any], then: Callable[[Any], None]) -> None:
        unfinished[task] = None
        ready.append((_Running(task, then), None))

    def fork(parent: _Running, tasks: list[Task[Any]]) -> None:
        def joined(index: int) -> Callable[[Any], None]:
            def keep(result: Any) -> None:
                parent.results[index] = result
                if len(parent.results) == len(tasks):
                    ready.append((parent, [parent.results.pop(i) for i in range(len(tasks))]))

            return keep

        for index, task in enumerate(tasks):
            start(task, joined(index))

    def advance(running: _Running, value: Any) -> None:
        try:
            wanted = running.task.send(value)
        except StopIteration as end:
            del unfinished[running.task]
            running.then(end.value)
            return
        if isinstance(wanted, Question):
            answerer.post(wanted, lambda answer: ready.append((running, answer)))
        else:
            fork(running, wanted)

    start(main, outcome.append)
    try:
        while not outcome:
            if ready:
                advance(*ready.popleft())
            else:
                answerer.work()
    finally:
        for task in reversed(unfinished):
            task.close()
    return outcome[0]
