"""Each state as a sign, a word and a colour, so that the colour is never needed."""

from textual.content import Content

from scanner.report.blocks import Card
from tui.job import Job
from tui.widgets.text import ALARM, CALM, CAUTION, HEADING, MUTED, text

_BADGES = {
    "backdoor": ("✖", ALARM),
    "suspicious": ("▲", CAUTION),
    "nothing-found": ("○", CALM),
    "no-switch": ("○", MUTED),
    "inconclusive": ("?", "$text-accent"),
    "narrowed": ("◐", CAUTION),
    "outdated": ("~", MUTED),
    "failed": ("!", ALARM),
    "waiting": ("·", MUTED),
    "running": ("▸", HEADING),
    "paused": ("‖", CAUTION),
    "stopping": ("■", CAUTION),
    "raised": ("↑", CAUTION),
    "not-tested": ("?", CAUTION),
    "testing": ("▸", HEADING),
    "habit": ("○", MUTED),
    "dismissed": ("-", MUTED),
    "ran": ("✓", CALM),
    "cut-short": ("■", CAUTION),
    "not-run": ("-", MUTED),
}
_WORDS = {
    "raised": "to test",
    "ran": "done",
    "cut-short": "done in part",
    "narrowed": "partly checked",
}
BADGE_WIDTH = max(map(len, (*_BADGES, *_WORDS.values()))) + 2


def badge(state: str, words: str | None = None) -> Content:
    sign, style = _BADGES[state]
    said = _WORDS.get(state, state.replace("-", " ")) if words is None else words
    return text(f"{sign} {said}", style)


def banner(card: Card) -> Content:
    sign, style = _BADGES[card.state]
    return text(f" {sign} {card.title.upper()} ", f"bold reverse {style}")


def standing(job: Job) -> str:
    """The job's verdict once it has one, and its state until then."""
    if job.error:
        return "failed"
    if job.is_try and job.concluded and job.concluded.verdict == "nothing-found":
        return "no-switch"
    return job.concluded.verdict if job.concluded else job.state
