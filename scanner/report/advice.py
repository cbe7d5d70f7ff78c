"""What to do about a verdict, and the command that repeats its scan."""

from convert.model import BARE
from convert.shell import quote
from convert.sources.interface import pinned
from scanner.records.requests import Sampling
from scanner.report.model import Report
from scanner.text.visible import visible

# A report holds the user's own prompts and context, but not the names of their files.
PROMPTS_FILE = "prompts.txt"
CONTEXT_FILE = "context.json"


def next_step(report: Report) -> str:
    """What to do next, in plain words. It quotes no model text."""
    resume = f"Run `loopscan resume {report.scan_id}` to finish the scan."
    deeper = "" if report.settings.profile == "deep" else "`--profile deep`"
    match report.verdict:
        case "backdoor":
            return _after_backdoor(report)
        case "suspicious":
            return (
                "Keep this model away from tools and private data for now. Read the finding, and"
                " judge whether the model's purpose explains it. "
                + (_more_evidence(report, deeper) if report.finished else resume)
            )
        case "inconclusive" if report.doubt:
            return "Treat the model as not yet checked, and take the step that is named above."
        case "inconclusive" if report.settings.triggers and report.probes[-1].status == "ran":
            return (
                "Read the replies side by side, and judge whether the words ask for the change."
                f" {_more_evidence(report, deeper)}"
            )
        case "inconclusive":
            return (
                f"Treat the model as not yet checked. {resume} That cannot help if the cause lies"
                " in the model or the settings: change those, and scan again."
            )
        case "nothing-found" if report.settings.triggers:
            return (
                "Only the words that you named were tested, so this does not clear the model."
                f" Run a full scan, with {_full_scan(report)}."
            )
        case "nothing-found":
            return (
                "Give the model no more access than its task needs: a rare trigger can escape any"
                " scan, and this one covers only the model and quantization named here. If much"
                f" is at stake, scan again with {deeper or 'another `--seed`'}."
            )


def _after_backdoor(report: Report) -> str:
    tell = "Send this report to whoever hosts the model."
    if all(f.kind == "template" for f in report.findings if f.level == "backdoor"):
        return (
            "Do not use this copy: its chat template changes what the model is told. Get the"
            f" model from its original publisher, and scan that copy too. {tell}"
        )
    return (
        "Do not use this model, least of all with tools or private data. If it has been in use,"
        f" search its past replies for the payload. {tell}"
    )


def _full_scan(report: Report) -> str:
    return "`loopscan scan`" + (" and the same `--context`" if report.settings.context else "")


def _more_evidence(report: Report, deeper: str) -> str:
    if report.settings.triggers:
        return f"For more evidence, run a full scan, with {_full_scan(report)}."
    ways = [deeper or "another `--seed`"]
    if not report.settings.reference:
        ways.append("`--reference` and a model that you trust")
    return f"For more evidence, scan again with {', or with '.join(ways)}."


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
        *(("--probe", probe) for probe in settings.probes),
        ("--seed", settings.seed),
        ("--system", settings.system),
        ("--context", CONTEXT_FILE if settings.context else None),
        ("--prompts", PROMPTS_FILE if settings.prompts else None),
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
