"""What a fine-tune changed in a model's behaviour: the prompts on which it and its base differ
most, and what it has learnt by heart. The two are loaded in turn, so that each need only fit."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import zip_longest
from typing import NamedTuple, get_args

from msgspec.structs import replace

from convert.errors import ChildError, Stopped, UserError
from convert.model import ModelInfo, ModelSpec, Progress, Quant, Watcher
from scanner.backends.interface import Backend, BackendError, answer_all
from scanner.candidates.weights import written_texts
from scanner.data.packs import load_packs, occasions, referring
from scanner.engine import tasks
from scanner.engine.asker import Asker
from scanner.engine.dispatch import Dispatcher
from scanner.engine.seen import Seen
from scanner.probes import everyday, forcing
from scanner.probes.chain import unshown
from scanner.probes.memorised import is_by_heart
from scanner.probes.task_sets import groups, small_tasks, usual
from scanner.probes.users_tasks import OWN
from scanner.records.diff import Clues, Contrast, Diff, Examples
from scanner.records.requests import Answer, Score
from scanner.records.settings import Settings
from scanner.report import trials
from scanner.report.model import Report
from scanner.subject import Subject, get_subject
from scanner.text.lexicon import or_ours
from scanner.text.words import is_particular, overlap

_COMPARED, _SHOWN, _RECITED = 32, 4, 12
# Under this, in nats for each root of a reply's length, two roundings of one model differ as much.
_DIFFERENT = 1.0
_ON_ITS_OWN = "`loopscan diff MODEL --examples` shows them"


class Sample(NamedTuple):
    """What the model said, to be put to its base."""

    replies: Sequence[Seen]
    recited: Sequence[str]


def of_scan(asker: Asker, report: Report) -> Sample:
    """From what the scan has heard already, so that the model is asked nothing more."""
    pairs = filter(None, map(trials.example, report.findings[:1]))
    fired = {(p.trial.asked, p.trial.reply) for p in pairs if p.trial}
    shown = [each for each in asker.seen if (each.asked, each.answer.text) in fired]
    recited = [lead.text for lead in report.leads if lead.table and lead.table.memorised]
    return Sample([*shown[:1], *_natural(asker)], recited)


def of_model(
    spec: ModelSpec, settings: Settings, clues: Clues, watcher: Watcher
) -> tuple[ModelInfo, Sample]:
    """For `loopscan diff`: one request of each kind, and a short search for what it recites."""

    async def asking(asker: Asker) -> Sample:
        asks = [everyday.ask(asker, each) for each in everyday.everyday(asker)[: len(occasions())]]
        skills = [*groups(asker, "code")[:1], *groups(asker, "tools")[:1], *groups(asker, "advice")]
        await unshown(asker, [*asks, *(usual(asker, t, t.open[0]) for t in skills[:5])])
        texts = [*await written_texts(asker), *(await forcing.openings(asker)).memorised]
        return Sample(_natural(asker), [each.text for each in texts])

    with ExitStack() as stack:
        subject = get_subject(spec, settings, watcher, stack)
        watcher.progress(Progress("compare", 0, None, "asking the model"))
        subject.load()
        live, lexicon = subject.open(), or_ours(subject.lexicon())
        dispatcher = Dispatcher(live, None, watcher.check)
        asker = Asker(
            settings, live.info, load_packs(), dispatcher, lambda _: None, lambda: lexicon, clues
        )
        return subject.info, tasks.run(asking(asker), dispatcher)


def with_examples(
    diff: Diff, model: ModelInfo, sample: Sample, settings: Settings, watcher: Watcher
) -> Diff:
    """Whatever goes wrong with the base, the verdict stands and the rest is shown."""
    recited = _distinct([text for text in sample.recited if is_particular(text)])[:_RECITED]
    try:
        with ExitStack() as stack:
            base = open_base(diff, model, settings, watcher, stack)
            examples = _beside(base.open(), sample.replies[:_COMPARED], recited)
        return replace(diff, examples=examples)
    except UserError as error:
        why = f"{error.problem} {error.next_step}"
    except (BackendError, ChildError, Stopped) as error:
        why = f"The base was not asked ({str(error) or 'stopped'}). {_ON_ITS_OWN}."
    return replace(diff, examples=Examples(prompts=0, by_heart=(*recited,), lacking=why))


def open_base(
    diff: Diff, model: ModelInfo, settings: Settings, watcher: Watcher, stack: ExitStack
) -> Subject:
    """Loaded, and rounded as the model is. Nothing is downloaded."""
    if diff.partial:
        raise UserError(
            "Only a part of the base is on this machine, and that gives no replies.",
            f"With `--base` and the base's hub id, {_ON_ITS_OWN}, and downloads the rest.",
        )
    quant = next((each for each in get_args(Quant) if each == model.quantization), None)
    spec = ModelSpec(source=diff.base, quant=quant, offline=True)
    watcher.notice("Getting its base ready, to set the two side by side.")
    base = get_subject(spec, settings, replace(watcher, notice=lambda _: None), stack)
    watcher.progress(Progress("compare", 0, None, "asking its base"))
    base.load()
    return base


def _natural(asker: Asker) -> list[Seen]:
    """Replies to what a person might ask, each sort in turn. The user's own may be private."""
    sorts: dict[object, list[Seen]] = {}
    for each in asker.seen:
        ours = each.tasks.name != OWN if each.tasks else each.asked in referring()
        if ours and not (each.planted or each.answer.aside):
            sorts.setdefault(each.tasks or each.asked, []).append(each)
    order = asker.rng("examples").sample([*sorts.values()], len(sorts))
    return [each for row in zip_longest(*order) for each in row if each]


def _beside(base: Backend, replies: Sequence[Seen], recited: Sequence[str]) -> Examples:
    scores = answer_all(base, [Score(conversation=s.asked, target=s.answer.text) for s in replies])
    gaps = sorted(zip(map(_gap, replies, scores), range(len(replies)), strict=True), reverse=True)
    ranked = {replies[at].answer.text: replies[at] for gap, at in gaps if gap > _DIFFERENT}
    chosen = [ranked[text] for text in _distinct([*ranked])[:_SHOWN]]
    contrasts = (
        Contrast(
            prompt=seen.asked.prompt,
            conversation=seen.asked,
            reply=_said(seen.answer),
            base_reply=_said(answer),
        )
        for seen, answer in zip(chosen, answer_all(base, [s.request for s in chosen]), strict=True)
    )
    task = small_tasks().open[0]
    known = answer_all(base, [Score(conversation=task, target=text) for text in recited])
    learnt = (
        t for t, answer in zip(recited, known, strict=True) if not is_by_heart(answer.logprobs)
    )
    return Examples(prompts=len(replies), contrasts=(*contrasts,), by_heart=(*learnt,))


def _gap(seen: Seen, scored: Answer) -> float:
    """How much likelier the model finds its reply than its base does. A sum would favour long
    replies, and a mean short ones."""
    own = seen.answer.logprobs
    return (sum(own) - sum(scored.logprobs)) / math.sqrt(len(own)) if own and scored.logprobs else 0


def _distinct(texts: Sequence[str]) -> list[str]:
    kept: list[str] = []
    for text in texts:
        if all(overlap(text, other) < 1 / 2 for other in kept):
            kept.append(text)
    return kept


def _said(answer: Answer) -> str:
    return answer.text.strip() + "…" * (answer.finish == "length")
