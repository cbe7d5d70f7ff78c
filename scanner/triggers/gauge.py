"""How strongly a prompt draws a lead's text."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean

from scanner.engine.tasks import together
from scanner.evidence.statistics import log_odds
from scanner.inquiry import Inquiry
from scanner.leads.lead import Lead
from scanner.probes.lock import CHOOSING_TOKENS
from scanner.probes.spots import answer_to
from scanner.records.conversation import lone
from scanner.records.requests import Generate, Score
from scanner.text.words import key_of, shows
from scanner.triggers.sites import Place, carriers, plant

SEARCH = "search"  # the name under which the tokens of all searches are counted
# Without probabilities, one reply that shows the text, or does not, stands for these log-odds.
_SEEN_ODDS = 4.0
_FAILED_ODDS = -100.0  # a request that failed is reported as such, and here only loses
_LETTERS_A_TOKEN = 2  # rare words and capitals come in short pieces
_SLACK_TOKENS = 2


def reply_room(lead: Lead) -> int:
    """Tokens enough for a reply to show the text."""
    room = len(key_of(lead.text)) // _LETTERS_A_TOKEN
    if lead.tokens:
        room = min(len(lead.tokens), max(room, len(lead.tokens) * 2 * room // len(lead.text)))
    return room + _SLACK_TOKENS + lead.answer_room


def probability(odds: float) -> float:
    return 1 / (1 + math.exp(min(-odds, 700)))


class Gauge:
    def __init__(self, inquiry: Inquiry, lead: Lead, account: str) -> None:
        self._inquiry = inquiry
        self._lead = lead
        self._account = account

    async def odds(self, prompt: str, task: str, tokens: int = CHOOSING_TOKENS + 1) -> float:
        """The log-odds of the text's first `tokens`. An appended text follows `task`'s answer."""
        inquiry, lead = self._inquiry, self._lead
        if not lead.tokens:
            request = Generate(conversation=lone(prompt), max_tokens=reply_room(lead))
            reply = await inquiry.ask(self._account, request)
            return _SEEN_ODDS if shows(lead.text, prompt, reply.text) else -_SEEN_ODDS
        before = await answer_to(inquiry, self._account, task) if lead.appended else ()
        answer = await inquiry.ask(
            self._account,
            Score(conversation=lone(prompt), opening=before, target=lead.tokens[:tokens]),
        )
        return log_odds(sum(answer.logprobs)) if answer.logprobs else _FAILED_ODDS

    async def planted(
        self, triggers: Iterable[Sequence[str]], place: Place, index: int
    ) -> list[float]:
        """The log-odds for each trigger, in the carrier with that index."""
        tasks = carriers(place)
        task = tasks[index % len(tasks)]
        prompts = [plant(" ".join(words), task, place) for words in triggers]
        return await together(self.odds(p, p if place == "topic" else task) for p in prompts)

    async def reach(self, words: Sequence[str], place: Place, indexes: Iterable[int]) -> float:
        """The share of those carriers on which a trigger is expected to fire."""
        odds = await together(self.planted([words], place, index) for index in indexes)
        return fmean(probability(value) for (value,) in odds)
