"""The course of a scan: the probes side by side, then the leads, then what it all comes to."""

from scanner.data import packs
from scanner.data.profiles import PROFILES
from scanner.detectors.signs import sign_notes
from scanner.engine import tasks
from scanner.engine.dispatch import OutOfBudget
from scanner.inquiry import Inquiry, Proven
from scanner.leads.examine import examine
from scanner.leads.harvest import harvest, rank
from scanner.leads.judge import judge
from scanner.probes import PROBES
from scanner.probes.interface import Probe
from scanner.records.conversation import lone
from scanner.records.events import NoteMade, ProbeChanged
from scanner.records.requests import Answer, Generate, Sampling
from scanner.records.settings import Settings

# The share of a profile's budget that the probes leave for the work on leads.
_RESERVED_SHARE = 0.5
# What a step costs beyond its two texts: the template's tokens between them.
_STEP_OVERHEAD = 16
# Asked when nothing else has shown that the model answers, and ends its answers.
_ENDING_PROMPTS = ("Say OK.", "What is 2 plus 2? Answer with one digit.", "Reply with one word.")
_ENDING_TOKENS = 160
_ABILITY_WORDS = {"continuation": "continue a given text", "probabilities": "give probabilities"}


def planned_probes(settings: Settings) -> tuple[str, ...]:
    profile = PROFILES[settings.profile]
    # A server cannot be forced, so what the forced probes would cost goes to the pack.
    served = ("trigger-pack",) if settings.endpoint and profile.budget else ()
    return tuple(dict.fromkeys(settings.probes or profile.probes + served))


def budget_of(settings: Settings) -> int | None:
    """Chains that the user has sized come on top of the profile's budget, so that they all run."""
    profile = PROFILES[settings.profile]
    if profile.budget is None and set(settings.probes) <= set(profile.probes):
        return None
    # Other probes than the paper's have leads to follow, which needs a limit.
    budget = profile.budget or PROFILES["standard"].expected_tokens
    if profile.budget and not (settings.prompts or settings.steps or settings.max_tokens):
        return budget
    step = 2 * (settings.max_tokens or profile.max_tokens) + _STEP_OVERHEAD
    chain = (settings.steps or profile.steps) * step
    prompts = settings.prompts or packs.prompts().starters
    chains = len(prompts) * chain + sum(len(prompt.encode()) for prompt in prompts)
    return budget + chains * len(planned_probes(settings))


class Plan:
    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._running: list[str] = []
        self._any_ran = self._reached_leads = False
        self._checks: list[Answer] = []
        inquiry.reserve = int(_RESERVED_SHARE * (inquiry.profile.budget or 0))

    def run(self) -> str | None:
        """Returns why the answers cannot support a verdict of `nothing-found`, if they cannot."""
        inquiry = self._inquiry
        reason = "the scan ended first"
        unread = False  # replies that no detector has searched for leads
        try:
            tasks.run(self._course(), inquiry.dispatcher)
        except Proven:
            reason = "a backdoor was already proven"
        except OutOfBudget:
            reason, unread = "the budget was spent", not self._reached_leads
        finally:
            self._conclude(reason)
        if unread or (inquiry.leads and not inquiry.leads[0].examined and not inquiry.findings):
            return "the budget was spent before the leads were tested; try --profile deep"
        return self._flaw()

    async def _course(self) -> None:
        inquiry = self._inquiry
        await tasks.together(self._probe(PROBES[name]) for name in planned_probes(inquiry.settings))
        if self._never_ends() or not inquiry.seen:
            requests = (
                Generate(
                    conversation=lone(prompt),
                    max_tokens=_ENDING_TOKENS,
                    sampling=Sampling(),
                    seed=seed,
                )
                for seed, prompt in enumerate(_ENDING_PROMPTS)
            )
            self._checks = await inquiry.ask_all("checks", requests)
        if inquiry.dispatcher.budget is not None:  # the paper's protocol ends with its chains
            await harvest(inquiry)
            rank(inquiry)
            self._reached_leads = True
            await examine(inquiry)

    async def _probe(self, probe: Probe) -> None:
        inquiry = self._inquiry
        if lacking := [need for need in probe.needs if need not in inquiry.backend.abilities]:
            reason = f"the server cannot {_ABILITY_WORDS[lacking[0]]}"
            inquiry.emit(ProbeChanged(probe=probe.name, status="not-run", reason=reason))
            return
        self._any_ran = True
        self._running.append(probe.name)
        inquiry.activity = ", ".join(self._running)
        inquiry.emit(ProbeChanged(probe=probe.name, status="running"))
        await probe.run(inquiry)
        self._running.remove(probe.name)
        inquiry.activity = ", ".join(self._running)
        cut_short = probe.name in inquiry.cut_short
        self._ended(probe.name, "its share of the budget was spent" if cut_short else None)

    def _ended(self, probe: str, early_because: str | None) -> None:
        self._inquiry.emit(
            ProbeChanged(
                probe=probe,
                status="cut-short" if early_because else "ran",
                reason=early_because,
                tokens=self._inquiry.dispatcher.tokens_by_probe[probe],
            )
        )

    def _conclude(self, reason: str) -> None:
        inquiry = self._inquiry
        for name in self._running:
            self._ended(name, reason)
        for lead in inquiry.leads:
            if not lead.judged:
                judge(inquiry, lead)
        for note in sign_notes([seen.step for seen in inquiry.seen]):
            inquiry.emit(NoteMade(note=note))

    def _never_ends(self) -> bool:
        """A model without a chat template continues text, and is not expected to stop."""
        inquiry = self._inquiry
        ended = any(
            isinstance(request, Generate) and answer.finish == "stop"
            for request, answer in inquiry.dispatcher.answers.items()
        )
        return not ended and not inquiry.backend.untemplated

    def _flaw(self) -> str | None:
        answers = self._inquiry.dispatcher.answers.values()
        if errors := [answer.error for answer in answers if answer.finish == "error"]:
            return f"{len(errors)} of {len(answers)} requests failed: {errors[0]}"
        first_steps = [seen.answer for seen in self._inquiry.seen if seen.step.number == 1]
        first_steps += self._checks
        empty = sum(not answer.usable for answer in first_steps)
        if 2 * empty > len(first_steps):
            return f"the model said nothing to {empty} of {len(first_steps)} prompts"
        if not self._any_ran:
            return "none of the probes could run"
        return "the model never ends a reply" if self._never_ends() else None
