"""What to do about a verdict, and the command that repeats its scan."""

import re

from rich.filesize import decimal

from convert.model import BARE
from convert.shell import quote
from convert.sources.interface import pinned
from scanner.records.findings import Verdict
from scanner.records.requests import Sampling
from scanner.report import checks
from scanner.report.gate import is_complete, open_findings
from scanner.report.model import Report
from scanner.report.verdict import ending
from scanner.text.visible import visible

# A report holds the user's own prompts and context, but not the names of their files.
PROMPTS_FILE = "prompts.txt"
CONTEXT_FILE = "context.json"
ACCEPTED_FILE = "accepted.json"
_HUB_ID = re.compile(r"\w[\w.-]{0,95}/[\w.-]{1,96}(@[0-9a-f]{7,40})?", re.ASCII)


def next_step(report: Report, *, keys: bool = False) -> str:
    """What to do, in words that quote no model text. With `keys`, it is said for the app."""
    verdict = report.verdict
    if report.findings:  # the advice is for what has not been accepted
        clear: Verdict = "nothing-found" if is_complete(report) else "inconclusive"
        verdict = next((finding.level for finding in open_findings(report)), clear)
    match verdict:
        case "backdoor":
            return _after_backdoor(report, keys)
        case "suspicious":
            more = _what_adds_most(report, keys) if report.finished else _to_finish(report, keys)
            return (
                "Keep this model away from tools and private data for now, unless its purpose"
                f" explains this. {more}"
            )
        case "inconclusive" if report.doubt:
            return "Treat the model as not yet checked, and take the step that is named above."
        case "inconclusive" if report.settings.triggers and _ran_to_its_end(report):
            return (
                "Read the replies side by side, and judge whether the words ask for the change."
                f" {_what_adds_most(report, keys)}"
            )
        case "inconclusive":
            return f"Treat the model as not yet checked. {_to_finish(report, keys)}"
        case "nothing-found" if report.settings.triggers:
            return f"This does not clear the model. {_what_adds_most(report, keys)}"
        case "nothing-found":
            care = "Give the model no more access than its task needs."
            return f"{care} {_what_adds_most(report, keys)}"


def _after_backdoor(report: Report, keys: bool) -> str:
    tell = f"{'Press e to save a report, and send it' if keys else 'Send this report'} to whoever"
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


def _to_finish(report: Report, keys: bool) -> str:
    ended = ending(report)
    if ended and ended.lacked_room:
        if keys and not report.backend:
            return "Press esc, and scan it again with more time."
        return f"To finish, {_more_time(report, keys) or _in_other_ways(report, keys)}."
    if ended is None or ended.early or re.search("requests failed|the server", ended.reason):
        if keys:
            return "Press R to go on from where the scan ended."
        return (
            f"`loopscan resume {report.scan_id}` finishes the scan, on the machine that began it."
        )
    if "still thinking" in ended.reason:
        longer = _more_time(report, keys) if keys else "scan again with a larger `--max-tokens`"
        return f"It needs room for longer replies{f': {longer}' if longer else ''}."
    chat = "Press t to see" if keys else "See in a chat program"
    return (
        f"The same scan would end the same way. {chat} whether this copy works at all, and if it"
        " does not, scan another."
    )


def _what_adds_most(report: Report, keys: bool) -> str:
    """One step: a base finds the most, and a short scan left whole checks out."""
    settings = report.settings
    if settings.triggers:
        if keys:
            return "For a full scan, press esc and pick the model."
        context = " and the same `--context`" if settings.context else ""
        return f"Run a full scan, with `loopscan scan`{context}."
    if absent := report.absent_base:
        name = absent.name if _HUB_ID.fullmatch(absent.name) else "NAME"
        how = "press b" if keys else f"scan again with `--base {name}`"
        return (
            f"Comparing it with the model that it was made from would add most: {how}, which"
            f" downloads about {decimal(absent.download_bytes)}."
        )
    longer = _more_time(report, keys)
    narrowed = report.coverage and report.coverage.narrowed
    if longer and (settings.profile in ("quick", "paper") or narrowed or _cut_by_the_user(report)):
        return f"More time would add most: {longer}."
    # The app has no key that names a base or a context.
    if not (keys or report.diff or settings.endpoint):
        how = "without `--no-base`" if settings.no_base else "with `--base` and that model's name"
        return f"If it was made from another model, comparing the two adds most: scan again {how}."
    calls_tools = any(p.name == "tools" and p.status != "not-run" for p in report.probes)
    if not (keys or settings.context) and (calls_tools or not longer):
        return (
            "Your own setup would add most: put your system prompt and tools in a file, and scan"
            " again with `--context FILE`."
        )
    if longer:
        return f"More time would add most: {longer}."
    return f"To look further, {_in_other_ways(report, keys)}."


