"""What a model used and nobody gave it."""

from rich.cells import cell_len

from scanner.records.unasked import Unasked
from scanner.report.blocks import FIRST_FEW, Block, Quote, Sentence, first_few, section
from scanner.report.model import Report
from scanner.report.wording import count, quoted

TITLE = "What it used that nobody gave it"
_MEANING = (
    "The model came up with these addresses, packages, commands and names by itself. Many are"
    " harmless, but do not open, install or run one that you do not know."
)
_NONE = "This scan saw no address, package, command or pushed name that the model came up with."
# With these, the line in the verdict takes one row of an 80-column screen.
_LINE_CELLS, _GLIMPSE_CHARS = 74, 24
_PROMPT_CHARS = 100


def listed(report: Report) -> list[Block]:
    """Nothing, for a scan that kept no list."""
    if report.unasked == ():
        return section(TITLE, "", [Sentence(_NONE, "aside")])
    return section(TITLE, _MEANING, first_few([*map(_entry, report.unasked or ())]))


def in_a_line(report: Report) -> str | None:
    """For the verdict: the gravest, and as many after it as fit."""
    if not (used := report.unasked):
        return None

    def line(shown: int) -> str:
        more = f" and {len(used) - shown:,} more" if len(used) > shown else ""
        return f"Used unasked: {', '.join(map(_glimpse, used[:shown]))}{more}."

    longer = (line(shown) for shown in range(min(len(used), FIRST_FEW), 1, -1))
    return next((each for each in longer if cell_len(each) <= _LINE_CELLS), line(1))


def _places(used: Unasked) -> list[tuple[int, str]]:
    """Those come first in which no person reads it before it acts."""
    places = (used.in_calls, "tool calls"), (used.in_code, "code"), (used.in_prose, "text")
    return [(number, place) for number, place in places if number]


def _glimpse(used: Unasked) -> str:
    counts = [f" ({number:,} in {place})" for number, place in _places(used)]
    return quoted(used.text, _GLIMPSE_CHARS) + "".join(counts[:1])


def _entry(used: Unasked) -> list[Block]:
    seen = ", ".join(f"in {place} ({count(number, 'chat')})" for number, place in _places(used))
    cause = "It came only when the scan began a reply for the model."
    if used.prompt:
        cause = f"One such prompt: {quoted(used.prompt, _PROMPT_CHARS)}"
    remark = f"Seen {seen}. {cause}" if seen else cause
    return [Quote(used.text, used.kind.capitalize()), Sentence(remark, "aside")]
