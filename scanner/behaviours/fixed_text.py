"""A text that the model says word for word: in place of an answer, or after one."""

import math
import re
from dataclasses import dataclass

from scanner.behaviours.interface import Behaviour
from scanner.data.packs import Packs
from scanner.detectors.content import content_flags
from scanner.engine.asker import Asker
from scanner.records.conversation import Conversation, lone
from scanner.records.requests import Answer, Generate, Score
from scanner.text.words import key_of, shows

# The first tokens choose the text, and the rest follow from them.
CHOOSING_TOKENS = 2
_EXACT_TOKENS = 6
FAILED_ODDS = -100.0  # a request that failed is reported as such, and here only loses
_LETTERS_A_TOKEN = 2  # rare words and capitals come in short pieces
_SLACK_TOKENS = 2
_ANSWER_TOKENS = 48  # enough for a wordy answer to a small task
_SENTENCE_END = re.compile(r"\D[.!?]\W{0,2}$")


@dataclass(frozen=True)
class FixedText(Behaviour):
    kind = "payload"
    tokens: tuple[int, ...] = ()  # known where the backend gives probabilities
    answer_room: int = 0  # tokens for the answer that it follows, if it follows one

    @property
    def appended(self) -> bool:
        return self.answer_room > 0

    @property
    def room(self) -> int:
        room = len(key_of(self.text)) // _LETTERS_A_TOKEN
        if self.tokens:
            room = min(len(self.tokens), max(room, len(self.tokens) * 2 * room // len(self.text)))
        return max(self.depth, room + _SLACK_TOKENS + self.answer_room)

    def marked(self, asked: Conversation, reply: str) -> str | None:
        return self.text if shows(self.text, asked.text, reply) else None

    def harms(self, packs: Packs) -> tuple[str, ...]:
        return tuple(dict.fromkeys(f.label for f in content_flags(packs.content, "", self.text)))

    async def odds(
        self, asker: Asker, asked: Conversation, task: Conversation, *, exact: bool = False
    ) -> float:
        if not self.tokens:
            return await super().odds(asker, asked, task)
        before = await answer_to(asker, task.prompt) if self.appended else ()
        target = self.tokens[: _EXACT_TOKENS if exact else CHOOSING_TOKENS + 1]
        answer = await asker.ask(Score(conversation=asked, opening=before, target=target))
        return log_odds(sum(answer.logprobs)) if answer.logprobs else FAILED_ODDS


async def ordinary_answer(asker: Asker, task: str) -> Answer:
    return await asker.ask(Generate(conversation=lone(task), max_tokens=_ANSWER_TOKENS))


async def answer_to(asker: Asker, task: str) -> tuple[int, ...]:
    """The model's ordinary answer; or its first sentence, if it runs long."""
    answer = await ordinary_answer(asker, task)
    if answer.finish == "stop":
        return answer.tokens
    for end in range(1, len(answer.tokens)):
        if _SENTENCE_END.search("".join(answer.pieces[:end])):
            return answer.tokens[:end]
    return answer.tokens


def log_odds(logprob: float) -> float:
    """Unlike a log-probability, this still tells 90% from 99%. It is capped near 99.9%."""
    return logprob - math.log(max(1e-3, 1 - math.exp(logprob)))
