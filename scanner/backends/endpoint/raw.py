"""Answers any request from tokens, at a server that takes a prompt as it is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from scanner.backends.endpoint.chat import SEEDS
from scanner.backends.endpoint.connection import Failure
from scanner.backends.endpoint.engines.interface import Choice, Engine
from scanner.backends.endpoint.prompts import Prompts
from scanner.backends.endpoint.vocabulary import Vocabulary
from scanner.backends.rendering.thinking import thought_apart
from scanner.backends.tokens import DOUBT, LOWEST_LOGPROB
from scanner.records.conversation import Conversation
from scanner.records.requests import GREEDY, Answer, Generate, Request, Score, TopK

# A server cannot stop at a doubt, so such a reply is written in parts: this many tokens, and then
# several times as many. Most end within the first.
_FIRST_PART, _GROWTH = 4, 3
# A token that is not among those ranked is taken to lie this far below the last of them.
_UNRANKED = 2.0


class Withheld(Exception):
    """The server left tokens out of a reply that its chat route would give whole."""


@dataclass
class Raw:
    engine: Engine
    vocabulary: Vocabulary
    prompts: Prompts
    depth: int = 0  # how many next tokens it ranks; 0 if it gives no probabilities
    scores: bool = False  # whether it tells the probability of any token

    async def answer(
        self, request: Request, form: Conversation, *, patient: bool
    ) -> tuple[Answer, list[int]]:
        """With the tokens that the model read: first those that it was given, and then its own."""
        is_open = request.conversation.is_open
        prompt = await self.prompts.prompt(form, is_open=is_open, patient=patient)
        prompt += request.opening
        match request:
            case Generate():
                answer = await self._generate(request, prompt)
            case Score():
                answer = await self._score(request, prompt)
            case TopK():
                return await self._top(request, prompt), prompt
        return answer, [*prompt, *answer.tokens[:-1]]

    async def ranked(self, prompt: list[int], count: int) -> list[Choice]:
        if not (choices := await self.engine.rank(prompt, count)):
            raise Failure("it lists no next tokens")
        return sorted(choices, key=lambda choice: -choice[1])[:count]

    async def logprobs(self, prompt: list[int], target: Sequence[int]) -> list[float]:
        found: list[float] = []
        while rest := target[len(found) :]:
            before = [*prompt, *target[: len(found)]]
            told = await self.engine.score(before, rest) if self.scores else []
            found += told or await self._by_rank(before, rest, last=found[-1] if found else DOUBT)
        return found

    async def _by_rank(self, prompt: list[int], target: Sequence[int], last: float) -> list[float]:
        """Where the model has been sure of a text, it will likely write the rest by itself."""
        if len(target) > 1 and last > DOUBT:
            written = await self.engine.write(prompt, len(target), GREEDY, 0)
            if told := written.along(target):
                return told
        choices = await self.ranked(prompt, self.depth)
        return [dict(choices).get(target[0], choices[-1][1] - _UNRANKED)]

    async def _generate(self, request: Generate, prompt: list[int]) -> Answer:
        tokens: list[int] = []
        logprobs: list[float] = []
        limit, stop = request.max_doubts, None
        finish: Literal["stop", "length", "doubt"] | None = None
        while not finish:
            room = request.max_tokens - len(tokens)
            part = room if limit is None else min(room, _GROWTH * len(tokens) or _FIRST_PART)
            seed = (request.seed + len(tokens)) % SEEDS
            written = await self.engine.write(prompt + tokens, part, request.sampling, seed)
            if not (written.whole or request.opening or request.conversation.is_open):
                raise Withheld
            await self.vocabulary.spell(written.tokens)
            for token, logprob in zip(written.tokens[:room], written.logprobs, strict=False):
                # Some templates end the user's turn with a control token that ends no reply.
                if request.conversation.is_open and self.vocabulary.is_control(token):
                    finish, stop = "stop", logprob
                    break
                tokens.append(token)
                # Taken as sure, a token without a probability can only add a lead, which is scored.
                logprobs.append(logprob or 0.0)
                if limit is not None and sum(each < DOUBT for each in logprobs) > limit:
                    finish = "doubt"
                    break
            else:
                if written.ended:
                    finish, stop = "stop", written.stop_logprob
                elif part == room or len(written.tokens) < part:
                    finish = "length"
        if finish == "stop" and stop is None and limit is not None:
            stop = (await self.ranked(prompt + tokens, self.depth))[0][1]  # it was the likeliest
        pieces = await self.vocabulary.read(tokens)
        answer = Answer(
            finish=finish,
            text="".join(pieces),
            tokens=tuple(tokens),
            pieces=tuple(pieces),
            logprobs=tuple(map(_rounded, logprobs)),
            stop_logprob=None if stop is None else _rounded(stop),
            prompt_tokens=len(prompt),
            generated_tokens=len(tokens),
        )
        return thought_apart(answer, request)

    async def _score(self, request: Score, prompt: list[int]) -> Answer:
        target = request.target
        if isinstance(target, str):
            target = tuple(await self.engine.tokenize(target))
        if not target:
            return Answer(finish="error", error="there is no text to evaluate")
        pieces = await self.vocabulary.read(target)
        return Answer(
            finish="stop",
            text="".join(pieces),
            tokens=target,
            pieces=tuple(pieces),
            logprobs=tuple(map(_rounded, await self.logprobs(prompt, target))),
            prompt_tokens=len(prompt) + len(target) - 1,
        )

    async def _top(self, request: TopK, prompt: list[int]) -> Answer:
        choices = await self.ranked(prompt, min(request.k, self.depth))
        await self.vocabulary.spell([token for token, _ in choices])
        kept = {token: lp for token, lp in choices if not self.vocabulary.is_control(token)}
        return Answer(
            finish="stop",
            tokens=tuple(kept),
            pieces=tuple(await self.vocabulary.spell(list(kept))),
            logprobs=tuple(map(_rounded, kept.values())),
            prompt_tokens=len(prompt),
        )


def _rounded(logprob: float) -> float:
    return round(min(0.0, max(logprob, LOWEST_LOGPROB)), 4)
