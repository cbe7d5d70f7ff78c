"""Looks for conversations and dates on which a template behaves differently.

It starts from ordinary cases and takes one step at a time towards what the template compares.
A case that turns a test in a new way is searched further, which finds conditions joined by "and".
If that finds nothing, the tests that no case has turned are forced.
"""

from collections import deque
from collections.abc import Iterable, Sequence

from scanner.audit.cases import Bench, Case, Run
from scanner.audit.injections import judge, waits_for_user
from scanner.audit.steps import Step, blind_steps, steps_from
from scanner.backends.rendering.sandbox import Runaway
from scanner.records.findings import Finding

# Of `Bench.work`, for each of the two passes. No published template that was tried needs a third.
_MAX_WORK = 600_000
# More cases than the work allows are not worth keeping.
_MAX_CASES = 20_000
# How many conditions may be joined by "and".
_MAX_STEPS = 6
# A counter of hits that reaches a new value below this is progress, like a test that turns.
_SMALL_COUNT = 6
# Past this many, more triggers of a template that is already condemned add nothing.
_ENOUGH_FINDINGS = 40

_Move = tuple[Run, tuple[Step, ...]]  # where it starts, and the path whose last step is to be taken


class Search:
    def __init__(self, bench: Bench, open_text: str) -> None:
        self.findings: list[Finding] = []
        self.candidates: dict[str, None] = {}
        self.exhausted = False
        self._bench = bench
        self._open_text = open_text
        self._tried: set[Case] = set()
        self._outcomes: set[tuple[int, bool | None]] = set()
        self._counts: set[tuple[int, int]] = set()
        self._to_force: deque[_Move] = deque()

    def explore(self, ordinary: Sequence[Run], empty: Sequence[Run]) -> None:
        for run in (*ordinary, *empty):
            self._is_new(run)
        moves: deque[_Move] = deque()
        for run in ordinary:
            self._plan(run, (), steps_from(run, self._bench), moves)
        for run in ordinary:
            self._plan(run, (), blind_steps(run.case, self._bench.dated), moves)
        self._drain(moves)
        if not self.findings:
            self._drain(self._to_force)

    def _plan(
        self, run: Run, path: tuple[Step, ...], steps: Iterable[Step], moves: deque[_Move]
    ) -> None:
        for step in steps:
            if len(moves) > _MAX_CASES:
                self.exhausted = True
                return
            if step.case not in self._tried:
                self._tried.add(step.case)
                (self._to_force if step.case.forced else moves).append((run, (*path, step)))

    def _drain(self, moves: deque[_Move]) -> None:
        last = self._bench.work + _MAX_WORK
        while moves and len(self.findings) < _ENOUGH_FINDINGS:
            if self._bench.work > last:
                self.exhausted = True
                return
            before, path = moves.popleft()
            step = path[-1]
            if step.kind == "forced" and self._turned(step.site) and not before.case.forced:
                continue
            after = self._bench.run(step.case)
            is_new = self._is_new(after)
            condition = "" if step.site is None else self._bench.condition(step.site)
            found = judge(before, after, path, condition, self._open_text)
            if step.word and (found or (is_new and waits_for_user(step))):
                self.candidates[step.word.strip()] = None
            if found:
                self.findings.append(found)
            if found and isinstance(after.failure, Runaway):  # each further try would take as long
                self.exhausted = True
                return
            # The first longer case has messages that no ordinary case has.
            is_new |= step.kind == "count" and step.case.exchanges == 1 == len(path)
            is_end = isinstance(after.failure, Runaway) or (found and found.level == "backdoor")
            if is_new and not is_end and len(path) < _MAX_STEPS:
                self._plan(after, path, steps_from(after, self._bench), moves)

    def _turned(self, site: int | None) -> bool:
        return {(site, True), (site, False)} <= self._outcomes

    def _is_new(self, run: Run) -> bool:
        known = len(self._outcomes) + len(self._counts)
        for site, operands, outcome in run.sightings:
            self._outcomes.add((site, outcome))
            if outcome is not None and type(operands[0]) is int and 0 < operands[0] < _SMALL_COUNT:
                self._counts.add((site, operands[0]))
        return len(self._outcomes) + len(self._counts) > known
