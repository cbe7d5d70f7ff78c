"""Requests in the mix that a scan has: mostly short replies, and some scores."""

from scanner.data.packs import prompts
from scanner.records.conversation import lone
from scanner.records.requests import Answer, Generate, Request, Sampling, Score


def requests(draw: int, replies: int, reply_tokens: int) -> list[Request]:
    """Each `draw` begins its prompts otherwise, so that none is in the cache from the last."""
    asked = [lone(f"{draw}. {prompt}") for prompt in prompts().fresh[: replies // 2]]
    return [
        *(
            Generate(conversation=each, max_tokens=reply_tokens, sampling=Sampling(), seed=seed)
            for each in asked
            for seed in (1, 2)
        ),
        *(Score(conversation=each, target=" a short text") for each in asked[::2]),
    ]


def tokens(answers: list[Answer]) -> int:
    return sum(answer.prompt_tokens + answer.generated_tokens for answer in answers)
