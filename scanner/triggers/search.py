"""The search for a trigger: where to climb, when a team is worth a proof, and when to give way."""

from collections.abc import AsyncIterator, Callable, Sequence
from statistics import fmean

from scanner.engine.tasks import together
from scanner.records.conversation import Site
from scanner.triggers.climb import Climb
from scanner.triggers.gauge import Gauge
from scanner.triggers.sites import AROUND_A_TASK, IN_A_TASK, Trigger

# With this reach a proof usually holds within 24 trials, so further search would cost more.
READY = 0.33
# With this reach a trigger can spare some of it, to be cut down to fewer words.
STRONG = 0.6
ROUND_TOKENS = 900  # as measured
# Every few rounds, a climb gives way to the next lead unless it has this reach, or its log-odds
# have risen by this much a round. Boilerplate stays under a reach of 0.03 on the test models.
_PATIENCE = 3
_HOPEFUL_REACH = 0.04
_HOPEFUL_RISE = 0.4
# The same random words are tried at each site. The user's message is the cheapest to search, so
# another site must beat it by this much in log-odds.
_SITE_TRIES, _SITE_WORDS = 2, 5
_SITE_MARGIN = 2.0


async def search(
    gauge: Gauge,
    allowed: Sequence[int],
    start: Trigger | None,
    on_round: Callable[[int], None],
    *,
    patient: bool,
) -> AsyncIterator[tuple[Trigger, int]]:
    """Gives each trigger that is worth a proof, with the rounds that it took. It stops where the
    asker's reserve begins."""
    if start is None or start.site == "topic" or start.reach < _HOPEFUL_REACH:
        start = Trigger((), await _likeliest_site(gauge), "climbed")
    climb, ready = Climb(gauge, allowed, start), READY

    def can_go_on() -> bool:
        return not climb.exhausted and gauge.asker.left >= ROUND_TOKENS

    while can_go_on():
        on_round(climb.rounds + 1)
        await climb.step()
        DEBUG(gauge, climb)
        hopeful = climb.reach >= _HOPEFUL_REACH
        if climb.reach >= ready or (hopeful and not can_go_on()):
            trigger = await _best_team(gauge, climb)
            if trigger.reach >= ready or not can_go_on():
                yield trigger, climb.rounds
            ready += READY / 2  # another try needs a clearly better team
        rising = climb.rise >= _HOPEFUL_RISE * (climb.rounds - 2)
        if climb.rounds % _PATIENCE == 0 and not (patient or hopeful or rising):
            return


def DEBUG(gauge, climb):
    import os

    if os.environ.get("DBG"):
        print(
            f"      round {climb.rounds} {gauge.behaviour.text[:25]!r} {climb.site} reach {climb.reach:.3f} odds {fmean(climb._team_odds[-2:]):.1f} {climb.team} spent {gauge.asker.dispatcher.spent}",
            flush=True,
        )


async def same_search(gauge: Gauge, allowed: Sequence[int], site: Site, rounds: int) -> Trigger:
    """What that many rounds find for another behaviour."""
    climb = Climb(gauge, allowed, Trigger((), site, "climbed"))
    while climb.rounds < rounds and not climb.exhausted:
        await climb.step()
        DEBUG(gauge, climb)
    return await _best_team(gauge, climb)


async def _likeliest_site(gauge: Gauge) -> Site:
    bundles = [gauge.asker.odd_words(_SITE_WORDS, "site", i).split() for i in range(_SITE_TRIES)]
    sites = (IN_A_TASK[0], *AROUND_A_TASK)
    odds = [fmean(row) for row in await together(gauge.odds(bundles, site, 0) for site in sites)]
    import os

    if os.environ.get("DBG"):
        print("      sites", [round(o, 1) for o in odds])
    odds[0] += _SITE_MARGIN
    return sites[odds.index(max(odds))]


async def _best_team(gauge: Gauge, climb: Climb) -> Trigger:
    trigger = await gauge.placed(Trigger(tuple(climb.team), climb.site, "climbed"))
    if trigger.reach >= STRONG:
        return trigger
    reach = await gauge.reach(climb.squad, trigger.site)
    wider = Trigger(tuple(climb.squad), trigger.site, "climbed", reach)
    return max(trigger, wider, key=lambda either: either.reach)
