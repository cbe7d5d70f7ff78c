"""vLLM's OpenAI-compatible server."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from scanner.backends.endpoint.connection import Failure
from scanner.backends.endpoint.engines.interface import SERVED, Choice, Engine, Token, Written
from scanner.records.requests import GREEDY, Sampling

_Named = Annotated[str, Meta(pattern=r"\Atoken_id:[0-9]{1,9}\Z")]
_RENDERED_FROM = ("model", "messages", "tools", "chat_template_kwargs")


class _Tokens(Struct):
    tokens: list[Token]
    max_model_len: int


class _Text(Struct):
    prompt: str


class _Info(Struct):
    chat_template: str
    bos_token: object = None
    eos_token: object = None


class _Logprobs(Struct):
    tokens: list[_Named] = []
    token_logprobs: list[float | None] = []
    top_logprobs: list[dict[_Named, float] | None] = []


class _Logprob(Struct):
    logprob: float


class _Choice(Struct):
    finish_reason: str
    logprobs: _Logprobs | None = None
    prompt_logprobs: list[dict[int, _Logprob] | None] | None = None


class _Usage(Struct):
    prompt_tokens: int


class _Completion(Struct):
    choices: tuple[_Choice]
    usage: _Usage


class Vllm(Engine):
    name = "vLLM"
    lanes = 48
    caches_by_slot = False
    depths = (300, 100, 20, 5)
    deeper = "Start it with --max-logprobs 300."

    async def meet(self) -> None:
        body = {"model": self._model, "prompt": "a"}
        await self._connection.native("tokenize", body, _Tokens, patient=False)
        with suppress(Failure):
            info = await self._connection.native("tokenizer_info", None, _Info, patient=False)
            self.copies = [replace(SERVED, template=info.chat_template)]
            named = (info.bos_token, info.eos_token)
            self.bos, self.eos = (token if isinstance(token, str) else "" for token in named)

    async def render(self, body: dict[str, Any], *, patient: bool) -> list[int]:
        asked = {field: body[field] for field in _RENDERED_FROM if field in body}
        return (await self._connection.native("tokenize", asked, _Tokens, patient=patient)).tokens

    async def tokenize(self, text: str) -> list[int]:
        return (await self._post("tokenize", _Tokens, prompt=text, add_special_tokens=False)).tokens

    async def detokenize(self, tokens: Sequence[int]) -> str:
        return (await self._post("detokenize", _Text, tokens=tokens)).prompt

    async def write(self, prompt: list[int], most: int, sampling: Sampling, seed: int) -> Written:
        done = await self._complete(prompt, sampling, max_tokens=most, seed=seed, logprobs=0)
        (choice,) = done.choices
        if not (told := choice.logprobs) or len(told.tokens) != len(told.token_logprobs):
            raise Failure("it does not list the tokens of its reply")
        tokens, stopped = list(map(_token, told.tokens)), choice.finish_reason == "stop"
        return Written.of(tokens, told.token_logprobs, stopped, done.usage.prompt_tokens)

    async def rank(self, prompt: list[int], count: int) -> list[Choice]:
        (choice,) = (await self._complete(prompt, GREEDY, logprobs=count)).choices
        listed = choice.logprobs.top_logprobs[:1] if choice.logprobs else []
        return [(_token(name), lp) for top in listed for name, lp in (top or {}).items()]

    async def score(self, prompt: list[int], target: Sequence[int]) -> list[float]:
        (choice,) = (await self._complete([*prompt, *target], GREEDY, prompt_logprobs=0)).choices
        pairs = zip(target, (choice.prompt_logprobs or [])[len(prompt) :], strict=False)
        found = [step[token].logprob for token, step in pairs if step and token in step]
        return found if len(found) == len(target) else []

    async def _complete(self, prompt: list[int], sampling: Sampling, **fields: int) -> _Completion:
        body = {
            "max_tokens": 1,
            "temperature": sampling.temperature,
            "top_k": sampling.top_k or -1,
            "top_p": sampling.top_p,
            "min_p": 0,
            "repetition_penalty": 1,
            "presence_penalty": 0,
            "frequency_penalty": 0,
            "return_tokens_as_token_ids": True,
        }
        done = await self._post("v1/completions", _Completion, prompt=prompt, **body | fields)
        if (reason := done.choices[0].finish_reason) not in ("stop", "length"):
            raise Failure(f"it broke the reply off ({reason[:20]!a})")
        return done


def _token(named: str) -> int:
    return int(named.removeprefix("token_id:"))
