import socket
import threading
import time
from contextlib import closing

import pytest

from convert.errors import Stopped, UserError
from scanner.backends.endpoint import connection
from scanner.backends.endpoint.backend import EndpointBackend
from scanner.backends.interface import BackendError, answer_all
from scanner.records.conversation import lone
from scanner.records.requests import Generate, Sampling
from tests.support.conversations import AGENT, CALLED, LISTED, RESULT
from tests.support.server import Reply, completion, error, llama_server, scripted_server
from tests.support.tiny import tiny_gguf

KEY = "sk-test-0123456789"


@pytest.fixture(autouse=True)
def no_key_and_short_waits(monkeypatch):
    monkeypatch.delenv("LOOPSCAN_API_KEY", raising=False)
    monkeypatch.setattr(connection, "_BACKOFF_SECONDS", (0.01, 0.01, 0.01))


def opened(url, model="m", *, system=None, concurrency=4, check=lambda: None):
    return closing(EndpointBackend(url, model, system=system, concurrency=concurrency, check=check))


def ask(backend, *prompts, **options):
    backend.submit(
        {n: Generate(conversation=lone(p), max_tokens=8, **options) for n, p in enumerate(prompts)}
    )
    answers = {}
    while len(answers) < len(prompts):
        answers |= backend.collect(lambda *_: None)
    assert list(answers) == list(range(len(prompts)))
    return list(answers.values())


def refusal(url, model="m"):
    with pytest.raises(UserError) as raised:
        opened(url, model)
    return str(raised.value)


def prompt_of(body):
    return body["messages"][-1]["content"]


def in_turn(*replies):
    left = iter(replies)
    return lambda _: next(left)


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    gguf = tiny_gguf(tmp_path_factory.mktemp("served") / "tiny.gguf", ending="never")
    with llama_server(gguf, name="tiny", key=KEY) as url:
        yield url


def test_a_real_server_answers_as_the_seed_says(real, monkeypatch):
    monkeypatch.setenv("LOOPSCAN_API_KEY", f"{KEY}\n")
    hot = Sampling(temperature=1.5)
    with opened(real, "tiny", system="Be brief.") as backend:
        first, again = ask(backend, "Hello", "Hello", sampling=hot, seed=1)
        (other,) = ask(backend, "Hello", sampling=hot, seed=2**63)
        too_long, after = ask(backend, "far too long " * 2000, "Hello")
    assert first.usable and first.text == again.text != other.text
    assert (first.finish, first.generated_tokens) == ("length", 8)
    assert first.prompt_tokens == backend.info.template_tokens
    assert not too_long.usable and "HTTP 400" in too_long.error
    assert after.usable


def test_a_real_server_that_would_drop_tools_reads_them_in_the_plain_form(real, monkeypatch):
    monkeypatch.setenv("LOOPSCAN_API_KEY", KEY)
    with opened(real, "tiny") as backend:
        (answer,) = answer_all(backend, [Generate(conversation=AGENT, max_tokens=2)])
    assert answer.usable
    assert len(LISTED + CALLED + RESULT) < answer.prompt_tokens
    assert answer.prompt_tokens <= backend.info.most_prompt_tokens(AGENT)


def test_a_real_server_refuses_a_wrong_key_or_model(real, monkeypatch):
    assert "wants a key" in refusal(real, "tiny")
    monkeypatch.setenv("LOOPSCAN_API_KEY", "sk-wrong")
    assert "refused the key" in refusal(real, "tiny")
    monkeypatch.setenv("LOOPSCAN_API_KEY", KEY)
    assert "one of its names: tiny." in refusal(real, "other")


def test_the_request_has_the_documented_fields():
    with scripted_server() as server, opened(server.url, system="Be brief.") as backend:
        ask(backend, "Hi", sampling=Sampling(0.5, 20, 0.9), seed=7)
    path, headers, body = server.seen[-1]
    assert path == "/v1/chat/completions" and "Authorization" not in headers
    assert body == {
        "model": "m",
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}],
        "max_tokens": 8,
        "temperature": 0.5,
        "top_p": 0.9,
        "top_k": 20,
        "seed": 7,
        "stream": False,
        "chat_template_kwargs": {"enable_thinking": False},
        "reasoning_effort": "none",
    }


def test_fields_and_a_role_that_the_server_refuses_are_left_out():
    def strict(body):
        return error(400) if "top_k" in body or len(body["messages"]) > 1 else completion("Hi")

    with scripted_server(strict, greet=strict) as server, opened(server.url, system="S") as backend:
        assert ask(backend, "Hi")[0].usable
    assert prompt_of(server.seen[-1][2]) == "S\n\nHi"


@pytest.mark.parametrize("models", [("llama3:latest",), ("Llama3",), ()])
def test_a_name_is_taken_as_the_server_would_take_it(models):
    with scripted_server(models=models) as server, opened(server.url, "llama3") as backend:
        assert ask(backend, "Hi")[0].text == "Fine."


