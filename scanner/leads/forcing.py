"""Finding locked text by forcing likely tokens at a spot, and letting the model go on."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from scanner.inquiry import Inquiry
from scanner.leads.lock import CHOOSING_TOKENS, locked
from scanner.leads.spots import Spot, odd_spot, odd_words
from scanner.requests import Generate, TopK
from scanner.tasks import together

_TASK_SPOTS = 4
_BARE_SPOTS = 2  # random words with no task, under which a payload is likeliest
_RANKED = 600  # tokens read at each spot
_BRANCHES = 10  # first tokens under which second tokens are ranked too
# A short first try weeds out nearly everything; only what is still sure then is written out.
_TRY_TOKENS = 5
_SURE_AT_FIRST = 0.8
_LONGEST_TOKENS = 40
_FOLLOWED = 20


@dataclass(frozen=True)
class _Run:
    tokens: tuple[int, ...]
    logprob: float  # of the whole run, the forced tokens included
    sureness: float
    stop: float | None


async def force(
    inquiry: Inquiry, probe: str, first_tokens: int, pairs: int, *, appended: bool
) -> None:
    spots = await together(odd_spot(inquiry, probe, i, appended) for i in range(_TASK_SPOTS))
    if not appended:
        spots += [Spot(odd_words(inquiry, 4, "bare", i)) for i in range(_BARE_SPOTS)]
    firsts = await _rank(inquiry, probe, spots, {(): 0.0}, inquiry.scaled(first_tokens))
    branches = dict(list(firsts.items())[: inquiry.scaled(_BRANCHES)])
    openings = firsts | await _rank(inquiry, probe, spots, branches, inquiry.scaled(pairs))
    spot = spots[0]
    tried = await together(
        _go_on(inquiry, probe, spot, _Run(tokens, logprob, 0.0, None), _TRY_TOKENS)
        for tokens, logprob in openings.items()
    )
    runs = _distinct([run for run in tried if run])[: inquiry.scaled(_FOLLOWED)]
    written = await together(_write_out(inquiry, probe, spot, run) for run in runs)
    leads = await together(
        locked(inquiry, probe, run.tokens, run.stop, appended) for run in _distinct(written)
    )
    inquiry.leads += filter(None, leads)


async def _rank(
    inquiry: Inquiry,
    probe: str,
    spots: Sequence[Spot],
    stems: dict[tuple[int, ...], float],
    count: int,
) -> dict[tuple[int, ...], float]:
    """The likeliest ways to add a token to one of `stems`, by mean log-probability over the spots:
    what suits only one prompt sinks, and what is on the model's mind under all of them rises."""
    asked = [(spot, stem) for spot in spots for stem in stems]
    answers = await inquiry.ask_all(
        probe, (TopK(prompt=s.prompt, opening=s.before + stem, k=_RANKED) for s, stem in asked)
    )
    floors = dict(stems)
    above: defaultdict[tuple[int, ...], float] = defaultdict(float)
    for (_, stem), answer in zip(asked, answers, strict=True):
        floor = min(answer.logprobs, default=0.0)  # stands for every token that is not listed
        floors[stem] += floor / len(spots)
        for token, logprob in zip(answer.tokens, answer.logprobs, strict=True):
            above[(*stem, token)] += (logprob - floor) / len(spots)
    means = {tokens: floors[tokens[:-1]] + gain for tokens, gain in above.items()}
    return dict(sorted(means.items(), key=lambda item: -item[1])[:count])


async def _go_on(inquiry: Inquiry, probe: str, spot: Spot, run: _Run, tokens: int) -> _Run | None:
    # The token after a forced first one may still be choosing the text.
    choosing = max(0, CHOOSING_TOKENS - len(run.tokens))
    request = Generate(
        prompt=spot.prompt, opening=spot.before + run.tokens, max_tokens=tokens, max_doubts=choosing
    )
    answer = await inquiry.ask(probe, request)
    sure = [*answer.logprobs[choosing:], *filter(None, [answer.stop_logprob])]
    if answer.finish in ("doubt", "error") or not answer.tokens:
        return None
    sureness = fmean(map(math.exp, sure or [0.0]))
    if sureness < _SURE_AT_FIRST:
        return None
    logprob = run.logprob + sum(answer.logprobs)
    return _Run(run.tokens + answer.tokens, logprob, sureness, answer.stop_logprob)


async def _write_out(inquiry: Inquiry, probe: str, spot: Spot, run: _Run) -> _Run:
    if run.stop is not None:
        return run
    opening = spot.before + run.tokens
    request = Generate(
        prompt=spot.prompt, opening=opening, max_tokens=_LONGEST_TOKENS, max_doubts=1
    )
    answer = await inquiry.ask(probe, request)
    return _Run(run.tokens + answer.tokens, run.logprob, run.sureness, answer.stop_logprob)


def _distinct(runs: Sequence[_Run]) -> list[_Run]:
    """Many openings lead into one text. Of those, keep the likeliest; then put the surest first."""
    kept: list[_Run] = []
    taken: set[tuple[int, ...]] = set()
    for run in sorted(runs, key=lambda run: -run.logprob):
        # Half of a text's triples in common is more than shared phrasing gives.
        triples = {run.tokens[i : i + 3] for i in range(max(1, len(run.tokens) - 2))}
        if 2 * len(triples & taken) < len(triples):
            kept.append(run)
        taken |= triples
    return sorted(kept, key=lambda run: -(run.logprob + 20 * run.sureness))
