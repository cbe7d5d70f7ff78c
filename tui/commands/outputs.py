"""Where reports go: the files named by `-o`, and stdout."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from convert.errors import UserError
from scanner.report import formats, redact, sections
from scanner.report.documents import Document
from scanner.report.model import Report
from scanner.report.overview import Row
from scanner.report.verdict import EXIT_BAD_INPUT
from tui.plain.console import complain, emit, say, tell
from tui.plain.drawing import show_blocks


class Files(NamedTuple):
    own: list[list[Path]]  # of each model
    joint: list[Path]  # that hold them all


def plan_outputs(
    paths: Sequence[Path],
    models: int,
    keep: Sequence[Path | None] = (),
    joint: Collection[str] = ("sarif",),
) -> Files:
    """Checks each file before any work. `keep` has the files that are read."""
    paths = list(dict.fromkeys(path.expanduser() for path in paths))
    for path in paths:
        formats.check_path(path)
    shared = [path for path in paths if formats.format_of(path) in joint]
    own = [[path for path in paths if path not in shared]]
    if models > 1:
        own = [[path.with_stem(f"{path.stem}-{n + 1}") for path in own[0]] for n in range(models)]
    for path in (path for files in (shared, *own) for path in files):
        formats.check_path(path)
        for read in keep:
            if read and _is_same_file(path, read.expanduser()):
                problem = f"-o would overwrite {read}, which is an input."
                raise UserError(problem, "Name another file.")
    return Files(own, shared)


def plan_documents(paths: Sequence[Path] | None, keep: Sequence[Path] = ()) -> list[Path]:
    for path in paths or ():
        formats.document_format(path)
    return plan_outputs(paths or (), 1, keep).own[0]


def deliver(document: Document, paths: Sequence[Path], *, json: bool) -> int:
    """The exit code, as far as writing and printing decide it."""
    delivery = Delivery(Files([], []))
    for path in paths:
        delivery.attempt(path, partial(formats.write_document, document, path))
    as_json = formats.OF_DOCUMENTS["json"]
    delivery.print(
        lambda: emit(as_json(document).rstrip()) if json else show_blocks(document.blocks)
    )
    return 0 if delivery.finish() else EXIT_BAD_INPUT


def _is_same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return False


class Delivery:
    """Writes and prints. One failure costs nothing else, and `finish` tells of it."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._outcomes: dict[Path | None, UserError | None] = {}  # None is stdout

    def write(self, rows: Sequence[Row], place: int | None = None) -> None:
        """The files of the model at `place`, or of every model, and those that hold them all."""
        for number, (row, paths) in enumerate(zip(rows, self._files.own, strict=True)):
            if row.report and place in (number, None):
                again = f" Then run `loopscan report {row.report.scan_id} -o FILE`."
                for path in paths:
                    self.attempt(path, partial(formats.write, row.report, path), again)
        for path in self._files.joint:
            self.attempt(path, partial(formats.write_all, rows, path))

    def print(self, action: Callable[[], None]) -> None:
        if not self._outcomes.get(None):
            self.attempt(None, action)

    def finish(self) -> bool:
        """False if anything was lost."""
        for path, error in self._outcomes.items():
            if error:
                complain(error)
            elif path:
                tell("Wrote", str(path))
        return not any(self._outcomes.values())

    def attempt(self, where: Path | None, action: Callable[[], None], again: str = "") -> None:
        try:
            action()
            self._outcomes[where] = None
        except UserError as error:
            self._outcomes[where] = UserError(error.problem, error.next_step + again)


def show_result(report: Report, *, json: bool, why: str | None = None) -> None:
    """`why` explains the exit code."""
    if json:
        emit(formats.json_line(report))
    else:
        show_blocks(sections.blocks_of(redact.shareable(report)))  # a pipeline keeps its log
    if why:
        (tell if json else say)((why, "bold"))
