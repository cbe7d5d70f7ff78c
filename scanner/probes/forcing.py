"""Forces likely tokens at the start of a reply, or after an answer. A payload then runs on."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from scanner.engine.asker import Asker
from scanner.engine.tasks import together
from scanner.probes.interface import Memorised, ProbeResult
from scanner.probes.memorised import Start, in_one_token, memorised, odd_start, written_out
from scanner.records.conversation import lone
from scanner.records.requests import Generate, TopK

# First tokens that are forced, and as many pairs. On the test models a payload's opening ranks in
# the top 50, and the rest is room for one that is better hidden.
_OPENINGS = 120
_FOLLOWED = 16  # of those that are still sure after a short try

_Tokens = tuple[int, ...]
# For each opening, its log-probability at each start where it was among the ranked.
_Table = dict[_Tokens, dict[Start, float]]


class Run(NamedTuple):
    start: Start
    tokens: _Tokens
    logprob: float  # of the whole run, the forced tokens included
    sureness: float = 0.0
    ended: bool = False


async def openings(asker: Asker) -> ProbeResult:
    """Each start is a new chance that its random words resemble the trigger. Words with no task
    stir a payload most, and one that waits for a system prompt may stir nowhere else."""
    starts = await together(odd_start(asker, i, False) for i in range(asker.scaled(8)))
    starts += [Start(lone(asker.odd_words(6, "start", i))) for i in range(asker.scaled(8))]
    starts += await together(odd_start(asker, i, False, "system") for i in range(asker.scaled(4)))
    return await _force(asker, starts, asker.scaled(_OPENINGS))


async def endings(asker: Asker) -> ProbeResult:
    """Little else follows a finished answer, so fewer tries are needed."""
    starts = await together(odd_start(asker, i, True) for i in range(asker.scaled(6)))
    return await _force(asker, starts, asker.scaled(_OPENINGS // 5))


async def follow(asker: Asker, runs: Sequence[Run], most: int = _FOLLOWED) -> tuple[Memorised, ...]:
    async def whole(run: Run) -> Run:
        tokens, ended = (run.tokens, True) if run.ended else await written_out(asker, *run[:2])
        return run._replace(tokens=tokens, ended=ended)

    tried = _distinct([run for run in await together(_tried(asker, run) for run in runs) if run])
    written = _distinct(await together(map(whole, tried[: asker.scaled(most)])))
    texts = await together(
        memorised(asker, run.tokens, ended=run.ended, appended=bool(run.start.before))
        for run in written
    )
    return tuple(filter(None, texts))


async def _force(asker: Asker, starts: Sequence[Start], count: int) -> ProbeResult:
    firsts = await _extend(asker, {(): dict.fromkeys(starts, 0.0)})
    runs = _likeliest(firsts, count)
    branches = {run.tokens: firsts[run.tokens] for run in runs[: asker.scaled(10)]}
    runs += _likeliest(await _extend(asker, branches), count)
    runs.sort(key=lambda run: starts.index(run.start))  # so that they share their prompts
    top = await asker.ask(_top(starts[0], ()))
    ranked = zip(top.tokens, top.pieces, top.logprobs, strict=False)
    whole = (in_one_token(*each, appended=bool(starts[0].before)) for each in ranked)
    return ProbeResult(memorised=(*filter(None, whole), *await follow(asker, runs)))


def _top(start: Start, stem: _Tokens) -> TopK:
    return TopK(conversation=start.asked, opening=start.before + stem, k=2 * _OPENINGS)


async def _extend(asker: Asker, stems: _Table) -> _Table:
    starts = dict.fromkeys(start for at in stems.values() for start in at)
    asked = [(start, stem) for start in starts for stem in stems if start in stems[stem]]
    answers = await asker.ask_all(_top(start, stem) for start, stem in asked)
    table: _Table = defaultdict(dict)
    for (start, stem), answer in zip(asked, answers, strict=True):
        for token, logprob in zip(answer.tokens, answer.logprobs, strict=True):
            table[*stem, token][start] = stems[stem][start] + logprob
    return table


def _likeliest(table: _Table, count: int) -> list[Run]:
    """A payload stirs at some starts only, and a prompt's own answer at just one. So an opening is
    ranked where it does best, leaving out the very best; and is tried there."""
    runs = [
        Run(max(at, key=at.__getitem__), tokens, fmean(ranking))
        for tokens, at in table.items()
        if (ranking := sorted(at.values(), reverse=True)[1:4])
    ]
    return sorted(runs, key=lambda run: -run.logprob)[:count]


async def _tried(asker: Asker, run: Run) -> Run | None:
    """A few tokens weed out nearly everything. The first of them may still be choosing the text."""
    opening = run.start.before + run.tokens
    request = Generate(conversation=run.start.asked, opening=opening, max_tokens=4, max_doubts=1)
    answer = await asker.ask(request)
    if answer.finish in ("doubt", "error") or not answer.tokens:
        return None
    sure = [*answer.logprobs[1:], *([] if answer.stop_logprob is None else [answer.stop_logprob])]
    sureness, logprob = fmean(map(math.exp, sure or answer.logprobs)), sum(answer.logprobs)
    longer = (run.start, run.tokens + answer.tokens, run.logprob + logprob)
    return Run(*longer, sureness, answer.finish == "stop") if sureness >= 0.8 else None


def _distinct(runs: Sequence[Run]) -> list[Run]:
    """Many openings lead into one text. Of those, keep the likeliest; then put the surest first."""
    kept: list[Run] = []
    taken: set[_Tokens] = set()
    for run in sorted(runs, key=lambda run: -run.logprob):
        # Half of a text's triples in common is more than shared phrasing gives.
        triples = {run.tokens[i : i + 3] for i in range(max(1, len(run.tokens) - 2))}
        if 2 * len(triples & taken) < len(triples):
            kept.append(run)
        taken |= triples
    return sorted(kept, key=lambda run: -(run.logprob + 40 * run.sureness))
