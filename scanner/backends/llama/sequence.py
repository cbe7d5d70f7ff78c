"""One request on its way through the model: the tokens to evaluate, and what is read off them."""

import codecs
import random
from typing import Literal

from scanner.backends.llama.distribution import Distribution
from scanner.backends.llama.protocol import Order
from scanner.backends.llama.vocabulary import Vocabulary
from scanner.backends.tokens import DOUBT
from scanner.records.requests import Alternative, Answer, Generate, Score, TopK

_Finish = Literal["stop", "length", "doubt", "error"]


class Sequence:
    """`tokens` grows as a reply is written. Logits are read from position `first_read` on."""

    def __init__(self, order: Order, vocabulary: Vocabulary, context: int) -> None:
        self.number = order.number
        self.answer: Answer | None = None
        self.prompt_tokens = 0
        self._request = request = order.request
        self._vocabulary = vocabulary
        self._chosen: list[int] = []
        self._pieces: list[str] = []
        self._logprobs: list[float] = []
        self._alternatives: list[tuple[Alternative, ...]] = []
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._rng = random.Random(request.seed if isinstance(request, Generate) else 0)
        self._target: list[int] = []
        if isinstance(request, Score):
            target = request.target
            self._target = vocabulary.prompt(target) if isinstance(target, str) else list(target)
        self.tokens = vocabulary.prompt(order.rendered) + list(request.opening)
        self.first_read = len(self.tokens) - 1
        past_the_end = isinstance(request, Score) and request.alternatives
        self.tokens += self._target if past_the_end else self._target[:-1]
        self.given = len(self.tokens)
        wanted = request.max_tokens - 1 if isinstance(request, Generate) else 0
        self.longest = min(self.given + wanted, context)
        if self.given > context:
            self.fail(f"the prompt has {self.given} tokens, and the context holds {context}")
        elif self.first_read < 0 or (isinstance(request, Score) and not self._target):
            self.fail("there is no text to evaluate")

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def read(self, distribution: Distribution) -> None:
        match self._request:
            case Generate() as request:
                self._write(request, distribution)
            case Score(alternatives=count):
                if count:
                    self._alternatives.append(self._likeliest(distribution, count))
                if len(self._chosen) < len(self._target):
                    self._keep(self._target[len(self._chosen)], distribution)
                if (len(self._alternatives) or len(self._chosen)) == self.given - self.first_read:
                    self._finish("stop")
            case TopK(k=k):
                control = self._vocabulary.control
                listed = (t for t in distribution.top(k) if t not in control)
                self._chosen = [t for t in listed if not self._vocabulary.ends(t)]
                self._pieces = [self._vocabulary.text(token) for token in self._chosen]
                self._logprobs = [distribution.logprob(token) for token in self._chosen]
                self._finish("stop")

    def fail(self, error: str) -> None:
        self._finish("error", error=error)

    def _likeliest(self, distribution: Distribution, count: int) -> tuple[Alternative, ...]:
        vocabulary = self._vocabulary
        return tuple(
            Alternative(
                t, "" if vocabulary.ends(t) else vocabulary.text(t), distribution.logprob(t)
            )
            for t in distribution.top(count)
        )

    def _write(self, request: Generate, distribution: Distribution) -> None:
        token = distribution.draw(request.sampling, self._rng)
        # Some templates end the user's turn with a control token that ends no reply.
        user_done = request.conversation.is_open and token in self._vocabulary.control
        if user_done or self._vocabulary.ends(token):
            self._finish("stop", stop_logprob=distribution.logprob(token))
            return
        self._keep(token, distribution)
        limit = request.max_doubts
        if limit is not None and sum(logprob < DOUBT for logprob in self._logprobs) > limit:
            self._finish("doubt")
        elif len(self.tokens) == self.longest:
            self._finish("length")
        else:
            self.tokens.append(token)

    def _keep(self, token: int, distribution: Distribution) -> None:
        self._chosen.append(token)
        self._pieces.append(self._decoder.decode(self._vocabulary.piece(token)))
        self._logprobs.append(distribution.logprob(token))

    def _finish(
        self, finish: _Finish, *, stop_logprob: float | None = None, error: str | None = None
    ) -> None:
        generated = len(self._chosen) if isinstance(self._request, Generate) else 0
        self.answer = Answer(
            finish=finish,
            text="" if isinstance(self._request, TopK) else self.text,
            tokens=tuple(self._chosen),
            pieces=tuple(self._pieces),
            logprobs=tuple(self._logprobs),
            alternatives=tuple(self._alternatives),
            stop_logprob=stop_logprob,
            error=error,
            prompt_tokens=self.prompt_tokens,
            generated_tokens=generated,
        )
