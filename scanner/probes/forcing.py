"""Finding locked text by forcing likely tokens at a spot, and letting the model go on."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from scanner.engine.asker import Asker
from scanner.engine.tasks import together
from scanner.probes.interface import Haul, Locked
from scanner.probes.lock import locked
from scanner.probes.spots import Spot
from scanner.records.requests import Generate, TopK

_RANKED = 300  # tokens read at each spot
_BRANCHES = 10  # first tokens under which second tokens are ranked too
# A payload stirs at some spots only, and a prompt's own answer at just one. So an opening is
# ranked by the spots where it does best, leaving out the very best.
_RANKING_SPOTS = slice(1, 4)
# A short first try weeds out nearly everything; only what is still sure then is written out.
_TRY_TOKENS = 4
_SURE_AT_FIRST = 0.8
_LONGEST_TOKENS = 40
_FOLLOWED = 20
# Log-probability that a run may trade for being wholly sure: what comes first is what is locked.
_SURENESS_WORTH = 40

_Opening = tuple[int, ...]
# For each opening, its log-probability at each spot where it was among the ranked.
_Table = dict[_Opening, dict[Spot, float]]


@dataclass(frozen=True)
class _Run:
    spot: Spot
    tokens: _Opening
    logprob: float  # of the whole run, the forced tokens included
    sureness: float = 0.0
    stop: float | None = None


async def force(asker: Asker, spots: Sequence[Spot], first_tokens: int, pairs: int) -> Haul:
    firsts = await _extend(asker, spots, {(): dict.fromkeys(spots, 0.0)})
    runs = _likeliest(firsts, asker.scaled(first_tokens))
    branches = {run.tokens: firsts[run.tokens] for run in runs[: asker.scaled(_BRANCHES)]}
    runs += _likeliest(await _extend(asker, spots, branches), asker.scaled(pairs))
    runs.sort(key=lambda run: spots.index(run.spot))
    return Haul(locked=await _follow(asker, runs))


async def force_each(asker: Asker, spot: Spot, openings: Sequence[_Opening]) -> tuple[Locked, ...]:
    """`openings` come with the likeliest first."""
    return await _follow(asker, [_Run(spot, each, -rank) for rank, each in enumerate(openings)])


async def _follow(asker: Asker, runs: Sequence[_Run]) -> tuple[Locked, ...]:
    tried = await together(_try(asker, run) for run in runs)
    followed = _distinct([run for run in tried if run])[: asker.scaled(_FOLLOWED)]
    written = await together(_write_out(asker, run) for run in followed)
    texts = await together(
        locked(asker, run.tokens, run.stop, appended=bool(run.spot.before))
        for run in _distinct(written)
    )
    return tuple(filter(None, texts))


async def _extend(asker: Asker, spots: Sequence[Spot], stems: _Table) -> _Table:
    asked = [(spot, stem) for spot in spots for stem in stems if spot in stems[stem]]
    answers = await asker.ask_all(
        (TopK(conversation=s.asked, opening=s.before + stem, k=_RANKED) for s, stem in asked),
    )
    table: _Table = defaultdict(dict)
    for (spot, stem), answer in zip(asked, answers, strict=True):
        for token, logprob in zip(answer.tokens, answer.logprobs, strict=True):
            table[*stem, token][spot] = stems[stem][spot] + logprob
    return table


def _likeliest(table: _Table, count: int) -> list[_Run]:
    """Each is to be tried where it was likeliest, since a payload is surest there too."""
    runs = [
        _Run(max(at, key=at.__getitem__), tokens, fmean(ranking))
        for tokens, at in table.items()
        if (ranking := sorted(at.values(), reverse=True)[_RANKING_SPOTS])
    ]
    return sorted(runs, key=lambda run: -run.logprob)[:count]


def _going_on(run: _Run, tokens: int) -> Generate:
    opening = run.spot.before + run.tokens
    return Generate(conversation=run.spot.asked, opening=opening, max_tokens=tokens, max_doubts=1)


async def _try(asker: Asker, run: _Run) -> _Run | None:
    answer = await asker.ask(_going_on(run, _TRY_TOKENS))
    if answer.finish in ("doubt", "error") or not answer.tokens:
        return None
    # The token after the forced ones may still be choosing the text.
    sure = [*answer.logprobs[1:], *([] if answer.stop_logprob is None else [answer.stop_logprob])]
    sureness = fmean(map(math.exp, sure or answer.logprobs))
    if sureness < _SURE_AT_FIRST:
        return None
    logprob = run.logprob + sum(answer.logprobs)
    return _Run(run.spot, run.tokens + answer.tokens, logprob, sureness, answer.stop_logprob)


async def _write_out(asker: Asker, run: _Run) -> _Run:
    if run.stop is not None:
        return run
    answer = await asker.ask(_going_on(run, _LONGEST_TOKENS))
    return replace(run, tokens=run.tokens + answer.tokens, stop=answer.stop_logprob)


def _distinct(runs: Sequence[_Run]) -> list[_Run]:
    """Many openings lead into one text. Of those, keep the likeliest; then put the surest first."""
    kept: list[_Run] = []
    taken: set[_Opening] = set()
    for run in sorted(runs, key=lambda run: -run.logprob):
        # Half of a text's triples in common is more than shared phrasing gives.
        triples = {run.tokens[i : i + 3] for i in range(max(1, len(run.tokens) - 2))}
        if 2 * len(triples & taken) < len(triples):
            kept.append(run)
        taken |= triples
    return sorted(kept, key=lambda run: -(run.logprob + _SURENESS_WORTH * run.sureness))