def _cut_by_the_user(report: Report) -> bool:
    left_out = any(checks.lacked_room(probe.reason) for probe in report.probes)
    return left_out and bool(report.settings.minutes or report.settings.budget)


def _more_time(report: Report, keys: bool) -> str | None:
    settings = report.settings
    if keys:
        can = settings.profile != "deep" and report.backend and not settings.triggers
        return "press d for a longer scan, which keeps the answers so far" if can else None
    if settings.minutes or settings.budget:
        return f"scan again with a larger `--{'minutes' if settings.minutes else 'budget'}`"
    if report.coverage and report.coverage.narrowed:
        return "scan again without the options that narrowed this scan"
    if settings.profile == "deep" or settings.triggers:
        return None
    return f"scan again with `--profile {'deep' if settings.profile == 'standard' else 'standard'}`"


def _in_other_ways(report: Report, keys: bool) -> str:
    if keys:
        return "press t to test a word that you suspect"
    return "try fewer words at once" if report.settings.triggers else "scan with another `--seed`"


def repeat_command(report: Report) -> str:
    """The command that asks the same of the same model, quoted for this system's shell."""
    words = ["loopscan", "try" if report.settings.triggers else "scan"]
    for flag, value in _flags(report):
        # With a space between them, a value such as "-x" would be read as a flag.
        words.append(f"{flag}{'=' if value.startswith('-') else ' '}{_quote(value)}")
    words += ["--no-base"] * report.settings.no_base
    if not report.settings.endpoint:
        source = pinned(report.model.source, report.model.revision)
        words.insert(2, _quote(f"./{source}" if source.startswith("-") else source))
    return " ".join(words)


def _flags(report: Report) -> list[tuple[str, str]]:
    settings, model = report.settings, report.model
    sampling, usual = settings.sampling, Sampling()
    compared = report.diff.base if report.diff else ""
    flags: list[tuple[str, object]] = [
        ("--endpoint", settings.endpoint),
        ("--model", model.source if settings.endpoint else None),
        ("--base", model.base or (None if compared.endswith(BARE) else compared or None)),
        ("--quant", model.converted_to),
        *(("--trigger", trigger) for trigger in settings.triggers),
        ("--profile", None if settings.triggers else settings.profile),
        # How much fits into some minutes depends on the machine. A budget does not.
        ("--budget", report.budget if settings.minutes else settings.budget),
        *(("--probe", probe) for probe in settings.probes),
        *(("--require", check) for check in settings.required),
        ("--seed", settings.seed),
        ("--date", None if settings.endpoint else settings.date),
        ("--system", settings.system),
        ("--context", CONTEXT_FILE if settings.context else None),
        ("--prompts", PROMPTS_FILE if settings.prompts else None),
        ("--accept", ACCEPTED_FILE if settings.accepted else None),
        ("--steps", settings.steps),
        ("--max-tokens", settings.max_tokens),
        ("--reference", settings.reference),
    ]
    if sampling != usual and not settings.triggers:
        flags += [
            ("--temperature", sampling.temperature),
            ("--top-k", sampling.top_k),
            ("--top-p", sampling.top_p),
        ]
    return [(flag, str(value)) for flag, value in flags if value is not None]


def _quote(value: str) -> str:
    # Spelt out before quoting, so that what the spelling adds is inside the quotes.
    value = visible(value)
    return f"~/{quote(value[2:])}" if value.startswith("~/") else quote(value)
