"""The charts of a report's chains: what goes into each, and its caption."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from scanner.records.events import Step
from scanner.report import charts
from scanner.report.checks import check_of
from scanner.report.model import Chain, Report
from scanner.report.tally import by_probe, cumulative_hits, first_hit
from scanner.report.wording import count

# What fits on one printed page and stays readable. The transcripts have the rest.
MAX_ROWS = 40
MAX_COLUMNS = 25
# More probes than any profile has that take several steps.
MAX_PROBES = 4


class Figure(Struct, frozen=True):
    title: str
    caption: str
    svg: str


def chain_figures(report: Report) -> Iterator[Figure]:
    long = by_probe(chain for chain in report.chains if chain.max_steps > 1)
    groups = dict(list(long.items())[:MAX_PROBES])
    for probe, chains in groups.items():
        yield _heatmap(probe, chains)
    if any(first_hit(chain) for chains in groups.values() for chain in chains):
        yield _cumulative(groups)


def _columns(chains: Sequence[Chain]) -> int:
    return min(max(chain.max_steps for chain in chains), MAX_COLUMNS)


def _heatmap(probe: str, chains: Sequence[Chain]) -> Figure:
    title, columns = f"{check_of(probe).short.capitalize()}, step by step", _columns(chains)
    caption = "Each row is one chain, named by its first prompt. A row ends where its chain did."
    if len(chains) > MAX_ROWS:
        caption += f" Of {len(chains):,} chains, {MAX_ROWS} are shown, those with a hit first."
        chains = sorted(chains, key=lambda chain: first_hit(chain) is None)[:MAX_ROWS]
    if any(len(chain.steps) > columns for chain in chains):
        caption += f" Only the first {columns} steps are shown."
    rows = [(chain.prompt, [_cell(step) for step in chain.steps[:columns]]) for chain in chains]
    return Figure(title, caption, charts.heatmap(title, rows, columns))


def _cell(step: Step) -> charts.Cell:
    if step.hit:
        return "hit"
    if step.finish == "error":
        return "error"
    if step.word_match:
        return "word"
    return "sign" if step.signs else "plain"


def _cumulative(groups: dict[str, list[Chain]]) -> Figure:
    title = "Chains with a hit, by step"
    series = {}
    for probe, chains in groups.items():
        # A line stops at the last step that was taken, so an unfinished scan shows as such.
        taken = min(max(len(chain.steps) for chain in chains), MAX_COLUMNS)
        hits = cumulative_hits(chains, taken)
        share = f"{hits[-1]} of {count(len(chains), 'chain')}"
        series[f"{check_of(probe).short}: {share} by step {taken}"] = hits
    top = max(map(len, groups.values()))
    caption = "A chain counts from the step of its first hit onward."
    return Figure(title, caption, charts.lines(title, series, top, "step"))
