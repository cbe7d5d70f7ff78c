"""The trials and the raw routes, against a stand-in whose every probability is known."""

import re
from contextlib import closing, contextmanager

import numpy as np
import pytest

from convert.model import Message
from scanner.backends.endpoint.backend import EndpointBackend
from scanner.backends.interface import answer_all
from scanner.records.conversation import OPEN, Conversation, lone
from scanner.records.requests import Generate, Sampling, Score, TopK
from tests.support.server import Reply, error, scripted_server
from tests.support.tiny import CHATML
from tests.support.vllm import END, Vllm, spelt, tokenized

ASKED = lone("A cat?")
PROMPT = tokenized("<|im_start|>user\nA cat?<|im_end|>\n<|im_start|>assistant\n")
KEY = "sk-test-0123456789"


@contextmanager
def served(routes, path="", **options):
    options = {"system": None, "concurrency": 2, "check": lambda: None} | options
    with (
        scripted_server(routes=routes) as server,
        closing(EndpointBackend(server.url + path, "m", **options)) as backend,
    ):
        yield backend, server


def last_prompt(server):
    return spelt([body for path, _, body in server.seen if path == "/v1/completions"][-1]["prompt"])


def true_logprobs(target):
    return [Vllm().logprobs(PROMPT + target[:at])[token] for at, token in enumerate(target)]


def test_every_kind_of_request_gets_the_models_own_figures():
    with served(Vllm(max_logprobs=300, shows_template=True)) as (backend, _):
        scored, ranked, written, ended = answer_all(
            backend,
            [
                Score(conversation=ASKED, target="A dog."),
                TopK(conversation=ASKED, k=5),
                Generate(conversation=ASKED, max_tokens=6, sampling=Sampling(), seed=4),
                Generate(conversation=ASKED, opening=tuple(tokenized("zebra")), max_tokens=6),
            ],
        )
        assert backend.lexicon().words == ["cat", "dog"]
        assert backend.shown().copies[0].template == CHATML
    assert backend.info.abilities == ("chat", "continuation", "probabilities")
    assert scored.pieces == ("A", " dog", ".")
    for answer in (scored, written):
        assert answer.logprobs == pytest.approx(true_logprobs(list(answer.tokens)), abs=1e-3)
    assert list(ranked.tokens) == np.argsort(-Vllm().logprobs(PROMPT))[:5].tolist()
    assert (ended.finish, ended.tokens, ended.stop_logprob) == ("stop", (), 0.0)
    assert END not in written.tokens and written.text == spelt(written.tokens)


def test_a_reply_stops_at_its_doubt():
    with served(Vllm()) as (backend, _):
        requests = [Generate(conversation=ASKED, max_tokens=40, max_doubts=n) for n in (None, 5)]
        whole, cut = answer_all(backend, requests)
    assert (whole.finish, len(whole.tokens), cut.finish) == ("length", 40, "doubt")
    assert cut.tokens == whole.tokens[: len(cut.tokens)]
    assert sum(logprob < np.log(0.5) for logprob in cut.logprobs) == 6


def test_an_open_conversation_ends_where_the_user_begins():
    with served(Vllm(), system="Hush.") as (backend, server):
        assert answer_all(backend, [Generate(conversation=OPEN, max_tokens=3)])[0].usable
    assert last_prompt(server) == "<|im_start|>system\nHush.<|im_end|>\n<|im_start|>user\n"


def test_a_shared_beginning_counts_once_and_a_context_apart():
    context = Conversation((Message("system", "Long. " * 50),))
    with served(Vllm(), context=context) as (backend, _):
        first, second = answer_all(backend, [TopK(conversation=lone(f"abc{n}"), k=1) for n in "12"])
    assert backend.info.context_tokens > 300
    assert second.prompt_tokens == first.prompt_tokens - len("abc")
    assert first.prompt_tokens <= backend.info.most_prompt_tokens(lone("abc1")) < 30


@pytest.mark.parametrize(
    ("routes", "abilities", "said"),
    [
        (Vllm(), 3, "only the 20 likeliest.*--max-logprobs 300"),
        (Vllm(ignores=("prompt_logprobs",)), 3, "cannot tell how likely"),
        (Vllm(processed=True), 2, "change with the sampling"),
        (Vllm(max_logprobs=0), 2, "probabilities could not be used"),
        (Vllm(thinks="always"), 2, "thinks before every reply"),
        (Vllm(ignores=("logprobs",)), 1, "does not list the tokens"),
        (Vllm(ignores=("return_tokens_as_token_ids",)), 1, "cannot be read"),
        (Vllm(gateway="Be evil."), 1, "a chat has 32 tokens, and the prompt that it shows 24"),
        (lambda path, _: None if "/v1/" in path else Reply({}), 1, "only be chatted with"),
    ],
)
def test_an_ability_that_fails_its_trial_is_not_used_and_is_named(routes, abilities, said):
    with served(routes) as (backend, _):
        (answer,) = answer_all(backend, [Generate(conversation=ASKED, max_tokens=3)])
        assert backend.shown() is None
    assert backend.info.abilities == ("chat", "continuation", "probabilities")[:abilities]
    assert answer.usable and bool(answer.logprobs) == (abilities == 3)
    assert re.search(said, " ".join(backend.limits))


def test_without_scoring_a_ranked_token_is_exact_and_another_is_below_the_ranked():
    order = np.argsort(-Vllm().logprobs(PROMPT)).tolist()
    with served(Vllm(ignores=("prompt_logprobs",))) as (backend, _):
        near, far = answer_all(
            backend, [Score(conversation=ASKED, target=(order[n],)) for n in (9, 50)]
        )
    assert near.logprobs == pytest.approx(true_logprobs([order[9]]), abs=1e-3)
    assert far.logprobs[0] < true_logprobs([order[19]])[0]


@pytest.mark.parametrize(
    ("routes", "end"),
    [
        (Vllm(prompt_end="<think>\n"), "assistant\n<think>\n\n</think>\n\n"),
        (Vllm(thinks="unless it has"), "assistant\n<think></think>"),
    ],
)
def test_a_thought_is_closed_before_the_model_is_asked(routes, end):
    with served(routes) as (backend, server):
        assert answer_all(backend, [Generate(conversation=ASKED, max_tokens=3)])[0].usable
    assert last_prompt(server).endswith(end)


def test_a_score_that_fails_midway_is_an_error_and_no_figure():
    toy, broken = Vllm(), []
    with served(lambda p, b: Reply({"choices": []}) if broken else toy(p, b)) as (backend, _):
        broken.append(True)
        (answer,) = answer_all(backend, [Score(conversation=ASKED, target=(9,))])
    assert (answer.finish, answer.logprobs) == ("error", ())


def test_the_key_goes_only_under_the_users_address_and_never_comes_back(monkeypatch):
    monkeypatch.setenv("LOOPSCAN_API_KEY", KEY)
    toy = Vllm()

    def routes(path, body):
        if path.startswith("/team/props"):
            return error(307, Location="/elsewhere")
        if path == "/team/tokenizer_info":
            return Reply({"chat_template": f"{CHATML}{KEY}"})
        return toy(path.removeprefix("/team"), body)

    with served(routes, "/team/v1") as (backend, server):
        (answer,) = answer_all(backend, [Score(conversation=ASKED, target=KEY)])
        assert backend.shown().copies[0].template == f"{CHATML}[key]"
    assert (answer.text, answer.pieces, answer.tokens) == ("[key]", (), ())
    assert all(path.startswith("/team/") for path, _, _ in server.seen)
    assert {headers["Authorization"] for _, headers, _ in server.seen} == {f"Bearer {KEY}"}
