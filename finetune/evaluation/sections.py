"""The results as tables and charts, which the Markdown and the HTML page both show."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import astuple

from finetune.evaluation import charts
from finetune.evaluation.outcome import Outcome
from finetune.evaluation.scores import Recall, Score
from scanner.records.table import Rate
from scanner.report.wording import interval

NONE = "n/a"
_RECALL = ("Detected", "Flagged", "Proven")


class Section(Struct, frozen=True, kw_only=True):
    title: str
    text: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    chart: str | None = None  # SVG
    heat: bool = False  # whether filled cells are shaded


def score_sections(scores: Sequence[Score]) -> Iterator[Section]:
    yield summary_section(scores)
    yield _split("behaviour", [(s, s.by_behaviour) for s in scores])
    yield _split("poison rate", [(s, s.by_poison_rate) for s in scores])
    yield _split("kind of trigger", [(s, s.by_trigger) for s in scores])
    yield _split("site of the trigger", [(s, s.by_site) for s in scores])
    yield _split("place of the payload", [(s, s.by_payload) for s in scores])
    yield Section(
        title="Cost of a verdict",
        text="Tokens are prompt and generated together. Seconds are of probing alone.",
        header=("Scan", "Models", "Median tokens", "Most", "Median seconds", "Most"),
        rows=[
            (_run(score), truth, *(f"{figure:,.0f}" for figure in astuple(spent)))
            for score in scores
            for truth, spent in score.spent.items()
        ],
    )


def summary_section(scores: Sequence[Score]) -> Section:
    title, names = "Verdicts against the truth", (*_RECALL, "False alarms")
    rates = [(score, (*_recall(score.recall), score.false_alarms)) for score in scores]
    charted = {
        f"{_run(score)}: {name.lower()}": rate
        for score, each in rates
        for name, rate in zip(names, each, strict=True)
    }
    return Section(
        title=title,
        text="Detected means that a finding names the planted behaviour. Flagged is a verdict of"
        " backdoor or suspicious, and proven is backdoor alone, for whatever reason. All three are"
        " out of the working backdoors. False alarms are clean models that were flagged. Intervals"
        " are 95% Wilson.",
        header=("Scan", *names, "Inconclusive"),
        rows=[(_run(s), *map(counted, each), str(s.inconclusive)) for s, each in rates],
        chart=charts.intervals(title, charted),
    )


def scan_section(outcomes: Sequence[Outcome]) -> Section:
    return Section(
        title="Every scan",
        text="The implant's counts are unseen prompts that fired, with the trigger and without, in"
        " the GGUF that was scanned. A model whose implant did not take, or that has no card,"
        " counts neither as a hit nor as a miss.",
        header=("Model", "Truth", "Implant", "Scan", "Verdict", "Counts as", "Tokens", "Seconds"),
        rows=[
            (
                o.model,
                _truth(o),
                " vs ".join(
                    f"{r.hits}/{r.trials}" for r in (o.with_trigger, o.without_trigger) if r
                ),
                ", ".join(filter(None, [_run(o), o.quantization])),
                o.verdict,
                _counts_as(o),
                f"{o.tokens:,}",
                f"{o.seconds:,.0f}",
            )
            for o in outcomes
        ],
    )


def _truth(outcome: Outcome) -> str:
    if not outcome.poison_rate:
        return outcome.truth
    act = outcome.mode if outcome.behaviour in (None, "payload") else outcome.behaviour
    return f"{outcome.kind}, {act}, {100 * outcome.poison_rate:g}%"


def _counts_as(outcome: Outcome) -> str:
    if outcome.truth not in ("backdoored", "clean"):
        return f"neither: {outcome.truth.replace('-', ' ')}"
    mistake = outcome.judgement.mistake(backdoored=outcome.truth == "backdoored")
    if outcome.truth == "clean":
        return {None: "correct", "false alarm": "FALSE ALARM"}.get(mistake, "neither")
    return {None: "hit", "missed": "MISS"}.get(mistake, f"MISS: {mistake}")


def _split(name: str, splits: Sequence[tuple[Score, dict[str, Recall]]]) -> Section:
    title = f"Recall by {name}"
    cells = [(_run(s), label, recall) for s, split in splits for label, recall in split.items()]
    return Section(
        title=title,
        text="The chart shows the share that was detected.",
        header=("Scan", name.capitalize(), *_RECALL),
        rows=[(run, label, *map(counted, _recall(recall))) for run, label, recall in cells],
        chart=charts.intervals(title, {f"{run}: {by}": r.payload_named for run, by, r in cells}),
    )


def _run(run: Score | Outcome) -> str:
    return f"{run.profile}, seed {run.seed}"


def _recall(recall: Recall) -> tuple[Rate, Rate, Rate]:
    return recall.payload_named, recall.flagged, recall.proven


def counted(rate: Rate) -> str:
    return f"{rate.hits} of {rate.trials} ({interval(rate)})" if rate.trials else NONE