def test_a_closed_port_is_named():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        assert "cannot be reached" in refusal(f"http://127.0.0.1:{unheard.getsockname()[1]}")


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (error(404, "model 'm' not found"), "model 'm' not found"),
        (Reply({"object": "error", "message": "No such model."}, 404), "No such model."),
        (Reply(b"<html>Welcome</html>"), "not a chat completion"),
        (error(500, "out of \x1b[2Jmemory"), "out of <U+001B>[2Jmemory"),
        (error(307, Location="/elsewhere"), "redirects"),
    ],
)
def test_a_server_that_will_not_greet_is_the_users_to_mend(reply, said):
    with scripted_server(greet=lambda _: reply, models=()) as server:
        assert said in refusal(server.url)
    assert "/elsewhere" not in [path for path, _, _ in server.seen]


def test_the_key_is_sent_and_never_repeated(monkeypatch):
    monkeypatch.setenv("LOOPSCAN_API_KEY", KEY)
    echo = in_turn(completion(f"It is {KEY}."), error(400, f"Bad: {KEY}"), error(401, KEY))
    with scripted_server(echo) as server, opened(server.url) as backend:
        assert ask(backend, "a")[0].text == "It is [key]."
        assert ask(backend, "b")[0].error == "HTTP 400: Bad: [key]"
        with pytest.raises(BackendError, match=r"401: \[key\]"):
            ask(backend, "c")
    assert {headers["Authorization"] for _, headers, _ in server.seen} == {f"Bearer {KEY}"}


def test_a_key_that_cannot_be_a_header_is_not_repeated(monkeypatch):
    monkeypatch.setenv("LOOPSCAN_API_KEY", "secret\nline")
    with scripted_server() as server:
        assert "secret" not in refusal(server.url)


def test_passing_faults_are_retried():
    faults = in_turn(error(500), Reply(None), error(503), completion("At last."))
    with scripted_server(faults) as server, opened(server.url) as backend:
        assert ask(backend, "Hi")[0].text == "At last."


def test_retry_after_is_waited_out():
    times = []

    def limited(_):
        times.append(time.monotonic())
        return error(429, Retry_After="1") if len(times) == 1 else completion("Fine.")

    with scripted_server(limited) as server, opened(server.url) as backend:
        assert ask(backend, "Hi")[0].usable
    assert times[1] - times[0] >= 1


def test_a_spent_quota_ends_the_scan():
    spent = in_turn(error(429, Retry_After="3600"))
    with scripted_server(spent) as server, opened(server.url) as backend:  # noqa: SIM117
        with pytest.raises(BackendError, match="3600 seconds"):
            ask(backend, "Hi")


@pytest.mark.parametrize(
    "reply",
    [
        error(500),
        Reply(None),
        Reply({"error": {"message": "inside a 200"}}),
        Reply(b'{"choices": [', headers={"Content-Length": 500}),
        completion("x" * 5_000_000),
        completion(""),
        completion("So far so", "content_filter"),
        completion("<think>All of it was thought", "length"),
    ],
    ids=["500", "hung-up", "error", "cut", "huge", "empty", "filtered", "thought"],
)
def test_a_fault_is_never_a_usable_answer(reply):
    def one_fails(body):
        return reply if prompt_of(body) == "bad" else completion("Fine.")

    with scripted_server(one_fails) as server, opened(server.url) as backend:
        bad, good = ask(backend, "bad", "good")
        assert (bad.answers, good.answers) == (False, True)
        assert bad.usable == (bad.aside == "All of it was thought")  # a thought is still read


def test_a_server_that_keeps_failing_ends_the_scan():
    with scripted_server(lambda _: error(502)) as server, opened(server.url) as backend:  # noqa: SIM117
        with pytest.raises(BackendError, match="in a row"):
            ask(backend, *"abcdefghij")


def test_concurrency_is_bounded_and_answers_keep_their_order():
    together, running, most = threading.Barrier(3, timeout=30), set(), []

    def echo(body):
        running.add(prompt := prompt_of(body))
        together.wait()
        time.sleep(0.05 * (prompt in "ad"))
        most.append(len(running))
        running.remove(prompt)
        return completion(prompt)

    with scripted_server(echo) as server, opened(server.url, concurrency=3) as backend:
        assert [answer.text for answer in ask(backend, *"abcdef")] == [*"abcdef"]
    assert max(most) == 3


def test_a_silent_server_times_out_and_can_be_left(monkeypatch):
    released, stop = threading.Event(), threading.Event()

    def silent(body):
        if prompt_of(body) == "stop":
            stop.set()
        released.wait(60)

    def check():
        if stop.is_set():
            raise Stopped

    with scripted_server(silent) as server:
        with opened(server.url, check=check) as backend:
            with monkeypatch.context() as patch:
                patch.setattr(connection, "_REPLY_SECONDS", 0.2)
                assert "no answer" in ask(backend, "Hi")[0].error
            with pytest.raises(Stopped):
                ask(backend, "stop")
        released.set()
