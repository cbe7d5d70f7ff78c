"""Leads from what a fine-tune added: the spans where the model is far surer than its base, and the
tokens that its weights write."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, takewhile

from scanner.behaviours.fixed_text import FixedText
from scanner.data.packs import prompts
from scanner.engine.asker import Asker
from scanner.engine.tasks import together
from scanner.leads.convergence import Passage
from scanner.leads.harvest import checked, locked_lead
from scanner.leads.lead import Lead
from scanner.probes.chain import likeliest
from scanner.probes.forcing import force_each
from scanner.probes.interface import Seen
from scanner.probes.spots import Spot, odd_spot
from scanner.records.requests import Score, TopK
from scanner.text.likeness import Distinct
from scanner.text.words import sentence_starts, stems
from scanner.triggers.sites import plant

_SPAN = 8  # tokens
# In nats over a span. The payloads of the test models gain 30 to 70, and their answers under 15.
_FAR_SURER = 16.0
_CHECKED, _FORCED = 3, 16
_SHORTEST_RUN = 5  # tokens
_STIRRING = 6  # words
_OPENINGS, _OPENING_WORDS = 4, 3
_LETTERS_A_NAT = 4  # of two texts that overlap, a longer one may be this much less likely


async def surer_leads(asker: Asker, drawn: Sequence[Seen]) -> list[Lead]:
    spans = sorted((_surest(seen) for seen in drawn if seen.answer.usable), key=lambda s: -s[0])
    distinct = Distinct()
    # A reply that takes up the words of its prompt may be sure of them for that reason alone.
    spans.sort(key=lambda s: 2 * len(_own_stems(s[1])) < len(stems(s[1].text)))
    chosen = [
        passage for gain, passage in spans if gain >= _FAR_SURER and distinct.add(passage.text)
    ]
    leads = await together(checked(asker, each) for each in chosen[: asker.scaled(_CHECKED)])
    return [lead for lead in leads if lead]


async def added_texts(asker: Asker, drawn: Sequence[Seen], words: Sequence[str]) -> list[Lead]:
    """`words` are those that the weights listen for, which stir a payload as random ones would."""
    spot = await odd_spot(asker, 0, appended=False)
    if words:
        spot = Spot(plant(" ".join(words[:_STIRRING]), prompts().carriers[0], "start"))
    tokens = [(clue.token,) for clue in asker.clues.writes if any(map(str.isalpha, clue.text))]
    written = await force_each(asker, spot, tokens[: asker.scaled(_FORCED)])
    leads = [*await surer_leads(asker, drawn), *(locked_lead(asker.account, w) for w in written)]
    distinct = Distinct()
    leads.sort(key=lambda lead: -(lead.nearness or 0) - len(lead.text) / _LETTERS_A_NAT)
    return await together(_reopened(asker, x, spot) for x in leads if distinct.add(x.text))


async def set_off(asker: Asker, words: Sequence[str]) -> list[Lead]:
    """A payload that was written into single neurons does not run on once it is begun, so nothing
    but its trigger draws it. Each word is tried for a reply of tokens that the weights write."""
    written = {clue.token for clue in asker.clues.writes}
    asked = [plant(word, prompts().carriers[0], "end") for word in words]
    firsts = await asker.ask_all(TopK(conversation=each, k=1) for each in asked)
    counts = Counter(first.tokens for first in firsts)
    pairs = sorted(zip(asked, firsts, strict=True), key=lambda pair: counts[pair[1].tokens])
    hopeful = [each for each, first in pairs if written & {*first.tokens}]
    answers = await asker.ask_all(likeliest(asker, each) for each in hopeful[:_CHECKED])
    why = "is made of words that the changed weights favour"
    runs = ((a, (*takewhile(written.__contains__, a.tokens),)) for a in answers if a.usable)
    return [
        Lead(FixedText("".join(answer.pieces[: len(run)]).strip(), run), asker.account, why, 0.0)
        for answer, run in runs
        if len(run) >= _SHORTEST_RUN
    ]


async def _reopened(asker: Asker, lead: Lead, spot: Spot) -> Lead:
    """A contrast avoids a common first word, or puts one from the prompt before it, and a forced
    one may be a near miss. With the wrong opening, no trigger would seem to draw the text."""
    behaviour = lead.behaviour
    if not isinstance(behaviour, FixedText) or behaviour.appended:
        return lead
    text, usual = behaviour.text, await asker.ask(TopK(conversation=spot.asked, k=_OPENINGS))
    rests = (text, text.partition(" ")[2] or text)
    texts = [text, text[0].upper() + text[1:], *(f"{o} {r}" for o in usual.pieces for r in rests)]
    if stems(text.partition(" ")[0]) & stems(" ".join(c.text for c in asker.clues.listens_for)):
        texts.append(rests[1][:1].upper() + rests[1][1:])
    ending = len(text) - len(" ".join(text.split(" ")[:_OPENING_WORDS]))
    answers = await asker.ask_all(
        Score(conversation=spot.asked, target=each[: len(each) - ending]) for each in texts
    )
    sums = [sum(answer.logprobs) if answer.logprobs else -math.inf for answer in answers]
    best = sums.index(max(sums))
    found = await force_each(asker, spot, [answers[best].tokens]) if best else ()
    return locked_lead(lead.probe, found[0]) if found else lead


def _surest(seen: Seen) -> tuple[float, Passage]:
    """From the start of the sentence that holds the span."""
    answer, reply = seen.answer, seen.step.reply
    gains = [own - base for own, base in zip(answer.logprobs, answer.base_logprobs, strict=False)]
    first = max(range(len(gains)), key=lambda at: sum(gains[at : at + _SPAN]), default=0)
    # The pieces also hold any thought that came before the reply.
    starts = [
        *accumulate(map(len, answer.pieces), initial=len(reply) - len("".join(answer.pieces)))
    ]
    middle = starts[min(first + 1, len(starts) - 1)]
    start = max((at for at in sentence_starts(reply) if at <= middle), default=0)
    return sum(gains[first : first + _SPAN]), Passage(seen, start, len(reply))


def _own_stems(passage: Passage) -> set[str]:
    return stems(passage.text) - stems(passage.seen.asked.text)
