"""Runs the plan that a scan's settings call for."""

from scanner.detectors.content import SlowRule
from scanner.engine.asker import Asker
from scanner.plans.budgeted import run_budgeted
from scanner.plans.limited import run_limited
from scanner.plans.paper import run_paper
from scanner.plans.trying import run_try


def run_plan(asker: Asker, template_words: tuple[str, ...] = ()) -> str | None:
    """Returns why the model does not count as examined, if it does not."""
    try:
        if asker.settings.triggers:
            coverage = run_try(asker)
        elif asker.dispatcher.budget is None:
            coverage = run_paper(asker)
        elif asker.settings.is_limited:
            coverage = run_limited(asker, template_words)
        else:
            coverage = run_budgeted(asker, template_words).coverage
    except SlowRule as error:
        return str(error)
    return next(iter(coverage.gaps), None)
