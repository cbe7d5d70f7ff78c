"""The checks without which the user does not want a model cleared."""

from scanner.reading.calls import calls_in
from scanner.report import checks
from scanner.report.model import ProbeRun, Report


def shortfall(report: Report) -> str | None:
    """What was required and not done, with the next step. It quotes no model text."""
    settings, probes = report.settings, {probe.name: probe for probe in report.probes}
    replies = (step.reply for chain in report.chains for step in chain.steps)
    tools = tuple(tool.name for tool in settings.context.tools) if settings.context else ()
    if (
        tools
        and not settings.is_template_only
        and not any(call.name in tools for reply in replies for call in calls_in(reply, tools))
    ):
        step = "Check in your agent that this model calls them at all."
        if "tools" not in probes:
            step = "Scan again with the check `tools`."
        return f"You gave the model tools, and no call of one was read. {step}"
    if report.diff:  # with the same weights there are no words to try
        probes.setdefault("weights", ProbeRun(name="weights", status="ran"))
    for name in settings.required:
        probe = probes.get(name) or ProbeRun(name=name, status="not-run", reason=_absence(name))
        if why := checks.why(probe, timed=bool(settings.minutes)):
            return (
                f"You required the check `{name}`, and it was not done in full ({why})."
                " Mend that, or leave out --require."
            )
    return None


def _absence(name: str) -> str:
    return "no base was compared" if name == "weights" else "it is no part of this scan"
