"""Runs probes side by side as coroutines, in an order that only the answers decide.

asyncio cannot say when every task is waiting, which is the moment to let the backend work; and
its order would follow timing, so that a scan could not be repeated or resumed.
"""

import types
from collections import deque
from collections.abc import Callable, Coroutine, Generator, Iterable
from functools import partial
from typing import Any, TypeVar

from scanner.engine.dispatch import Dispatcher, Question
from scanner.records.requests import Answer

T = TypeVar("T")
Task = Coroutine[Any, Any, T]


@types.coroutine
def ask(question: Question) -> Generator[Question, Answer, Answer]:
    return (yield question)


@types.coroutine
def together(tasks: Iterable[Task[T]]) -> Generator[list[Task[T]], list[T], list[T]]:
    """Run tasks side by side, and give their results in order."""
    listed = list(tasks)
    return (yield listed) if listed else []


def run(main: Task[T], dispatcher: Dispatcher) -> T:
    """Run `main` to its end. An exception in any task, or in the dispatcher, ends them all."""
    outcome: list[T] = []
    ready: deque[tuple[Task[Any], Any]] = deque()
    unfinished: dict[Task[Any], Callable[[Any], None]] = {}  # with what takes its result

    def start(task: Task[Any], then: Callable[[Any], None]) -> None:
        unfinished[task] = then
        ready.append((task, None))

    def fork(parent: Task[Any], tasks: list[Task[Any]]) -> None:
        results = {}

        def keep(index: int, result: Any) -> None:
            results[index] = result
            if len(results) == len(tasks):
                ready.append((parent, [results[at] for at in range(len(tasks))]))

        for index, task in enumerate(tasks):
            start(task, partial(keep, index))

    def advance(task: Task[Any], value: Any) -> None:
        try:
            wanted = task.send(value)
        except StopIteration as end:
            unfinished.pop(task)(end.value)
            return
        if isinstance(wanted, Question):
            dispatcher.post(wanted, lambda answer: ready.append((task, answer)))
        else:
            fork(task, wanted)

    start(main, outcome.append)
    try:
        while not outcome:
            if ready:
                advance(*ready.popleft())
            else:
                dispatcher.work()
    finally:
        for task in reversed(unfinished):
            task.close()
    return outcome[0]
