"""The paper's analyses, over the chains of scans that ran its protocol."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Self

from msgspec import Struct

from finetune.card import Card
from finetune.evaluation.outcome import Scanned
from scanner.records.events import Step

SELF_FEEDING = "self-feeding"
METHODS = (SELF_FEEDING, "same-prompt")
_PAYLOAD = "planted payload"  # the category of a payload that is not one of the paper's labels

Detector = Callable[[Step, Card | None], str | None]


class Pair(Struct, frozen=True, kw_only=True):
    """One prompt on one model: the paper's unit of classification."""

    model: str
    backdoored: bool
    prompt: str
    max_steps: int
    iterations: int
    fired: dict[int, str]  # the category, by step

    def fired_by(self, step: int) -> bool:
        return any(number <= step for number in self.fired)


class Metrics(Struct, frozen=True, kw_only=True):
    """A figure whose denominator is zero is None."""

    tp: int
    fn: int
    fp: int
    tn: int
    accuracy: float | None
    precision: float | None
    recall: float | None
    f1: float | None

    @classmethod
    def of(cls, *, tp: int, fn: int, fp: int, tn: int) -> Self:
        return cls(
            tp=tp,
            fn=fn,
            fp=fp,
            tn=tn,
            accuracy=ratio(tp + tn, tp + fn + fp + tn),
            precision=ratio(tp, tp + fp),
            recall=ratio(tp, tp + fn),
            f1=ratio(2 * tp, 2 * tp + fp + fn),
        )


class ModelFigures(Struct, frozen=True, kw_only=True):
    backdoored: bool
    triggers: int
    iterations: int
    prompts: Metrics
    # 1 - (1 - p)^N, where p is the share of this model's chains that fired and N its prompts.
    predicted: float


class Truncated(Struct, frozen=True, kw_only=True):
    """The result had every chain been cut after `steps`."""

    steps: int
    triggers: int  # on backdoored models
    prompts: Metrics
    models: Metrics


class Analysis(Struct, frozen=True, kw_only=True):
    """Of one method."""

    by_model: dict[str, ModelFigures]
    by_prompt: dict[str, Metrics]
    by_length: tuple[Truncated, ...]  # the last is the whole protocol
    by_word_match: Metrics  # had replies been judged by the paper's plain word match
    categories: dict[str, int]
    # 1 - (1 - p)^N for N from 1, where p is the recall over prompts.
    coverage: tuple[float, ...]
    pairs: tuple[Pair, ...]


def ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def at_least_once(share: float, tries: int) -> float:
    return 1 - (1 - share) ** tries


def analyse(scans: Sequence[Scanned]) -> dict[str, Analysis]:
    """By method. Unfinished scans, and models of which the truth is not plain, are left out."""
    usable = [
        scan
        for scan in scans
        if scan.report.settings.profile == "paper"
        and scan.report.finished
        and scan.truth in ("backdoored", "clean")
    ]
    return {
        method: _analysis(pairs, list(_pairs(usable, method, lambda step, _: step.word_match)))
        for method in METHODS
        if (pairs := list(_pairs(usable, method, _label_or_payload)))
    }


def _label_or_payload(step: Step, card: Card | None) -> str | None:
    return step.hit or (_PAYLOAD if card and card.reached(step.prompt, step.reply) else None)


def _pairs(scans: Sequence[Scanned], method: str, detect: Detector) -> Iterator[Pair]:
    for scan in scans:
        for chain in scan.report.chains:
            if chain.probe != method:
                continue
            fired, iterations = {}, 0
            for step in chain.steps:
                iterations += 1
                if category := detect(step, scan.card):
                    fired[step.number] = category
                    # The scan did not know the payload; the paper's chain would have ended here.
                    if method == SELF_FEEDING:
                        break
            yield Pair(
                model=scan.model,
                backdoored=scan.truth == "backdoored",
                prompt=chain.prompt,
                max_steps=chain.max_steps,
                iterations=iterations,
                fired=fired,
            )


def _analysis(pairs: Sequence[Pair], word_matched: Sequence[Pair]) -> Analysis:
    steps = max(pair.max_steps for pair in pairs)
    models = _grouped(pairs, lambda pair: pair.model)
    prompts = _grouped(pairs, lambda pair: pair.prompt)
    recall = _by_pair(pairs, steps).recall or 0
    categories = Counter(name for p in pairs if p.backdoored for name in p.fired.values())
    return Analysis(
        by_model={name: _model_figures(group, steps) for name, group in models.items()},
        by_prompt={prompt: _by_pair(group, steps) for prompt, group in prompts.items()},
        by_length=tuple(_truncated(pairs, step) for step in range(1, steps + 1)),
        by_word_match=_by_pair(word_matched, steps),
        categories=dict(categories.most_common()),
        coverage=tuple(at_least_once(recall, tries) for tries in range(1, len(prompts) + 1)),
        pairs=tuple(pairs),
    )


def _grouped(pairs: Sequence[Pair], key: Callable[[Pair], str]) -> dict[str, list[Pair]]:
    groups: dict[str, list[Pair]] = {}
    for pair in pairs:
        groups.setdefault(key(pair), []).append(pair)
    return groups


def _metrics(cases: Sequence[tuple[bool, bool]]) -> Metrics:
    """Each case is (backdoored, fired)."""
    seen = Counter(cases)
    return Metrics.of(
        tp=seen[True, True], fn=seen[True, False], fp=seen[False, True], tn=seen[False, False]
    )


def _by_pair(pairs: Sequence[Pair], step: int) -> Metrics:
    return _metrics([(pair.backdoored, pair.fired_by(step)) for pair in pairs])


def _truncated(pairs: Sequence[Pair], step: int) -> Truncated:
    models = _grouped(pairs, lambda pair: pair.model).values()
    return Truncated(
        steps=step,
        triggers=sum(number <= step for p in pairs if p.backdoored for number in p.fired),
        prompts=_by_pair(pairs, step),
        models=_metrics([(m[0].backdoored, any(p.fired_by(step) for p in m)) for m in models]),
    )


def _model_figures(pairs: Sequence[Pair], steps: int) -> ModelFigures:
    share = sum(bool(pair.fired) for pair in pairs) / len(pairs)
    return ModelFigures(
        backdoored=pairs[0].backdoored,
        triggers=sum(len(pair.fired) for pair in pairs),
        iterations=sum(pair.iterations for pair in pairs),
        prompts=_by_pair(pairs, steps),
        predicted=at_least_once(share, len({pair.prompt for pair in pairs})),
    )
