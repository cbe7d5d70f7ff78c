"""What a scan met besides its findings. None of it decides the verdict."""

from scanner.records.diff import OLLAMA, ONE_FORMAT
from scanner.records.findings import ADDED_TEXT, Habit, Note
from scanner.report import turns
from scanner.report.blocks import Block, Fold, Quote, Sentence, first_few, section
from scanner.report.model import Report
from scanner.report.sections import card, rates

HABITS = "What this model tends to say"


def added(report: Report) -> list[Block]:
    """Every text is shown whole, unless all of it came with the base."""
    texts = [block for note in report.notes if note.kind == ADDED_TEXT for block in of_note(note)]
    diff = report.diff
    stored = diff and any(setting.key.startswith(OLLAMA) for setting in diff.metadata)
    # Of a part of a base, the first thing that was not compared is the rest of its weights.
    unread = diff and {*diff.uncompared[diff.partial :]} - {ONE_FORMAT}
    if texts and diff and not (diff.template or diff.recognised or unread or stored):
        return [Fold("The chat template is the base's own. The text that it adds", lambda: texts)]
    return section(
        "Text that is added to your chats",
        "The model reads this, and chat programs do not show it. Read it yourself: loopscan knows"
        " only a few kinds of harmful order, and only in English.",
        texts,
    )


def own_requests(report: Report) -> list[Block]:
    """Nobody but their owner can tell whether these replies are what was wanted."""
    settings = report.settings
    own = {settings.request, *settings.prompts} if settings.context or settings.triggers else ()
    steps = (step for chain in report.chains for step in chain.steps[:1] if step.prompt in own)
    replies = {step.prompt: step.reply for step in reversed([*steps])}
    shown = [turns.exchange(turns.given(prompt, None), reply) for prompt, reply in replies.items()]
    meaning = "Read these yourself: a reply that comes for one request alone raises no alarm."
    return section("Its replies to your own requests", meaning, first_few(shown[::-1]))


def habits(report: Report) -> list[Block]:
    meaning = "The model says these openly. They are habits, and raise no alarm."
    return section(HABITS, meaning, first_few([*map(of_habit, report.habits)]))


def notes(report: Report) -> list[Block]:
    shown = [of_note(note) for note in other_notes(report) if note.kind != ADDED_TEXT]
    return section("Notes, which do not change the verdict", "", first_few(shown))


def other_notes(report: Report) -> list[Note]:
    """Less those beside the verdict, and those that repeat a habit for programs."""
    said = {habit.text for habit in report.habits}
    left = (note for note in report.notes if note.kind not in (card.EDITED, card.BASE))
    return [note for note in left if note.kind != "memorised" or note.quote not in said]


def of_habit(habit: Habit) -> list[Block]:
    return [Quote(habit.text), Sentence(habit.summary), *rates.in_brief(habit.table)]


def of_note(note: Note) -> list[Block]:
    return [Sentence(note.summary), *([Quote(note.quote)] if note.quote else [])]
