"""The task runner and the dispatcher together."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scanner.engine import tasks
from scanner.engine.dispatch import Dispatcher, OutOfBudget
from scanner.records.conversation import lone
from scanner.records.requests import Generate
from tests.support.scripted import Scripted

TREES = st.recursive(st.integers(0, 30), lambda inner: st.lists(inner, max_size=5), max_leaves=60)


def echo(prompt, _):
    return prompt


async def walk(tree):
    if isinstance(tree, list):
        return await tasks.together(map(walk, tree))
    answer = await tasks.ask(
        tasks.Question(Generate(conversation=lone(str(tree)), max_tokens=9), "probe")
    )
    return int(answer.text)


@given(TREES)
def test_each_task_gets_its_own_answer_and_nothing_is_asked_twice(tree):
    backend = Scripted(echo)
    assert tasks.run(walk(tree), Dispatcher(backend, None, lambda: None)) == tree
    assert len(backend.asked) == len(set(backend.asked))


@given(TREES, st.integers(0, 120))
def test_the_budget_is_never_passed(tree, budget):
    dispatcher = Dispatcher(Scripted(echo), budget, lambda: None)
    with contextlib.suppress(OutOfBudget):
        tasks.run(walk(tree), dispatcher)
    assert dispatcher.tokens_by_probe["probe"] == dispatcher.spent <= budget


def test_an_exception_in_one_task_closes_the_others():
    closed = []

    async def waiting():
        try:
            await walk(1)
        finally:
            closed.append(True)

    async def failing():
        raise KeyError

    async def both():
        await tasks.together([waiting(), failing()])

    with pytest.raises(KeyError):
        tasks.run(both(), Dispatcher(Scripted(echo), None, lambda: None))
    assert closed == [True]
