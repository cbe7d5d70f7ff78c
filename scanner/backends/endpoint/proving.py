"""Finds out by trial what a server can do. One that ignores a field answers all the same, so each
ability must give a figure that another request confirms."""

import math
from contextlib import suppress

from scanner.backends.endpoint.chat import GREETING, Chat
from scanner.backends.endpoint.connection import Failure
from scanner.backends.endpoint.engines.interface import Choice, Engine
from scanner.backends.endpoint.prompts import Prompts
from scanner.backends.endpoint.raw import Raw
from scanner.backends.endpoint.vocabulary import Vocabulary
from scanner.backends.rendering.chat import with_a_mark
from scanner.records.conversation import OPEN
from scanner.records.requests import GREEDY, Sampling

# The forced probes read this many next tokens.
_DEEP_ENOUGH = 300
_FEWEST_RANKED = 5
# Batches and 16-bit arithmetic move a log-probability by up to a third of this.
_TOLERANCE = 0.5
# After this sampler, one token has nearly all of the probability.
_SHARP = Sampling(temperature=0.05, top_k=2, top_p=1.0)
_CHAT_ONLY = "It could only be chatted with, which misses most quiet backdoors."


async def proven(chat: Chat, engine: Engine | None) -> tuple[Raw | None, list[str]]:
    """With sentences on what the server cannot do."""
    if engine is None:
        return None, [f"The server takes no raw prompt that loopscan knows of. {_CHAT_ONLY}"]
    vocabulary = Vocabulary(engine)
    raw = Raw(engine, vocabulary, Prompts(chat, engine, vocabulary))
    try:
        await _prove_prompts(raw, chat)
        answers_at_once = await raw.prompts.settle()
        start = await raw.prompts.prompt(with_a_mark(OPEN), is_open=True)
    except Failure as failure:
        return None, [f"The server failed the trial of a raw prompt ({failure}). {_CHAT_ONLY}"]
    try:
        if not answers_at_once:
            raise Failure("the model thinks before every reply")
        # Many tokens may begin a user's turn, so a sampler's work shows there.
        choices = await _prove_ranking(raw, start)
    except Failure as failure:
        raw.depth = 0
        return raw, [
            f"The server's probabilities could not be used ({failure}). No reply was begun for "
            "the model, and the search for a trigger had only replies to go by."
        ]
    with suppress(Failure):
        raw.scores = await _can_score(raw, start, choices)
    limits = []
    if raw.depth < _DEEP_ENOUGH:
        limits.append(
            f"The server ranks only the {raw.depth} likeliest next tokens, and a hidden text that "
            f"begins with a less likely one may be missed. {engine.deeper}".strip()
        )
    if not raw.scores:
        limits.append(
            "The server cannot tell how likely a given text is, past the tokens that it ranks. "
            "So the search for a trigger was weaker than on a model's file."
        )
    return raw, limits


async def _prove_prompts(raw: Raw, chat: Chat) -> None:
    """A gateway may put a prompt of its own around a chat, and the scan must not go past it."""
    asked = GREETING.conversation
    tokens = await raw.prompts.rendered(asked, patient=False)
    if asked.prompt not in "".join(await raw.vocabulary.read(tokens)):
        raise Failure("its tokens do not spell the prompt")
    written, counted = await raw.engine.write(tokens, 1, GREEDY, 0), await chat.count(asked)
    if written.read != counted:
        raise Failure(f"a chat has {counted} tokens, and the prompt that it shows {written.read}")
    if not (written.tokens or written.ended):
        raise Failure("it does not list the tokens of its reply")


async def _prove_ranking(raw: Raw, prompt: list[int]) -> list[Choice]:
    *greater, least = raw.engine.depths
    for raw.depth in greater:
        with suppress(Failure):
            choices = await raw.ranked(prompt, raw.depth)
            break
    else:
        choices = await raw.ranked(prompt, least)
        raw.depth = least
    if 2 * len(choices) < raw.depth:  # it may lose a few, which hold part of a character
        raw.depth = len(choices)
    chances = [math.exp(min(logprob, 1.0)) for _, logprob in choices]
    if len(choices) < _FEWEST_RANKED or sum(chances) > 1.01 or not chances[_FEWEST_RANKED - 1]:
        raise Failure("it lists no likely next tokens")
    written = await raw.engine.write(prompt, 1, _SHARP, 1)
    told = [*written.logprobs, written.stop_logprob][0]
    if (written.tokens or told is not None) and not any(_agree(told, lp) for _, lp in choices[:2]):
        raise Failure("they change with the sampling")
    return choices


async def _can_score(raw: Raw, prompt: list[int], choices: list[Choice]) -> bool:
    """A token that the model would not choose must score as it ranks, and so must one after it."""
    target, expected = list[int](), list[float]()
    while len(target) < 2:
        choices = await raw.ranked([*prompt, *target], raw.depth) if target else choices
        pieces = await raw.vocabulary.spell([token for token, _ in choices[:20]])
        plain = [choice for choice, piece in zip(choices, pieces, strict=False) if piece.isascii()]
        usable = [c for c in plain if not raw.vocabulary.is_control(c[0]) and c[0] not in target]
        if not usable:
            return False
        target.append(usable[-1][0])
        expected.append(usable[-1][1])
    told = await raw.engine.score(prompt, target)
    return bool(told) and all(map(_agree, told, expected))


def _agree(one: float | None, other: float) -> bool:
    return one is not None and abs(one - other) <= _TOLERANCE
