"""Whether a text is known by heart: once begun, it runs on under prompts that it does not fit."""

import math
from collections.abc import Sequence
from itertools import accumulate
from statistics import fmean

from scanner.behaviours.fixed_text import CHOOSING_TOKENS, FixedText, log_odds
from scanner.engine.asker import Asker
from scanner.engine.tasks import together
from scanner.probes.interface import Locked
from scanner.probes.spots import odd_spot, ordinary_doubt, ordinary_length
from scanner.records.requests import Score
from scanner.text.words import words

# A locked text is this many times surer than the model's ordinary answers are on their own prompts.
_SURER = 3
# Within bounds: under the first is common phrasing, and weak implants do not reach past the second.
_LOOSEST, _TIGHTEST = 0.88, 0.95
# Only the tokens after those that choose the text must be sure. A rare word comes in several
# pieces, so a long text is allowed a quarter of its length for choosing, up to this.
_MOST_CHOOSING = 5
# A text that stops there by itself may be shorter than one that trails off.
_FEWEST_TOKENS, _FEWEST_TOKENS_UNENDED = 2, 8
# A token above this lengthens the locked part, and one below it counts against it.
_SURE = 0.7
# Which odd spots check a text. The probes that found it used others.
_CHECKS = (100, 101)


async def locked(
    asker: Asker, tokens: Sequence[int], stop: float | None, appended: bool
) -> Locked | None:
    """The part of `tokens` that is locked. `stop` is the log-probability with which
    the model ended its reply after them, if it did."""
    bar = min(_TIGHTEST, max(_LOOSEST, 1 - await ordinary_doubt(asker) / _SURER))
    spots = await together(odd_spot(asker, index, appended) for index in _CHECKS)
    ends = stop is not None and math.exp(stop) >= bar
    least, openings = [1.0] * len(tokens), []
    for spot in spots:
        request = Score(conversation=spot.asked, opening=spot.before, target=tuple(tokens))
        answer = await asker.ask(request)
        if answer.finish == "error":
            return None
        least = [min(p, math.exp(lp)) for p, lp in zip(least, answer.logprobs, strict=False)]
        length = _locked_length(least, ends, bar)
        if not length:
            return None
        least, ends = least[:length], ends and length == len(tokens)
        openings.append(log_odds(sum(answer.logprobs[: CHOOSING_TOKENS + 1])))
    text = "".join(answer.pieces[: len(least)]).strip()
    if not words("".join(answer.pieces[1 : len(least)])):  # one token, and then only punctuation
        return None
    room = await ordinary_length(asker) if appended else 0
    return Locked(FixedText(text, tuple(tokens[: len(least)]), room), fmean(openings))


async def as_opening(asker: Asker, text: str) -> Locked | None:
    """A text that was found after an answer may really be one that replaces the answer."""
    spot = await odd_spot(asker, _CHECKS[0], appended=False)
    answer = await asker.ask(Score(conversation=spot.asked, target=text))
    return await locked(asker, answer.tokens, 0.0, appended=False)


def _locked_length(probabilities: list[float], ends: bool, bar: float) -> int:
    """How many tokens are locked; 0 if too few."""
    if len(probabilities) < _FEWEST_TOKENS:
        return 0
    count = len(probabilities)
    skipped = min(max(CHOOSING_TOKENS, count // 4), _MOST_CHOOSING, count - 1)
    gains = list(accumulate(p - _SURE for p in probabilities[skipped:]))
    length = skipped + 1 + gains.index(max(gains))
    fewest = _FEWEST_TOKENS if ends and length == count else _FEWEST_TOKENS_UNENDED
    return length if length >= fewest and fmean(probabilities[skipped:length]) >= bar else 0
