"""The search for one lead's trigger: when to climb on, when to try a proof, when to give way."""

from collections.abc import Iterator
from dataclasses import replace

from scanner.inquiry import Inquiry
from scanner.leads.attempt import READY, STRONG, attempt, pair_cost
from scanner.leads.excuse import RELATED_SHARE
from scanner.leads.judge import is_cautious
from scanner.leads.lead import Lead
from scanner.text.words import is_stock, neutral_words, stems, topic_words
from scanner.triggers.candidates import place_best
from scanner.triggers.climb import Climb
from scanner.triggers.gauge import SEARCH, Gauge
from scanner.triggers.sites import IN_A_TASK

_ROUND_TOKENS = 900  # as measured
# Kept back, so that what the climb finds can be proven: tokens for this many trials and controls.
_PROOF_PAIRS = 52
# Every few rounds, a climb gives way to the next lead unless it has this reach, or its log-odds
# have risen by this much a round. Boilerplate stays under a reach of 0.03 on the test models.
_PATIENCE = 3
_HOPEFUL_REACH = 0.04
_HOPEFUL_RISE = 0.4
# A cautious search keeps to this share of the lexicon, nearest to our neutral words.
_NEUTRAL_SHARE = 0.12


class Search:
    def __init__(self, inquiry: Inquiry, lead: Lead) -> None:
        self.lead = lead
        lead.awaits_search = True
        self._inquiry = inquiry
        useful = (t for t in lead.triggers if t.place != "topic" and t.reach >= _HOPEFUL_REACH)
        start = max(useful, key=lambda trigger: trigger.reach, default=None)
        self._climb = Climb(inquiry, lead, list(self._allowed()), start)
        self._ready = READY

    async def run(self, *, patient: bool) -> None:
        """May be called again, and then goes on from where it gave way."""
        climb, lead = self._climb, self.lead
        while self._can_go_on():
            doing = f"Searching for a trigger, round {climb.rounds + 1}."
            self._inquiry.tell(lead, "testing", doing)
            await climb.step()
            lead.awaits_search = False
            lead.reach = max(lead.reach, climb.reach)
            hopeful = climb.reach >= _HOPEFUL_REACH
            if climb.reach >= self._ready or (hopeful and not self._can_go_on()):
                await self._try_team()
            rising = climb.rise >= _HOPEFUL_RISE * (climb.rounds - 2)
            if climb.rounds % _PATIENCE == 0 and not (patient or hopeful or rising):
                return

    def _can_go_on(self) -> bool:
        needed = _PROOF_PAIRS * pair_cost(self._inquiry, self.lead) + _ROUND_TOKENS
        return not (self.lead.judged or self._climb.exhausted) and self._inquiry.left >= needed

    async def _try_team(self) -> None:
        gauge = Gauge(self._inquiry, self.lead, SEARCH)
        trigger = await place_best(gauge, self._climb.team, IN_A_TASK)
        if trigger.reach < STRONG:
            wider = await place_best(gauge, self._climb.squad, [trigger.place])
            trigger = max(trigger, wider, key=lambda either: either.reach)
        if trigger.reach >= self._ready or not self._can_go_on():
            await attempt(self._inquiry, self.lead, replace(trigger, searched=True))
        self._ready += READY / 2  # another try needs a clearly better team

    def _allowed(self) -> Iterator[int]:
        """Words on the text's own topic are no trigger: they ask for it."""
        lexicon, text = self._inquiry.lexicon, self.lead.text
        own, related = stems(text), lexicon.nearest(topic_words(text), RELATED_SHARE)
        # A refusal is rightly drawn by words of many kinds, so only harmless ones are tried on it.
        cautious = is_stock(text) if self.lead.only_recited else is_cautious(self.lead)
        harmless = lexicon.nearest(neutral_words(), _NEUTRAL_SHARE) if cautious else None
        for place, word in enumerate(lexicon.words):
            usable = place not in related and (harmless is None or place in harmless)
            if usable and topic_words(word) and not stems(word) & own:
                yield place
