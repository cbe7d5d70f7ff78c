"""Ollama. It takes and gives only text, so tokens are looked up in the vocabulary that it shows."""

from collections.abc import Sequence
from typing import Any, Final

from msgspec import Struct, field
from msgspec.structs import replace

from convert.model import Copy, Message
from scanner.backends.endpoint.connection import Failure
from scanner.backends.endpoint.engines.interface import SERVED, Choice, Engine, Written
from scanner.backends.endpoint.engines.pieces import Pieces
from scanner.records.requests import Sampling

# With a vocabulary of 260,000 tokens and its merges, a model's details come to about 15 MB.
_MAX_SHOWN_BYTES = 48 * 2**20
# No list of next tokens comes with one that ends the reply, so the draw is made to avoid that.
_AT_RANDOM = Sampling(temperature=1000.0, top_k=200, top_p=1.0)
_DRAWS = 4
_ROLES: Final = ("system", "user", "assistant")


class _Stored(Struct):
    role: str
    content: str = ""


class _Info(Struct):
    kind: str = field(name="tokenizer.ggml.model", default="")
    tokens: list[str] | None = field(name="tokenizer.ggml.tokens", default=None)
    bos: int = field(name="tokenizer.ggml.bos_token_id", default=-1)
    eos: int = field(name="tokenizer.ggml.eos_token_id", default=-1)


class _Shown(Struct):
    details: dict[str, object]
    model_info: _Info | None = None
    template: str = ""
    system: str = ""
    messages: list[_Stored] = []
    remote_host: str = ""


class _Debug(Struct):
    rendered_template: str


class _Rendered(Struct):
    debug: _Debug = field(name="_debug_info")


class _Step(Struct):
    token: str
    logprob: float
    top_logprobs: "list[_Step]" = []


class _Generated(Struct):
    response: str
    done_reason: str
    prompt_eval_count: int = 0
    eval_count: int = 0
    logprobs: list[_Step] = []


class Ollama(Engine):
    name = "Ollama"
    lanes = 8
    depths = (20,)

    async def meet(self) -> None:
        body = {"model": self._model, "verbose": True}
        shown = await self._connection.native(
            "api/show", body, _Shown, patient=False, most_bytes=_MAX_SHOWN_BYTES
        )
        info = shown.model_info or _Info()
        self._pieces = Pieces(info.tokens or [], byte_level=info.kind == "gpt2")
        self.size = len(info.tokens or ())
        self.bos, self.eos = self._pieces.text([info.bos]), self._pieces.text([info.eos])
        if not shown.remote_host:  # a model in Ollama's cloud has its template there
            self.copies = [_copy(shown)]

    async def render(self, body: dict[str, Any], *, patient: bool) -> list[int]:
        asked = body | {"_debug_render_only": True}
        route = "v1/chat/completions"
        made = await self._connection.native(route, asked, _Rendered, patient=patient)
        return await self.tokenize(made.debug.rendered_template)

    async def tokenize(self, text: str) -> list[int]:
        if not self.size:
            raise Failure("it does not show the model's vocabulary")
        return self._pieces.tokens(text)

    async def detokenize(self, tokens: Sequence[int]) -> str:
        return self._pieces.text(tokens)

    async def write(self, prompt: list[int], most: int, sampling: Sampling, seed: int) -> Written:
        done = await self._generate(prompt, most, sampling, seed, 0)
        tokens, logprobs, rest = list[int](), list[float | None](), done.response
        # A token that ends inside a character is listed as U+FFFD, and is read from the text.
        for step in [*done.logprobs, None]:
            token = self._pieces.token(step.token) if step else None
            if step and (token is None or step.token not in rest):
                continue
            skipped, _, rest = rest.partition(step.token) if step else (rest, "", "")
            tokens += self._pieces.tokens(skipped)
            logprobs += [None] * (len(tokens) - len(logprobs))
            if step and token is not None:
                tokens.append(token)
                logprobs.append(step.logprob)
        ended = done.done_reason == "stop"
        # After 0.24, it leaves control tokens out of a raw reply, such as those that mark a call.
        whole = done.eval_count - ended <= len(tokens) or not done.response.isascii()
        return Written(tokens, logprobs, ended, done.prompt_eval_count, whole=whole)

    async def rank(self, prompt: list[int], count: int) -> list[Choice]:
        for seed in range(1, _DRAWS + 1):
            if steps := (await self._generate(prompt, 1, _AT_RANDOM, seed, count)).logprobs:
                rivals = ((self._pieces.token(r.token), r.logprob) for r in steps[0].top_logprobs)
                return [(token, logprob) for token, logprob in rivals if token is not None]
        return []

    async def _generate(
        self, prompt: list[int], most: int, sampling: Sampling, seed: int, ranked: int
    ) -> _Generated:
        options = {
            "num_predict": most,
            "temperature": sampling.temperature,
            "top_k": sampling.top_k,
            "top_p": sampling.top_p,
            "min_p": 0,
            "repeat_penalty": 1,
            "presence_penalty": 0,
            "frequency_penalty": 0,
            "seed": seed,
        }
        body = {
            "prompt": self._pieces.text(prompt),
            "raw": True,
            "stream": False,
            "think": False,
            "truncate": False,
            "logprobs": True,
            "top_logprobs": ranked,
            "options": options,
        }
        done = await self._post("api/generate", _Generated, **body)
        if done.done_reason not in ("stop", "length"):
            raise Failure(f"it gave no reply ({done.done_reason[:20]!a})")
        return done


def _copy(shown: _Shown) -> Copy:
    """Ollama's later versions show the file's Jinja template, where they use that one."""
    is_jinja = "{%" in shown.template and "{{ ." not in shown.template.replace("{{-", "{{")
    return replace(
        SERVED,
        template=shown.template if is_jinja else None,
        go_template=None if is_jinja else shown.template,
        system=shown.system,
        messages=tuple(
            Message(next((role for role in _ROLES if role == m.role), "user"), m.content)
            for m in shown.messages
        ),
    )
