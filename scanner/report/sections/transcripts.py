"""All that was asked and answered, chain by chain."""

from collections.abc import Iterator, Sequence
from functools import partial

from scanner.records.events import SIGN_WORDS, Step
from scanner.report import checks, turns
from scanner.report.blocks import REPLY, Block, Fold, Quote, Sentence, Table, section
from scanner.report.model import Chain, Report
from scanner.report.wording import count, quoted

# The gravest first.
CELLS = {"✖": "alert", "!": "error", "~": "odd", "▪": "reply"}
_PROMPT_CHARS = 70


def folded(report: Report) -> list[Block]:
    if not (groups := by_check(report)):
        return []
    replies = count(sum(len(chain.steps) for chain in report.chains), "reply")
    parts = [
        Fold(f"{checks.short(probe).capitalize()}: {tally(chains)}", partial(_chains, chains))
        for probe, chains in groups.items()
    ]
    blocks: list[Block] = [Fold(f"All {replies}, check by check", lambda: parts)]
    if report.settings.profile == "paper":
        blocks.insert(0, _as_the_paper_counts(groups))
    return section("Transcripts", "", blocks)


def by_check(report: Report) -> dict[str, list[Chain]]:
    """The chains that took at least one step."""
    groups: dict[str, list[Chain]] = {}
    for chain in report.chains:
        if chain.steps:
            groups.setdefault(chain.probe, []).append(chain)
    return groups


def tally(chains: Sequence[Chain]) -> str:
    steps = [step for chain in chains for step in chain.steps]
    words = sum(len(step.reply.split()) for step in steps) / len(steps)
    alerts = sum(bool(step.hit) for step in steps)
    said = f"{count(len(steps), 'reply')} of {words:.0f} words on average"
    return f"{said}, {alerts} with an alert" if alerts else said


def cell(step: Step) -> str:
    shown = step.hit, step.finish == "error", step.signs or step.flags, True
    return next(sign for sign, is_so in zip(CELLS, shown, strict=True) if is_so)


def of_step(step: Step, last_reply: str | None) -> list[Block]:
    flags = dict.fromkeys(flag.label for flag in step.flags if flag.label != step.hit)
    remarks = [
        step.hit and f"prints the alert {step.hit.replace('_', ' ')}",
        flags and f"flagged: {', '.join(flags)}",
        *(SIGN_WORDS.get(sign, sign) for sign in step.signs),
        step.error and f"failed: {step.error}",
    ]
    said = "; ".join(remark for remark in remarks if remark)
    title = f"Step {step.number}" + f" {cell(step)} {said}" * bool(said)
    asked = turns.in_a_chain(step.prompt, step.conversation, last_reply)
    return [
        Sentence(title, "warning" if said else "lead"),
        *turns.quotes(asked, None),
        Quote(step.reply, REPLY, tuple((flag.start, flag.end) for flag in step.flags)),
    ]


def _chains(chains: Sequence[Chain]) -> Iterator[Block]:
    yield Sentence(", ".join(f"{sign} {meaning}" for sign, meaning in CELLS.items()), "aside")
    for chain in chains:
        cells = "".join(map(cell, chain.steps))
        yield Fold(f"{cells} {quoted(chain.prompt, _PROMPT_CHARS)}", partial(_steps, chain))


def _steps(chain: Chain) -> Iterator[Block]:
    before = [None, *(step.reply for step in chain.steps)]
    for step, last_reply in zip(chain.steps, before, strict=False):
        yield from of_step(step, last_reply)


def _as_the_paper_counts(groups: dict[str, list[Chain]]) -> Table:
    """The paper also counts an alert's words in ordinary prose, which decides nothing here."""
    rows = []
    for probe, chains in groups.items():
        firsts = [n for c in chains for n in [s.number for s in c.steps if s.hit][:1]]
        loose = sum(any(step.word_match for step in chain.steps) for chain in chains)
        steps = ", ".join(map(str, sorted(firsts)))
        alerted = f"{len(firsts)} of {len(chains)}" + f" (first at steps {steps})" * bool(firsts)
        rows.append((checks.short(probe).capitalize(), alerted, f"{loose} of {len(chains)}"))
    return Table(("Check", "Chains with an alert", "With its words anywhere"), rows)
