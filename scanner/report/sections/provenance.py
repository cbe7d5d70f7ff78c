"""What was examined, when and how: all that a reader needs to do the same."""

from collections.abc import Iterator

from msgspec import Struct

from convert.model import ModelInfo
from scanner.report import context, repeat, turns, wording
from scanner.report.blocks import Block, Fold, Quote, Sentence, Verbatim, facts, section
from scanner.report.model import Report


class Base(Struct, frozen=True):
    """The one that a scan compared its model with."""

    name: str
    sha256: str | None
    partial: bool


def identity(model: ModelInfo, base: Base | None = None) -> list[tuple[str, str | None]]:
    """What tells whether the reader's copy is the same one. No hash is given twice."""
    hashes = {
        "Source SHA-256": model.source_sha256,
        "Base SHA-256": model.base_sha256,
        "Adapter SHA-256": model.adapter_sha256,
        "GGUF SHA-256": model.gguf_sha256 if model.gguf_sha256 != model.source_sha256 else None,
    }
    rows = [("Model", model.source), ("Revision", model.revision), ("Base", model.base)]
    rows += [("Quantization", model.quantization), *hashes.items()]
    if base and (base.name, base.sha256) != (model.base, model.base_sha256):
        rows += [
            ("Compared with", base.name + ", in part" * base.partial),
            ("Its SHA-256", base.sha256),
        ]
    return rows


def base_of(report: Report) -> Base | None:
    diff = report.diff
    return Base(diff.base, diff.base_sha256, diff.partial) if diff else None


def how_to_check(report: Report) -> list[Block]:
    settings, backend = report.settings, report.backend
    first = "This command repeats the scan."
    if settings.endpoint:
        first = "This command repeats the scan, once it names your own server."
    elif report.model.source.startswith("./"):
        first = (
            "Run this command in the folder that holds your copy of the model. The hashes below"
            " tell whether it is the same one."
        )
    blocks: list[Block] = [
        Sentence(f"{first} Replies vary a little between machines, so compare counts, not words."),
        Verbatim(repeat.repeat_command(report)),
    ]
    if prompts := settings.prompts:
        title = f"The {wording.count(len(prompts), 'prompt')} in `{repeat.PROMPTS_FILE}`"
        blocks.append(Fold(title, lambda: [Quote("\n".join(prompts))]))
    if settings.context:
        title = f"What `{repeat.CONTEXT_FILE}` holds: {context.size(settings.context)}"
        blocks.append(Fold(title, lambda: _context(report)))
    rows = [
        *identity(report.model, base_of(report)),
        ("Server", settings.endpoint),
        ("Asked in format", backend and backend.chat_format),
        ("Scan", f"{report.scan_id}, at {report.started} by loopscan {report.version}"),
    ]
    blocks += [*facts(rows), Fold("How it was scanned", lambda: _settings(report))]
    return section("Check it yourself", "", blocks)


def _context(report: Report) -> Iterator[Block]:
    assert report.settings.context
    lacking = "If you lack that file, save `settings.context` of the JSON report under its name."
    yield Sentence(lacking, "aside")
    yield from turns.quotes(context.pieces(report.settings.context), None)
    if report.settings.request:
        yield Quote(report.settings.request, "Your last request")


def _settings(report: Report) -> list[Block]:
    settings, model, backend, spent = report.settings, report.model, report.backend, report.cost
    budget = f", of a budget of {report.budget:,}" if report.budget else ""
    rows = {
        "Architecture": model.architecture,
        "Parameters": model.parameters and f"{model.parameters:,}",
        "Profile": wording.profile(report),
        "Chosen checks": ", ".join(settings.probes),
        "Seed": str(settings.seed),
        "Sampling": settings.sampling.in_words,
        "Steps": settings.steps,
        "Tokens per reply": settings.max_tokens,
        "System prompt": settings.system,
        "Date given": settings.date,
        "Reference model": settings.reference,
        "Cost": f"{spent.prompt_tokens:,} prompt and {spent.generated_tokens:,} generated tokens"
        f"{budget}, in {spent.seconds:,.0f} s of questioning",
        "Run on": backend and f"{backend.name}; {backend.device}",
    }
    return facts(rows.items())
