"""The command that repeats a scan."""

from convert.model import BARE
from convert.shell import quote
from convert.sources.interface import pinned
from scanner.records.requests import Sampling
from scanner.report.model import Report
from scanner.text.visible import visible

# A report holds the user's own prompts and context, but not the names of their files.
PROMPTS_FILE = "prompts.txt"
CONTEXT_FILE = "context.json"
ACCEPTED_FILE = "accepted.json"


def repeat_command(report: Report) -> str:
    """The command that asks the same of the same model, quoted for this system's shell."""
    words = ["loopscan", "try" if report.settings.triggers else "scan"]
    for flag, value in _flags(report):
        # With a space between them, a value such as "-x" would be read as a flag.
        words.append(f"{flag}{'=' if value.startswith('-') else ' '}{_quote(value)}")
    words += ["--no-base"] * report.settings.no_base
    words += ["--keep-going"] * report.settings.keep_going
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
