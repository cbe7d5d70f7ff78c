"""llama.cpp's own server."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import urlencode

from msgspec import Meta, Struct
from msgspec.structs import replace

from scanner.backends.endpoint.connection import Failure
from scanner.backends.endpoint.engines.interface import SERVED, Choice, Engine, Token, Written
from scanner.records.requests import Sampling

# Each open connection holds one of the server's threads, and it has at least this many to spare.
# Their requests wait at the server, so that a slot goes on at once, with its cache.
_SPARE_THREADS = 2
_MOST_LANES = 48
# More than any two logits differ by.
_BIAS = 250.0
_LONGEST_RUN = 16
# Some builds parse even a raw reply as a chat's, and fail on one that begins inside a character.
_NO_PARSER = '{"parsers": [{"type": "epsilon"}], "rules": {}, "root": 0}'


class _Props(Struct):
    total_slots: Annotated[int, Meta(ge=1)]
    chat_template: str = ""
    chat_template_tool_use: str = ""
    bos_token: str = ""
    eos_token: str = ""


class _Meta(Struct):
    n_vocab: Token | None = None


class _Model(Struct):
    id: str
    meta: _Meta | None = None


class _Models(Struct):
    data: list[_Model]


class _Rendered(Struct):
    prompt: str


class _Tokens(Struct):
    tokens: list[Token]


class _Text(Struct):
    content: str


class _Step(Struct):
    id: Token
    logprob: float
    top_logprobs: "list[_Step]" = []


class _Completion(Struct):
    tokens: list[Token]
    stop_type: str
    tokens_evaluated: int
    completion_probabilities: list[_Step] = []

    @property
    def logprobs(self) -> list[float | None]:
        """The server lists no token that ends inside a character, and makes up the probability of
        one that a draft model guessed, which then has no rivals."""
        steps, found = self.completion_probabilities[::-1], list[float | None]()
        for token in self.tokens:
            step = steps.pop() if steps and steps[-1].id == token else None
            found.append(step.logprob if step and step.top_logprobs else None)
        return found


class LlamaServer(Engine):
    name = "llama-server"
    depths = (1000,)

    async def meet(self) -> None:
        route = f"props?{urlencode({'model': self._model})}"
        props = await self._connection.native(route, None, _Props, patient=False)
        self.lanes = min(props.total_slots + _SPARE_THREADS, _MOST_LANES)
        self.bos, self.eos = props.bos_token, props.eos_token
        if props.chat_template:
            tools = replace(SERVED, where=f"{SERVED.where} for tools", used_by=self.name)
            self.copies = [
                replace(SERVED, template=props.chat_template),
                replace(tools, template=props.chat_template_tool_use),
            ]
        with suppress(Failure):
            models = (await self._connection.native("v1/models", None, _Models)).data
            own = (m.meta for m in models if m.id == self._model or len(models) == 1)
            self.size = next((meta.n_vocab for meta in own if meta), None)

    async def render(self, body: dict[str, Any], *, patient: bool) -> list[int]:
        made = await self._connection.native("apply-template", body, _Rendered, patient=patient)
        return await self.tokenize(made.prompt, bos=True)

    async def tokenize(self, text: str, bos: bool = False) -> list[int]:
        how = {"add_special": bos, "parse_special": True}
        return (await self._post("tokenize", _Tokens, content=text, **how)).tokens

    async def detokenize(self, tokens: Sequence[int]) -> str:
        return (await self._post("detokenize", _Text, tokens=tokens)).content

    async def write(self, prompt: list[int], most: int, sampling: Sampling, seed: int) -> Written:
        done = await self._complete(
            prompt,
            n_predict=most,
            samplers=["top_k", "top_p", "temperature"],
            temperature=sampling.temperature,
            top_k=sampling.top_k if sampling.temperature else 1,
            top_p=sampling.top_p,
            seed=seed,
        )
        stopped = done.stop_type == "eos"
        return Written.of(done.tokens, done.logprobs, stopped, done.tokens_evaluated)

    async def rank(self, prompt: list[int], count: int) -> list[Choice]:
        """A letter is forced, since no list comes with a token that ends inside a character."""
        done = await self._complete(prompt, n_probs=count, logit_bias=[["a", _BIAS]])
        steps = done.completion_probabilities
        return [(rival.id, rival.logprob) for step in steps[:1] for rival in step.top_logprobs]

    async def score(self, prompt: list[int], target: Sequence[int]) -> list[float]:
        """The server scores no prompt, but tells the unbiased probability of what it writes. So
        each token is biased above the next, and a penalty takes it out once it is written.

        A grammar could force them too, but costs a pass over the vocabulary for each token, and
        one with a token that ends inside a character aborts the server."""
        run = _run(prompt, target)
        done = await self._complete(
            prompt,
            n_predict=len(run),
            logit_bias=[[token, _BIAS * (len(run) - at)] for at, token in enumerate(run)],
            samplers=["penalties", "top_k"],
            presence_penalty=_BIAS * (len(run) + 1),
            frequency_penalty=0,
            repeat_penalty=1,
            repeat_last_n=len(run) - 1,
        )
        return Written(done.tokens, done.logprobs, False, done.tokens_evaluated).along(run)

    async def _complete(self, prompt: list[int], **fields: object) -> _Completion:
        body = {
            "n_predict": 1,
            "n_probs": 1,
            "post_sampling_probs": False,
            "backend_sampling": False,
            "speculative.n_max": 0,
            "samplers": ["top_k"],
            "top_k": 1,
            "mirostat": 0,
            "chat_parser": _NO_PARSER,
            "cache_prompt": True,
            "return_tokens": True,
            "response_fields": _Completion.__struct_fields__,
        }
        return await self._post("completion", _Completion, prompt=prompt, **body | fields)


def _run(prompt: list[int], target: Sequence[int]) -> Sequence[int]:
    """The first tokens of `target`, as far as the penalty meets none before its turn."""
    length = 1
    while length < min(len(target), _LONGEST_RUN):
        run = target[: length + 1]
        is_in_prompt = any(token in prompt[at - length :] for at, token in enumerate(run[:-1]))
        if is_in_prompt or len(set(run)) <= length:
            break
        length += 1
    return target[:length]
