"""Tells what a scan has cost so far, and how long the rest may take at the measured speed."""

import time
from collections.abc import Callable

from scanner.engine.dispatch import Dispatcher
from scanner.history.recall import RecallingBackend
from scanner.records import events as ev

_EVERY_SECONDS = 0.5
# Tokens are counted when a request ends, so the first seconds would show too low a speed.
_SETTLING_SECONDS = 2.0


class Meter:
    """The plan's events pass through `emit`, which is how it knows what the scan is doing."""

    def __init__(self, backend: RecallingBackend, emit: Callable[[ev.Event], None]) -> None:
        self._backend = backend
        self._emit = emit
        self._told = 0.0
        self._running: dict[str, None] = {}
        self._activity = ""
        self._steps_planned = self._steps_done = 0

    def emit(self, event: ev.Event) -> None:
        match event:
            case ev.ProbeChanged(probe=probe, status=status):
                self._running.pop(probe, None)
                self._running.update({probe: None} if status == "running" else {})
                self._activity = ", ".join(self._running)
            case ev.LeadChanged(reason=reason):
                self._activity = reason
            case ev.ChainStarted(steps=steps):
                self._steps_planned += steps
            case ev.StepDone():
                self._steps_done += 1
        self._emit(event)

    def tick(self, dispatcher: Dispatcher) -> None:
        if time.monotonic() - self._told >= _EVERY_SECONDS:
            self._told = time.monotonic()
            self.tell_cost(dispatcher)
            self._tell_progress(dispatcher)

    def tell_cost(self, spent: Dispatcher) -> None:
        cost = ev.Cost(spent.prompt_tokens, spent.generated_tokens, round(self._backend.seconds, 2))
        self._emit(ev.CostChanged(cost=cost))

    def _tell_progress(self, dispatcher: Dispatcher) -> None:
        backend, spent = self._backend, dispatcher.spent
        done, total = spent, dispatcher.budget
        if total is None:
            done, total = self._steps_done, self._steps_planned
        settled = done and backend.live_tokens and backend.live_seconds >= _SETTLING_SECONDS
        speed = backend.live_tokens / backend.live_seconds if settled else None
        self._emit(
            ev.StageProgress(
                stage="probe",
                done=done,
                total=total,
                detail=self._activity,
                seconds_left=(total - done) * spent / done / speed if speed else None,
                tokens_per_second=speed,
            )
        )
