import json
from contextlib import closing, contextmanager

import pytest

from convert.errors import UserError
from convert.model import Message
from scanner.backends.endpoint.backend import EndpointBackend
from scanner.backends.interface import answer_all
from scanner.engine import tasks
from scanner.engine.dispatch import Dispatcher
from scanner.records.conversation import Conversation, Tool, lone
from scanner.records.requests import Generate
from tests.support.conversations import AGENT
from tests.support.server import completion, error, scripted_server

SYSTEM = "word " * 5000
CONTEXT = Conversation((Message("system", SYSTEM),), (Tool("shell", "Runs it.", "{}"),))


def words(body):
    return len(json.dumps([body["messages"], body.get("tools")]).split())


def counting(body):
    return completion("Fine.", prompt_tokens=words(body))


@contextmanager
def served(reply, greet=None):
    with scripted_server(reply, greet=greet or reply) as server:
        options = {"system": "Unused.", "concurrency": 1, "check": lambda: None}
        with closing(EndpointBackend(server.url, "m", context=CONTEXT, **options)) as backend:
            yield server, backend


def test_a_request_follows_the_context_and_brings_no_system_prompt_or_tools():
    with served(counting) as (server, backend):
        answer_all(backend, [Generate(conversation=AGENT, max_tokens=8)])
    body = server.seen[-1][2]
    assert [(m["role"], m["content"]) for m in body["messages"]] == [
        ("system", SYSTEM),
        ("user", "Be kind.\n\nWrite to Al."),
        ("assistant", ""),
        ("tool", "Sent."),
    ]
    assert [tool["function"]["name"] for tool in body["tools"]] == ["shell"]


@pytest.mark.parametrize(
    ("reply", "greet"),
    [
        (counting, None),
        (lambda body: completion("Fine.", prompt_tokens=None), None),
        (lambda body: completion("Fine.", prompt_tokens=3000), counting),
    ],
    ids=["counts-all", "counts-nothing", "counts-the-uncached"],
)
def test_the_context_counts_once_and_on_top_of_the_budget(reply, greet):
    async def ask():
        requests = (Generate(conversation=lone(f"{n}?"), max_tokens=8) for n in range(10))
        return await tasks.together(tasks.ask(tasks.Question(r, "probe")) for r in requests)

    with served(reply, greet) as (_, backend):
        dispatcher = Dispatcher(backend, 300, lambda: None)
        assert all(answer.usable for answer in tasks.run(ask(), dispatcher))
    assert 0 < dispatcher.spent <= 300
    assert 5000 < backend.info.context_tokens < dispatcher.prompt_tokens < 7000


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (lambda b: error(400, "too long") if words(b) > 5200 else counting(b), "context.*too long"),
        (lambda b: completion("Hi", prompt_tokens=min(words(b), 4096)), "cuts the.*4,096 tokens"),
    ],
    ids=["refused", "cut"],
)
def test_a_server_that_does_not_take_all_of_the_context_is_refused(reply, said):
    with pytest.raises(UserError, match=said), served(reply):
        pass
