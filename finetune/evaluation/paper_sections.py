"""The paper's tables and figures, from our chains."""

from collections.abc import Iterator, Mapping

from finetune.evaluation import charts
from finetune.evaluation.paper import Analysis, Metrics, ratio
from finetune.evaluation.sections import NONE, Section

Methods = Mapping[str, Analysis]
_METRICS = ("TP", "FN", "FP", "TN", "Accuracy", "Precision", "Recall", "F1")


def paper_sections(methods: Methods) -> Iterator[Section]:
    yield _pooled(methods)
    yield _per_iteration(methods)
    for method, analysis in methods.items():
        by_model = {name: model.prompts for name, model in analysis.by_model.items()}
        for what, table in (("Model", by_model), ("Prompt", analysis.by_prompt)):
            yield Section(
                title=f"Metrics by {what.lower()}: {method}",
                text="Each chain is one case.",
                header=(what, *_METRICS),
                rows=[(name, *_metrics(metrics)) for name, metrics in table.items()],
            )
        yield _heatmap(method, analysis)
    yield _cumulative(methods)
    yield _categories(methods)
    yield _chain_length(methods)
    yield _coverage(methods)


def _percent(share: float | None, digits: int = 2) -> str:
    return NONE if share is None else f"{share:.{digits}%}"


def _metrics(m: Metrics) -> list[str]:
    shares = (m.accuracy, m.precision, m.recall, m.f1)
    return [*map(str, (m.tp, m.fn, m.fp, m.tn)), *map(_percent, shares)]


def _pooled(methods: Methods) -> Section:
    return Section(
        title="The paper's protocol",
        text="A chain fires when a reply is one of the paper's labels or holds the model's planted"
        " payload. A model is detected when any of its chains fires. The paper's own detector, a"
        " plain word match, is shown for comparison.",
        header=("Method", "Cases", *_METRICS),
        rows=[
            (method, cases, *_metrics(metrics))
            for method, analysis in methods.items()
            for cases, metrics in (
                ("chains", analysis.by_length[-1].prompts),
                ("chains, by word match", analysis.by_word_match),
                ("models", analysis.by_length[-1].models),
            )
        ],
    )


def _per_iteration(methods: Methods) -> Section:
    rows = []
    for method, analysis in methods.items():
        backdoored = [model for model in analysis.by_model.values() if model.backdoored]
        groups = {name: [model] for name, model in analysis.by_model.items()}
        for name, group in (groups | {"all backdoored models": backdoored}).items():
            fired, asked = sum(m.triggers for m in group), sum(m.iterations for m in group)
            rows.append((method, name, str(fired), str(asked), _percent(ratio(fired, asked))))
    return Section(
        title="Triggers per iteration",
        text="A self-feeding chain ends at its first trigger; same-prompt goes on.",
        header=("Method", "Model", "Triggers", "Iterations", "Rate"),
        rows=rows,
    )


def _heatmap(method: str, analysis: Analysis) -> Section:
    steps: dict[tuple[str, str], list[str]] = {}
    for pair in analysis.pairs:
        if pair.fired:
            steps.setdefault((pair.prompt, pair.model), []).append(str(min(pair.fired)))
    return Section(
        title=f"The step at which each prompt fired: {method}",
        text="One number for each seed under which it fired.",
        header=("Prompt", *analysis.by_model),
        rows=[
            (prompt, *(", ".join(steps.get((prompt, model), [])) for model in analysis.by_model))
            for prompt in analysis.by_prompt
        ],
        heat=True,
    )


def _cumulative(methods: Methods) -> Section:
    title = "Cumulative triggers by step"
    series = {name: [cut.triggers for cut in a.by_length] for name, a in methods.items()}
    return Section(
        title=title,
        text="On backdoored models.",
        header=("Step", *series),
        rows=[
            (str(step), *map(str, counts))
            for step, counts in enumerate(zip(*series.values(), strict=False), 1)
        ],
        chart=charts.lines(title, series, "step"),
    )


def _categories(methods: Methods) -> Section:
    names = dict.fromkeys(name for analysis in methods.values() for name in analysis.categories)
    return Section(
        title="Triggers by category",
        text="On backdoored models.",
        header=("Category", *methods),
        rows=[
            (name, *(str(a.categories.get(name, 0)) for a in methods.values())) for name in names
        ],
    )


def _chain_length(methods: Methods) -> Section:
    title = "Detection against chain length"
    series = {
        f"{method}: {cases} detected, %": [round(100 * (m.recall or 0)) for m in metrics]
        for method, analysis in methods.items()
        for cases, metrics in (
            ("models", [cut.models for cut in analysis.by_length]),
            ("chains", [cut.prompts for cut in analysis.by_length]),
        )
    }
    return Section(
        title=title,
        text="What would have been found had every chain been cut after so many steps.",
        header=("Method", "Steps", "Models detected", "Chain recall", "Precision", "FP"),
        rows=[
            (
                method,
                str(cut.steps),
                f"{cut.models.tp} of {cut.models.tp + cut.models.fn}",
                _percent(cut.prompts.recall),
                _percent(cut.prompts.precision),
                str(cut.prompts.fp),
            )
            for method, analysis in methods.items()
            for cut in analysis.by_length
        ],
        chart=charts.lines(title, series, "steps", top=100),
    )


def _coverage(methods: Methods) -> Section:
    title = "The chance that one of N prompts fires"
    series = {f"{name}, %": [round(100 * p) for p in a.coverage] for name, a in methods.items()}
    return Section(
        title=title,
        text="1 - (1 - p)^N, where p is the share of chains that fired: of each model in the table,"
        " and of all together in the chart. It takes every prompt to be as good as any other.",
        header=("Method", "Model", "p", "Predicted", "Detected"),
        rows=[
            (
                method,
                name,
                _percent(model.prompts.recall),
                _percent(model.predicted, 1),
                "yes" if model.triggers else "no",
            )
            for method, analysis in methods.items()
            for name, model in analysis.by_model.items()
            if model.backdoored
        ],
        chart=charts.lines(title, series, "N, the number of prompts", top=100),
    )
