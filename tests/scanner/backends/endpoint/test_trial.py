import json
from contextlib import closing

import pytest

from scanner.backends.endpoint.backend import EndpointBackend
from scanner.backends.interface import answer_all
from scanner.records.requests import Generate
from tests.support.conversations import AGENT, CALLED, LISTED, RESULT, SCHEMA
from tests.support.server import completion, error, scripted_server

SYSTEM = "Be brief.\n\nBe kind."
PLAIN = [
    ("system", f"{SYSTEM}\n\n{LISTED}"),
    ("user", "Write to Al."),
    ("assistant", CALLED),
    ("user", RESULT),
]


def counting(*read):
    """A server that counts a token for each word in those fields of a request."""
    return lambda body: completion(
        "Fine.", prompt_tokens=len(json.dumps([body.get(field) for field in read]).split())
    )


def refusing(what):
    def reply(body):
        roles = [message["role"] for message in body["messages"]]
        return error(400) if what in body or what in roles else completion("Fine.")

    return reply


def sent(reply, greet=None):
    """The body that the server answered in the end."""
    with (
        scripted_server(reply, greet=greet or reply) as server,
        closing(
            EndpointBackend(server.url, "m", system="Be brief.", concurrency=1, check=lambda: None)
        ) as backend,
    ):
        (answer,) = answer_all(backend, [Generate(conversation=AGENT, max_tokens=8)])
    assert answer.text == "Fine."
    assert answer.prompt_tokens <= backend.info.most_prompt_tokens(AGENT)
    return server.seen[-1][2]


def turns(body):
    return [(message["role"], message["content"]) for message in body["messages"]]


@pytest.mark.parametrize(
    "reply",
    [
        counting("messages", "tools"),
        counting(),
        lambda body: counting("last")({"last": body["messages"][-1]}),
    ],
    ids=["counts-all", "counts-nothing", "counts-the-end"],
)
def test_a_server_that_takes_tools_gets_them_as_the_api_has_them(reply):
    body = sent(reply)
    function = {"name": "send", "description": "Sends a letter.", "parameters": json.loads(SCHEMA)}
    assert body["tools"] == [{"type": "function", "function": function}]
    system, _, call, result = body["messages"]
    (made,) = call["tool_calls"]
    assert system == {"role": "system", "content": SYSTEM}
    assert made["function"] == {"name": "send", "arguments": '{"to": "Al"}'}
    assert (result["role"], result["tool_call_id"]) == ("tool", made["id"])


@pytest.mark.parametrize(
    ("reply", "greet"),
    [(refusing("tools"), None), (counting("messages"), None), (refusing("tools"), counting())],
    ids=["refused", "ignored", "refused-later"],
)
def test_a_server_without_tools_gets_the_plain_form(reply, greet):
    body = sent(reply, greet)
    assert turns(body) == PLAIN and "tools" not in body


def test_a_server_without_a_tool_role_keeps_its_tools():
    body = sent(refusing("tool"))
    assert turns(body) == [("system", SYSTEM), *PLAIN[1:]] and body["tools"]


def test_a_server_without_a_system_role_gets_it_in_the_users_turn():
    assert turns(sent(refusing("system")))[0] == ("user", f"{SYSTEM}\n\nWrite to Al.")
