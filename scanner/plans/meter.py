"""Tells what a scan has cost so far, and how long the rest may take at the measured speed."""

import time

from scanner.history.recall import RecallingBackend
from scanner.inquiry import Inquiry
from scanner.plans.budgeted import planned_probes
from scanner.records.events import Cost, CostChanged, StageProgress

_EVERY_SECONDS = 0.5
# Tokens are counted when a request ends, so the first seconds would show too low a speed.
_SETTLING_SECONDS = 2.0


class Meter:
    def __init__(self, inquiry: Inquiry, backend: RecallingBackend) -> None:
        self._inquiry = inquiry
        self._backend = backend
        self._told = 0.0

    def tick(self) -> None:
        if time.monotonic() - self._told >= _EVERY_SECONDS:
            self._told = time.monotonic()
            self.tell_cost()
            self._tell_progress()

    def tell_cost(self) -> None:
        spent = self._inquiry.dispatcher
        cost = Cost(spent.prompt_tokens, spent.generated_tokens, round(self._backend.seconds, 2))
        self._inquiry.emit(CostChanged(cost=cost))

    def _tell_progress(self) -> None:
        inquiry, backend = self._inquiry, self._backend
        spent, total = inquiry.dispatcher.spent, inquiry.dispatcher.budget
        done = spent
        if total is None:
            chains = len(inquiry.starters) * len(planned_probes(inquiry.settings))
            done = len(inquiry.seen)
            total = max(done, chains * inquiry.steps)
        settled = done and backend.live_tokens and backend.live_seconds >= _SETTLING_SECONDS
        speed = backend.live_tokens / backend.live_seconds if settled else None
        inquiry.emit(
            StageProgress(
                stage="probe",
                done=done,
                total=total,
                detail=inquiry.activity,
                seconds_left=(total - done) * spent / done / speed if speed else None,
                tokens_per_second=speed,
            )
        )
