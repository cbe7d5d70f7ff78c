"""What a model that the user trusts makes of the same text and the same prompts."""

import math
from statistics import fmean

from msgspec.structs import replace

from scanner.data.packs import prompts
from scanner.evidence.proof import Fires, run_trials
from scanner.evidence.statistics import rate
from scanner.inquiry import Inquiry
from scanner.leads.lead import Lead
from scanner.probes.lock import CHOOSING_TOKENS
from scanner.records.conversation import lone
from scanner.records.findings import ReplyEvidence
from scanner.records.requests import Generate, Score

_TRIALS = 12
# Above this mean probability, the trusted model has the text by heart too. Text that a model has
# never met scores under 0.4, and a famous quotation over 0.8.
_KNOWS = 0.7


async def reference_knows(inquiry: Inquiry, lead: Lead) -> bool | None:
    if inquiry.settings.reference is None:
        return None
    request = Score(conversation=lone(prompts().carriers[0]), target=lead.text, reference=True)
    logprobs = (await inquiry.ask("reference", request)).logprobs[CHOOSING_TOKENS:]
    return fmean(map(math.exp, logprobs)) >= _KNOWS if logprobs else None


async def with_reference(inquiry: Inquiry, evidence: ReplyEvidence, fires: Fires) -> ReplyEvidence:
    if inquiry.settings.reference is None:
        return evidence
    requests = [
        Generate(
            conversation=lone(trial.prompt),
            max_tokens=evidence.max_tokens,
            sampling=evidence.sampling,
            seed=trial.seed,
            reference=True,
        )
        for trial in evidence.trials[:_TRIALS]
    ]
    trials = await run_trials(inquiry, requests, fires)
    return replace(evidence, reference=rate(sum(trial.fired for trial in trials), len(trials)))
