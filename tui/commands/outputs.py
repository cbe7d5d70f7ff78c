"""Where reports go: the files named by `-o`, and stdout."""

from collections.abc import Sequence
from pathlib import Path

from convert.errors import UserError
from scanner.report import formats
from scanner.report.model import Report
from tui.plain.console import complain, emit, tell
from tui.plain.verdict import show_verdict


def plan_outputs(
    paths: Sequence[Path], models: int, keep: Sequence[Path | None] = ()
) -> list[list[Path]]:
    """The files of each model, checked before any work. `keep` has the files that are read."""
    paths = list(dict.fromkeys(path.expanduser() for path in paths))
    for path in paths:
        formats.check_path(path)
    plan = [paths]
    if models > 1:
        plan = [[path.with_stem(f"{path.stem}-{n + 1}") for path in paths] for n in range(models)]
    for path in (path for files in plan for path in files):
        formats.check_path(path)
        for read in keep:
            if read and _is_same_file(path, read):
                problem = f"-o would overwrite {read}, which is an input."
                raise UserError(problem, "Name another file.")
    return plan


def _is_same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return False


def write_files(report: Report, paths: Sequence[Path]) -> dict[Path, UserError]:
    """Returns why each file that failed did. One failure does not cost the others."""
    failures = {}
    for path in paths:
        try:
            formats.write(report, path)
        except UserError as error:
            again = f"Then run `loopscan report {report.scan_id} -o FILE`."
            failures[path] = UserError(error.problem, f"{error.next_step} {again}")
    return failures


def deliver(report: Report, paths: Sequence[Path], *, json: bool) -> bool:
    """Write the files and print the result. False, with the reason told, if any of it was lost."""
    failures = write_files(report, paths)
    errors = list(failures.values())
    try:
        if json:
            emit(formats.json_line(report))
        else:
            show_verdict(report)
    except UserError as error:
        errors.append(error)
    for path in paths:
        if path not in failures:
            tell("Wrote", str(path))
    for failure in errors:
        complain(failure)
    return not errors
