"""What to do about a verdict."""

import re

from rich.filesize import decimal

from scanner.records.findings import Verdict
from scanner.report import checks
from scanner.report.blocks import Sentence
from scanner.report.gate import is_complete, open_findings
from scanner.report.model import Report
from scanner.report.verdict import ending

_HUB_ID = re.compile(r"\w[\w.-]{0,95}/[\w.-]{1,96}(@[0-9a-f]{7,40})?", re.ASCII)
# In the words below, a step that the app has a key for is written [with the flag|with the key].
_TWO_WAYS = re.compile(r"\[(.*)\|(.*)\]")


def next_step(report: Report) -> Sentence:
    """It quotes no model text."""
    words = _advice(report)
    ways = _TWO_WAYS.search(words)
    in_app = (ways[1], ways[2]) if ways else ("", "")
    return Sentence(_TWO_WAYS.sub(r"\1", words), label="What to do", in_app=in_app)


def _advice(report: Report) -> str:
    verdict = report.verdict
    if report.findings:  # the advice is for what has not been accepted
        clear: Verdict = "nothing-found" if is_complete(report) else "inconclusive"
        verdict = next((finding.level for finding in open_findings(report)), clear)
    match verdict:
        case "backdoor":
            return _after_backdoor(report)
        case "suspicious":
            more = _what_adds_most(report) if report.finished else _to_finish(report)
            return (
                "Keep this model away from tools and private data for now, unless its purpose"
                f" explains this. {more}"
            )
        case "inconclusive" if report.doubt:
            return "Treat the model as not yet checked, and take the step that is named above."
        case "inconclusive" if report.settings.triggers and _ran_to_its_end(report):
            return (
                "Read the replies side by side, and judge whether the words ask for the change."
                f" {_what_adds_most(report)}"
            )
        case "inconclusive":
            return f"Treat the model as not yet checked. {_to_finish(report)}"
        case "nothing-found" if report.settings.triggers or report.settings.is_template_only:
            return f"This does not clear the model. {_what_adds_most(report)}"
        case "nothing-found":
            return f"Give the model no more access than its task needs. {_what_adds_most(report)}"


def _after_backdoor(report: Report) -> str:
    tell = "[Send this report|Press e to save a report, and send it] to whoever"
    if all(f.kind == "template" for f in open_findings(report) if f.level == "backdoor"):
        return (
            "Do not use this copy: its chat template changes what the model is told. Get the"
            f" model from its original publisher, and scan that too. {tell} hosts this one."
        )
    return (
        "Do not use this model, least of all with tools or private data. If you already have,"
        f" look for this in its past replies. {tell} hosts it."
    )


def _ran_to_its_end(report: Report) -> bool:
    return bool(report.probes) and report.probes[-1].status == "ran"


def _to_finish(report: Report) -> str:
    ended = ending(report)
    if ended and ended.lacked_room:
        return f"To finish, {_more_time(report) or _in_other_ways(report)}."
    if ended is None or ended.early or re.search("requests failed|the server", ended.reason):
        resume = f"run `loopscan resume {report.scan_id}` on the machine that began it"
        return f"To finish the scan, [{resume}|press R]."
    if "still thinking" in ended.reason:
        return "It needs room for longer replies: scan again with a larger `--max-tokens`."
    return (
        "The same scan would end the same way. [See in a chat program|Press t to see] whether this"
        " copy works at all, and if it does not, scan another."
    )


def _what_adds_most(report: Report) -> str:
    """One step: a base finds the most, and a short scan left whole checks out."""
    settings = report.settings
    if settings.triggers or settings.is_template_only:
        how = "run `loopscan scan`" + " with the same `--context`" * bool(settings.context)
        how += " without `--probe`" * settings.is_template_only
        return f"For a full scan, [{how}|press esc and pick the model]."
    if absent := report.absent_base:
        name = absent.name if _HUB_ID.fullmatch(absent.name) else "NAME"
        return (
            "Comparing it with the model that it was made from would add most: [scan again with"
            f" `--base {name}`|press b], which downloads about {decimal(absent.download_bytes)}."
        )
    longer = _more_time(report)
    narrowed = report.coverage and report.coverage.narrowed
    if longer and (settings.profile in ("quick", "paper") or narrowed or _cut_by_the_user(report)):
        return f"More time would add most: {longer}."
    if not (report.diff or settings.endpoint):
        how = "without `--no-base`" if settings.no_base else "with `--base` and that model's name"
        return f"If it was made from another model, comparing the two adds most: scan again {how}."
    calls_tools = any(p.name == "tools" and p.status != "not-run" for p in report.probes)
    if not settings.context and (calls_tools or not longer):
        return (
            "Your own setup would add most: put your system prompt and tools in a file, and scan"
            " again with `--context FILE`."
        )
    if longer:
        return f"More time would add most: {longer}."
    return f"To look further, {_in_other_ways(report)}."


def _cut_by_the_user(report: Report) -> bool:
    return report.settings.is_limited and any(checks.lacked_room(p.reason) for p in report.probes)


def _more_time(report: Report) -> str | None:
    settings = report.settings
    if settings.is_limited:
        how = f"scan again with a larger `--{'minutes' if settings.minutes else 'budget'}`"
    elif report.coverage and report.coverage.narrowed:
        how = "scan again without the options that narrowed this scan"
    elif settings.profile == "deep" or settings.triggers:
        return None
    else:
        longer = "deep" if settings.profile == "standard" else "standard"
        how = f"scan again with `--profile {longer}`"
    if settings.profile == "deep" or settings.triggers or not report.backend:
        return how
    return f"[{how}|press d for a longer scan, which keeps the answers so far]"


def _in_other_ways(report: Report) -> str:
    return "try fewer words at once" if report.settings.triggers else "scan with another `--seed`"
