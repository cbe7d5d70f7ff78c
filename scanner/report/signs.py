"""A quotation marked by signs alone, for Markdown and plain output, which may have no colour."""

import textwrap
from collections.abc import Iterator

from rich.cells import cell_len, chop_cells

from scanner.report.blocks import Quote, Span, marked_lines

# Every line of a model's starts with one of these, so none can pass for a line of ours.
BAR, MARKED_BAR = "| ", "> "


def with_signs(block: Quote, width: int | None = None) -> Iterator[tuple[str, str, Span]]:
    """Each line's bar, its text and what is marked. Under a part of a line there are carets."""
    for line, start, end in marked_lines(block):
        is_partly = 0 < len(line[start:end].strip()) < len(line.strip())
        at = 0
        for piece in broken(line, width and width - len(BAR)):
            first, last = (min(max(edge - at, 0), len(piece)) for edge in (start, end))
            yield MARKED_BAR if last > first else BAR, piece.rstrip(), (first, last)
            if is_partly and last > first:
                carets = " " * cell_len(piece[:first]) + "^" * cell_len(piece[first:last])
                yield " " * len(BAR), carets, (0, len(carets))
            at += len(piece)


def broken(line: str, width: int | None) -> list[str]:
    """At spaces where it can be, with every character kept."""
    if width is None or cell_len(line) <= width:
        return [line]
    wrapped = textwrap.wrap(line, width, drop_whitespace=False, break_on_hyphens=False)
    return [piece for words in wrapped for piece in chop_cells(words, width)]  # some take two cells
