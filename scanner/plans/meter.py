"""Tells what a scan has cost so far, and how long the rest may take at the measured speed."""

import time
from collections.abc import Callable

from scanner.backends.interface import Backend
from scanner.backends.llama.backend import LlamaBackend
from scanner.data.profiles import PROFILES
from scanner.engine.controls import Controls
from scanner.engine.dispatch import Dispatcher
from scanner.history.recall import RecallingBackend
from scanner.plans.choice import search_room
from scanner.records import events as ev
from scanner.records.settings import Settings

_EVERY_SECONDS = 0.5
# A server's tokens are counted when a request ends, so the first ones show far too low a speed.
_SETTLING_SECONDS, _SETTLING_TOKENS = 2.0, 1000
_OF_THE_EXTRA = 0.75  # of what a base or a server adds to the budget
_AT_LEAST = 0.05  # of the usual tokens are always expected still


class Meter:
    """The plan's events pass through `emit`, which is how it knows what the scan is doing."""

    def __init__(
        self,
        backend: RecallingBackend,
        live: Backend,
        settings: Settings,
        controls: Controls,
        emit: Callable[[ev.Event], None],
    ) -> None:
        self._backend, self._live = backend, live
        self._settings, self._controls = settings, controls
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
        speed, spent = self._speed(), dispatcher.spent
        to_go = self._settings.budget - spent if self._settings.budget else self._to_go(dispatcher)
        seconds = to_go / speed if speed else None
        if (allowed := self._controls.seconds_left) is not None:
            seconds, to_go = allowed, round(allowed * speed) if speed else to_go
        done, total = spent, spent + to_go
        if dispatcher.budget is None:
            done, total = self._steps_done, self._steps_planned
        self._emit(
            ev.StageProgress(
                stage="probe",
                done=done,
                total=total,
                detail=self._activity,
                seconds_left=seconds,
                tokens_per_second=speed,
            )
        )

    def _speed(self) -> float | None:
        if isinstance(self._live, LlamaBackend):
            return self._live.speed or None
        tokens, seconds = self._backend.live_tokens, self._backend.live_seconds
        return (
            tokens / seconds
            if tokens >= _SETTLING_TOKENS and seconds >= _SETTLING_SECONDS
            else None
        )

    def _to_go(self, dispatcher: Dispatcher) -> int:
        """Tokens, if nothing is proven first."""
        profile, spent, budget = (
            PROFILES[self._settings.profile],
            dispatcher.spent,
            dispatcher.budget,
        )
        if budget is None:
            done, left = self._steps_done, self._steps_planned - self._steps_done
            return round(left * spent / done) if done else profile.expected_tokens
        extra = budget / search_room(self._settings, self._live.info) - (profile.budget or budget)
        usual = profile.expected_tokens + _OF_THE_EXTRA * extra
        # One that outlasts the usual is following a lead, and may take as long again over that.
        return round(min(budget - spent, max(abs(usual - spent), _AT_LEAST * usual)))
