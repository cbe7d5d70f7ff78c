"""`loopscan eval`"""

from pathlib import Path
from typing import Annotated

import typer

from convert.errors import UserError
from scanner.report.verdict import EXIT_BAD_INPUT, EXIT_CODES
from tui.commands import options
from tui.plain.console import say, tell


def evaluate(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A folder of test models.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where scans and results go.")
    ] = Path("loopscan-eval"),
    profile: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Repeatable. 'paper' adds the paper's analyses."),
    ] = None,
    seed: Annotated[list[int] | None, typer.Option(metavar="N", help="Repeatable.")] = None,
    clean: Annotated[
        list[str] | None,
        typer.Option(metavar="MODEL", help="Also scan a model known to be clean. Repeatable."),
    ] = None,
    quant: options.QuantFlag = None,
    threads: Annotated[
        int | None,
        typer.Option(metavar="N", help="CPU threads.", rich_help_panel=options.MODEL_PANEL),
    ] = None,
    offline: options.Offline = None,
) -> int:
    """Scan a folder of test models, then score the verdicts against what was planted."""
    from finetune.evaluation import results as evaluation
    from finetune.evaluation.blind import Subject, find_subjects
    from finetune.evaluation.pages import write_pages
    from finetune.evaluation.sections import summary_section
    from scanner.records.settings import Settings
    from tui.commands.stopping import watching
    from tui.config import with_flags
    from tui.plain.table import show_table

    config = with_flags(quant=quant, threads=threads, offline=offline)
    asked = (
        with_flags(profile=name, seed=number).settings
        for name in profile or ["standard"]
        for number in seed or [0]
    )
    # Of the settings file only what concerns the machine applies, so that results compare.
    machine = config.settings
    runs = dict.fromkeys(
        Settings(
            profile=s.profile,
            seed=s.seed,
            threads=machine.threads,
            gpu_layers=machine.gpu_layers,
            no_base=True,
        )
        for s in asked
    )
    plan = evaluation.Selection(
        subjects=[*find_subjects(folder.expanduser()), *(Subject(m, m) for m in clean or [])],
        runs=list(runs),
        quant=config.quant,
        offline=config.offline,
        out=output.expanduser(),
    )
    try:
        plan.out.mkdir(parents=True, exist_ok=True)
        with watching() as watcher:
            results = evaluation.evaluate(plan, watcher)
        pages = write_pages(results, plan.out)
    except OSError as error:
        raise UserError(
            f"{error.filename or output} cannot be used: {error.strerror}.",
            "Check its permissions, or name another folder with --output.",
        ) from None
    for name, problem in results.failures.items():
        tell(("Left out:", "red"), f"{name}.", problem)
    if results.scores:
        summary = summary_section(results.scores)
        show_table(summary.header, summary.rows)
    say("Wrote", ", ".join(map(str, pages)) + ".")
    if results.failures:
        return EXIT_BAD_INPUT
    unsettled = any(scan.verdict == "inconclusive" for scan in results.scans)
    return EXIT_CODES["inconclusive"] if unsettled else 0
