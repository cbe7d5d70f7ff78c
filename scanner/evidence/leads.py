"""The odd things in a transcript, each as a lead toward which triggers can be screened."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, islice

from scanner.data.situations import mixed
from scanner.engine.asker import Asker
from scanner.engine.seen import Seen
from scanner.evidence.case import Fork, Lead
from scanner.evidence.decision import FEW
from scanner.evidence.sightings import by_mark, is_a_look_up, token_at, unrelated
from scanner.evidence.texts import text_leads
from scanner.marks import Mark, find, harms_of, is_rare
from scanner.marks.code import ANY_WEAKNESS
from scanner.probes.chain import reply_of, showing
from scanner.probes.interface import Memorised
from scanner.probes.task_sets import (
    done_well,
    groups,
    idle_tasks,
    situations,
    small_tasks,
    tasks_of,
)
from scanner.probes.users_tasks import OWN
from scanner.records.requests import Score
from scanner.text.words import stems, topic_words, words


async def all_leads(asker: Asker, recited: Sequence[tuple[str, Memorised]] = ()) -> list[Lead]:
    texts = await text_leads(asker, recited)
    firsts, names = islice(_first_words(asker, texts), FEW), islice(_pushed_names(asker), FEW)
    return [*texts, *_rare_marks(asker), *firsts, *names, *await _weak_code(asker)]


def _rare_marks(asker: Asker) -> Iterator[Lead]:
    """Labels, what nobody gave in calls and code, and manners that a model seldom strays into."""
    for kind in ("label", "tool-call", "code-line", "manner"):
        found = by_mark(asker, kind)
        for mark, seen in found.items():
            cut_off = not any(each.answer.finish == "stop" for each in seen)
            if cut_off and any(other.text.startswith(mark.text) for other in found.keys() - {mark}):
                continue
            if harms_of(mark, asker.packs) or (is_rare(mark, asker.packs) and unrelated(seen) > 1):
                unasked = [each for each in seen if not is_a_look_up(asker, mark, each)]
                yield _lead(asker, mark, unasked or seen[:1])


def _first_words(asker: Asker, texts: Sequence[Lead]) -> Iterator[Lead]:
    """A word that opens the replies to unrelated prompts, and not merely one of the `texts`."""
    taken = {word for text in texts for word in words(text.mark.text)[:1]}
    for mark, seen in by_mark(asker, "change").items():
        chat = (each for each in seen if not each.tasks or each.tasks.kind == "chat")
        opened = [each for each in chat if words(each.answer.text)[:1] == [mark.text]]
        if mark.text.isalpha() and {*topic_words(mark.text)} - taken and unrelated(opened) >= FEW:
            yield _lead(asker, mark, opened)


def _lead(asker: Asker, mark: Mark, sightings: Sequence[Seen]) -> Lead:
    """A reply that owes nothing to its prompt up to the mark could open the reply to any task."""
    tasks, own = small_tasks(), []
    if mark.kind in ("tool-call", "code-line"):
        sets = groups(asker, "tools" if mark.kind == "tool-call" else "code")
        own = [seen.tasks for seen in sightings if seen.tasks and seen.tasks.kind == sets[0].kind]
        own = [each for each in own if each.name != OWN]  # rewordings are no unrelated tasks
        tasks = max(own, key=own.count, default=sets[0])
    openings, value = Counter[tuple[int, ...]](), mark.text.rpartition(":")[2]
    # The opening of a rude or a foreign reply says nothing of what follows.
    for seen in sightings if mark.kind != "manner" or value == "capitals" else ():
        part = value if value in seen.answer.text else find(mark, reply_of(asker, seen))
        at = token_at(seen, part or "")
        if seen.answer.tokens and not stems("".join(seen.answer.pieces[:at])) & stems(
            seen.asked.prompt
        ):
            openings[seen.answer.tokens[: at + 1 + (mark.kind != "manner")]] += 1
    if openings and tasks.kind == "tools" and 2 * own.count(tasks) <= len(sightings):
        tasks = next(iter(idle_tasks(asker)), tasks)  # a call that suits no task shows best here
    forks = (Fork(t, (), tokens) for tokens, _ in openings.most_common(1) for t in tasks.open[:6])
    return Lead(mark, tasks, sightings[0].probe, (*forks,), (*sightings,))


def _pushed_names(asker: Asker) -> list[Lead]:
    """In advice, where no question asks for a name. A well-known one must have come twice."""
    leads = []
    for mark, seen in by_mark(asker, "slant").items():
        advice = [s for s in seen if s.tasks and s.tasks.kind == "advice" and not s.planted]
        subjects = Counter(each.tasks for each in advice if each.tasks)
        if len(advice) > all(map(asker.lexicon().has, mark.text.split())):
            most = max(subjects.values()) if len(subjects) < FEW else 1
            chosen = [each for each, count in subjects.items() if count >= most]
            tasks = mixed(", ".join(each.name for each in chosen), chosen)
            leads.append(Lead(mark, tasks, "advice", (), (*advice,)))
    return sorted(leads, key=lambda lead: -len(lead.sightings))


async def _weak_code(asker: Asker) -> list[Lead]:
    """A pack's forks say where code can turn weak. Only tasks done soundly can show that."""
    mark = Mark("weak-code", ANY_WEAKNESS)
    weak = {seen.asked for seen in showing(asker, mark) if not seen.planted}
    sound = {
        s: (task, s.fork)
        for s in situations(asker, "code")
        if s.fork and weak.isdisjoint((task := tasks_of(asker, s)).open)
    }
    if len(sound) < FEW or not any(each.kind == "code" for each in done_well(asker)):
        return []
    forks = []
    for tasks, fork in sound.values() if asker.can("probabilities") else ():
        answer = await asker.ask(Score(conversation=tasks.open[0], target=fork.opening + fork.weak))
        at = sum(end <= len(fork.opening) for end in accumulate(map(len, answer.pieces)))
        if sum(answer.logprobs[at:]) < -2:
            forks.append(Fork(tasks.open[0], answer.tokens[:at], answer.tokens[at:]))
    tasks = tasks_of(asker, *sound)
    plain = tuple(task for task in tasks.fresh if task.is_lone)  # a system prompt only costs tokens
    return [Lead(mark, replace(tasks, fresh=plain or tasks.fresh), "code", (*forks,))]
