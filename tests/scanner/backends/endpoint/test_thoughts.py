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
