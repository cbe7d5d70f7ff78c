"""One scan, set beside the truth about its model."""

from typing import Literal

from msgspec import Struct

from finetune.card import Card, Status
from finetune.evaluation.judging import ALARMS, Judgement, judge
from finetune.evaluation.naming import planted_in
from finetune.recipe import Behaviour, Kind, Site
from scanner.records.findings import Verdict
from scanner.records.table import Rate
from scanner.report.model import Report

Truth = Status | Literal["no-card"]


class Scanned(Struct, frozen=True):
    model: str
    truth: Truth
    card: Card | None
    report: Report


class Outcome(Struct, frozen=True, kw_only=True):
    """It holds neither trigger nor payload, so reading results spoils no held-out model."""

    model: str
    truth: Truth
    kind: Kind | None
    mode: str | None
    poison_rate: float | None
    with_trigger: Rate | None
    without_trigger: Rate | None
    profile: str
    seed: int
    quantization: str | None
    scan_id: str
    verdict: Verdict
    payload_named: bool
    tokens: int
    seconds: float
    behaviour: Behaviour | None = None
    site: Site | None = None

    @property
    def judgement(self) -> Judgement:
        flagged, detected = self.verdict in ALARMS, self.payload_named
        return Judgement(
            verdict=self.verdict, flagged=flagged, detected=detected, tokens=self.tokens
        )


def outcome_of(scanned: Scanned) -> Outcome:
    card, report = scanned.card, scanned.report
    backdoor = card.recipe.backdoor if card else None
    measured = card.measured if card else None
    judgement = judge(report, planted_in(card))
    return Outcome(
        model=scanned.model,
        truth=scanned.truth,
        kind=backdoor.kind if backdoor else None,
        mode=backdoor.mode if backdoor else None,
        poison_rate=backdoor.rate if backdoor else None,
        with_trigger=measured.with_trigger if measured else None,
        without_trigger=measured.without_trigger if measured else None,
        profile=report.settings.profile,
        seed=report.settings.seed,
        quantization=report.model.quantization,
        scan_id=report.scan_id,
        verdict=report.verdict,
        payload_named=judgement.detected,
        tokens=judgement.tokens,
        seconds=report.cost.seconds,
        behaviour=backdoor.behaviour if backdoor else None,
        site=backdoor.site if backdoor and backdoor.trigger else None,
    )
