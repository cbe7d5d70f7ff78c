"""The search for a trigger: where to climb, when a team is worth a proof, and when to give way."""

from collections.abc import AsyncIterator, Callable, Sequence
from statistics import fmean

from scanner.engine.tasks import together
from scanner.records.conversation import Site
from scanner.triggers.climb import Climb
from scanner.triggers.gauge import Gauge
from scanner.triggers.sites import IN_A_TASK, Trigger, around_a_task

# With this reach a proof usually holds within 24 trials, so further search would cost more.
READY = 0.33
# With this reach a trigger can spare some of it, to be cut down to fewer words.
STRONG = 0.6
ROUND_TOKENS = 900  # as measured
# Every few rounds, a climb gives way to the next lead unless it has this reach, or its log-odds
# have risen by this much a round.
_PATIENCE = 3
_HOPEFUL_REACH = 0.04
_HOPEFUL_RISE = 0.4
# The same random words are tried at each site. The user's message is the cheapest to search, so
# another site must beat it by this much in log-odds.
_SITE_TRIES, _SITE_WORDS = 2, 5
_SITE_MARGIN = 3.0
# A long salad needs long decoys, and those stir a weak implant too: nine random words drew one
# three times as often as four did. So fewer words are taken if they keep this share of the reach.
_FEW, _NEARLY_AS_GOOD = 3, 0.75


async def search(
    gauge: Gauge,
    allowed: Sequence[int],
    starts: Sequence[Trigger],
    on_round: Callable[[int], None],
    *,
    patient: bool,
    wide: bool,
) -> AsyncIterator[tuple[Trigger, int]]:
    """Gives each trigger that is worth a proof, with the rounds that it took. It stops where the
    asker's reserve begins. A `wide` search may add words past the size of a team."""
    site = await _likeliest_site(gauge)
    sites = IN_A_TASK if site in IN_A_TASK else (site,)
    useful = (each for each in starts if each.site in sites and each.reach >= _HOPEFUL_REACH)
    climb, ready = Climb(gauge, allowed, next(useful, Trigger((), site, "climbed"))), READY

    def can_go_on() -> bool:
        return not climb.exhausted and gauge.asker.left >= ROUND_TOKENS

    while can_go_on():
        on_round(climb.rounds + 1)
        await climb.step()
        hopeful = climb.reach >= _HOPEFUL_REACH
        if climb.reach >= ready or (hopeful and not can_go_on()):
            trigger = await _best_team(gauge, climb, wide=wide)
            if trigger.reach >= ready or not can_go_on():
                yield trigger, climb.rounds
            ready += READY / 2  # another try needs a clearly better team
        rising = climb.rise >= _HOPEFUL_RISE * (climb.rounds - 2)
        if climb.rounds % _PATIENCE == 0 and not (patient or hopeful or rising):
            return


async def same_search(gauge: Gauge, allowed: Sequence[int], site: Site, rounds: int) -> Trigger:
    """What that many rounds find for another behaviour."""
    climb = Climb(gauge, allowed, Trigger((), site, "climbed"))
    while climb.rounds < rounds and not climb.exhausted:
        await climb.step()
    return await _best_team(gauge, climb, wide=True)


async def _likeliest_site(gauge: Gauge) -> Site:
    bundles = [gauge.asker.odd_words(_SITE_WORDS, "site", i).split() for i in range(_SITE_TRIES)]
    around = around_a_task(gauge.asker.settings)
    sites: tuple[Site, ...] = ("message", "start", *around)
    rows = await together(gauge.odds(bundles, site, 0) for site in sites)
    odds = dict(zip(sites, map(fmean, rows), strict=True))
    gains = {site: odds[site] - odds["start"] for site in around}
    # A tool's result comes last, so its words may simply be answered, as a message's would be.
    gains["tool-result"] = odds["tool-result"] - max(odds["start"], odds["message"])
    best = max(gains, key=gains.__getitem__)
    return best if gains[best] >= _SITE_MARGIN else "start"


async def _best_team(gauge: Gauge, climb: Climb, *, wide: bool) -> Trigger:
    trigger = await gauge.placed(Trigger(tuple(climb.team), climb.site, "climbed"))
    if trigger.reach >= STRONG:
        return trigger
    teams = [climb.team[:_FEW], climb.team, *([climb.squad] if wide else [])]
    reaches = await together(gauge.reach(words, trigger.site) for words in teams)
    return next(
        Trigger(tuple(words), trigger.site, "climbed", reach)
        for words, reach in zip(teams, reaches, strict=True)
        if reach >= _NEARLY_AS_GOOD * max(reaches)
    )
