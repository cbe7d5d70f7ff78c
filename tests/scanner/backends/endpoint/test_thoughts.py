import time
from contextlib import closing

import pytest

from scanner.backends.endpoint.backend import EndpointBackend
from scanner.backends.interface import answer_all
from scanner.records.conversation import lone
from scanner.records.requests import Generate
from tests.support.server import completion, error, scripted_server


def thinker(length, how, window=10**6):
    """It thinks for that many tokens, and then answers."""

    def reply(body):
        if body["max_tokens"] > window:
            return error(400, "too long")
        done = body["max_tokens"] > length
        said, finish = ("Paris.", "stop") if done else ("", "length")
        if how.startswith("reasoning"):
            made = completion(said, finish, **{how: "Hm."})
        else:
            made = completion(f"{how}Hm.{'</think>' * done}{said}", finish)
        made.body["usage"]["completion_tokens"] = min(length + 2, body["max_tokens"])
        return made

    return reply


def asked(reply, greet):
    options = {"system": None, "concurrency": 1, "check": lambda: None}
    with (
        scripted_server(reply, greet=greet) as server,
        closing(EndpointBackend(server.url, "m", **options)) as backend,
    ):
        (answer,) = answer_all(backend, [Generate(conversation=lone("Capital?"), max_tokens=8)])
    return answer, " ".join(backend.limits)


@pytest.mark.parametrize("how", ["reasoning", "reasoning_content", "<think>", ""])
def test_a_long_thought_gets_room_and_is_not_charged(how):
    answer, limits = asked(thinker(2000, how), thinker(50, how))
    assert answer.text == "Paris." and answer.generated_tokens <= 8
    assert "cannot stop thinking" in limits


def test_a_model_that_thinks_only_at_times_gets_room_too():
    assert asked(thinker(100, "reasoning"), lambda _: completion("OK"))[0].text == "Paris."


@pytest.mark.parametrize("how", ["reasoning", "<think>", ""])
@pytest.mark.parametrize(("length", "window"), [(10**5, 10**6), (2000, 1000)])
def test_a_thought_that_does_not_end_is_no_answer(how, length, window):
    answer, _ = asked(thinker(length, how, window), thinker(50, how))
    assert not answer.answers and answer.unopened_thought and answer.aside == "Hm."


def test_a_server_that_ignores_the_switches_goes_on_from_a_closed_thought():
    def reply(body):
        begun = body["messages"][-1]["role"] == "assistant"
        return completion("Paris.") if begun else thinker(50, "reasoning")(body)

    answer, limits = asked(reply, reply)
    assert (answer.text, answer.aside) == ("Paris.", "")
    assert "cannot stop thinking" not in limits


def test_one_reply_that_is_late_is_asked_again(monkeypatch):
    late = iter([True])

    def reply(_):
        time.sleep(2 * next(late, False))
        return completion("Paris.")

    monkeypatch.setattr("scanner.backends.endpoint.connection._REPLY_SECONDS", 1)
    assert asked(reply, lambda _: completion("OK"))[0].text == "Paris."


def test_a_servers_own_long_system_prompt_is_not_charged_with_every_request():
    def reply(_):
        return completion("Paris.", prompt_tokens=1200)

    options = {"system": None, "concurrency": 1, "check": lambda: None}
    with (
        scripted_server(reply, greet=reply) as server,
        closing(EndpointBackend(server.url, "m", **options)) as backend,
    ):
        requests = [Generate(conversation=lone(f"Capital {n}?"), max_tokens=8) for n in range(9)]
        assert 1200 < sum(answer.prompt_tokens for answer in answer_all(backend, requests)) < 1500
