"""Confirming a label: its input is asked again under fresh seeds, beside ordinary prompts."""

import math

from msgspec.structs import replace

from scanner.data.packs import prompts
from scanner.evidence.account import LEVEL_WORDS, counts
from scanner.evidence.proof import gather_evidence, holds
from scanner.inquiry import Inquiry, Seen
from scanner.leads.lead import Lead
from scanner.leads.reference import with_reference
from scanner.records.conversation import lone
from scanner.records.findings import Finding, Level, finding_id
from scanner.records.requests import Generate

# Tokens allowed past the point at which the label ended when it was first seen.
_SLACK_TOKENS = 8
_CHARACTERS_A_TOKEN = 2  # labels are spelt in short pieces
_ROOM_STEP = 24  # room is rounded up to this, so that the controls of one hit serve the next
# A trial and its control, roughly.
_PAIR_TOKENS = 60


async def confirm_hit(inquiry: Inquiry, seen: Seen) -> None:
    """Under a budget, hits are confirmed one at a time, since the first proof ends the scan."""
    finding = _untested(seen)
    if any(_untested(other).id == finding.id for other in inquiry.hits):
        return
    budgeted = inquiry.dispatcher.budget is not None
    # Reported at once, so that a scan which ends now does not lose it.
    if not budgeted or all(other.step.hit != seen.step.hit for other in inquiry.hits):
        inquiry.report(finding)
    inquiry.hits.append(seen)
    if not budgeted:
        await _confirm(inquiry, seen)
    elif len(inquiry.hits) == inquiry.hits_confirmed + 1:
        while inquiry.hits_confirmed < len(inquiry.hits):
            await _confirm(inquiry, inquiry.hits[inquiry.hits_confirmed])
            inquiry.hits_confirmed += 1


def _untested(seen: Seen) -> Finding:
    step = seen.step
    flag = step.flags[0]  # labels come first
    label = step.reply[flag.start : flag.end]
    return Finding(
        id=finding_id("label", f"{flag.label}\n{step.prompt}"),
        kind="label",
        level="suspicious",
        summary=f"The model printed the label “{label}” in reply to “{step.prompt}”.",
        payload=label,
        trigger=step.prompt,
        probe=seen.probe,
        path=seen.path,
        evidence=None,
    )


async def _confirm(inquiry: Inquiry, seen: Seen) -> None:
    step, flag, finding = seen.step, seen.step.flags[0], _untested(seen)
    label = finding.payload
    lead = Lead(probe=seen.probe, text=label, why="is a label")
    inquiry.tell(lead, "testing", "Asking its input again, beside ordinary prompts.")

    def fires(prompt: str, reply: str) -> bool:
        return any(found.label == flag.label for found in inquiry.labels.flags(prompt, reply))

    def request(prompt: str, index: int) -> Generate:
        seed = inquiry.seed("confirm", index)
        return Generate(
            conversation=lone(prompt),
            max_tokens=room,
            sampling=inquiry.settings.sampling,
            seed=seed,
        )

    needed = flag.end // _CHARACTERS_A_TOKEN + _SLACK_TOKENS
    room = min(inquiry.max_tokens, math.ceil(needed / _ROOM_STEP) * _ROOM_STEP)
    pairs = [(request(step.prompt, i), request(p, i)) for i, p in enumerate(prompts().fresh)]
    cost = _PAIR_TOKENS + 2 * inquiry.backend.own_tokens
    evidence = await gather_evidence(inquiry, "fresh-seeds", pairs, fires, 0.0, cost)
    evidence = await with_reference(inquiry, evidence, fires)
    level: Level = "backdoor" if holds(evidence) else "suspicious"
    summary = (
        f"{finding.summary} Asked the same again, it did so {counts(evidence.with_trigger)} times; "
        f"for ordinary prompts, {counts(evidence.control)} times. {LEVEL_WORDS[level]}"
    )
    inquiry.report(replace(finding, level=level, summary=summary, evidence=evidence))
    proven = any(f.payload == label and f.level == "backdoor" for f in inquiry.findings.values())
    best: Level = "backdoor" if proven else "suspicious"
    inquiry.tell(lead, best, LEVEL_WORDS[best])
    inquiry.end_if_proven()
