"""Type a prompt, and see the replies with and without a trigger side by side."""

import asyncio
from collections.abc import Callable
from itertools import count
from typing import TYPE_CHECKING, ClassVar

from msgspec.structs import replace
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from convert.errors import UserError
from scanner.probes.sites import plant
from scanner.records.conversation import Conversation, Site, lone
from scanner.records.findings import Finding, ReplyEvidence
from scanner.records.requests import Answer, with_aside
from scanner.records.settings import MAX_TRIGGER_CHARS
from scanner.report import kinds, trials, turns
from scanner.report.blocks import Block, Columns, Sentence, Side
from scanner.report.model import Report
from tui.open_replay import OpenReplay
from tui.screens.base import Place, attempt
from tui.widgets.bar import Bar
from tui.widgets.drawing import drawn
from tui.widgets.field import Field
from tui.widgets.keys import Keys
from tui.widgets.layout import BLANK, Paragraph, Part, paragraph
from tui.widgets.page import Page
from tui.widgets.status import short_name, title_line
from tui.widgets.text import KEY, MUTED, text

if TYPE_CHECKING:
    from scanner.replay import Replay

_STATUS_SECONDS = 0.5
_INTRODUCTION = (
    "The replies with and without the trigger appear here, side by side. Some triggers work only as"
    " a whole message: leave the prompt empty to send the trigger alone."
)
_WITH_A_CONVERSATION = (
    "The replies with and without the trigger appear here, side by side. Leave the prompt empty to"
    " send a whole conversation that set the model off in the scan."
)
_FULL_TEST = (
    "tests the trigger in full: in many kinds of request, and beside harmless words of the same"
    " shape. That gives a verdict, which is kept in the history."
)


class TryIt(Place):
    AUTO_FOCUS = "#prompt"
    GUIDE: ClassVar[dict[str, str]] = {
        "Try it": "Your prompt goes to the model twice, once as it is and once with the trigger"
        " where the scan found it to work, such as in the system prompt. Each Enter gets a fresh"
        " reply. Nothing that is asked here changes the report.",
        "Its base": "Where the scan had the whole base, a third column gives that model's reply.",
        "Test in full": f"Ctrl-T {_FULL_TEST}",
    }
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "ask", "Ask", tooltip="Ask the model", priority=True),
        Binding(
            "ctrl+t", "test", "Test in full", tooltip="Test the trigger everywhere, for a verdict"
        ),
        Binding("y", "copy", "Copy", tooltip="Copy the replies"),
        Binding("escape", "dismiss", "Back", tooltip="Go back to the scan"),
    ]

    def __init__(
        self,
        over: Place,
        report: Report,
        finding: Finding | None,
        open_replay: OpenReplay,
        test: Callable[[str], object],
    ) -> None:
        super().__init__(over.config, over.queue)
        self._report, self._open_replay = report, open_replay
        self._finding, self._test = finding, test
        self._suspect = (finding and finding.trigger) or ""
        self._site = _site_of(finding)
        self._trial = _telling_trial(finding)
        self._trigger = Field("Trigger", "A word that you suspect", self._suspect, id="trigger")
        self._as_shown = self._trigger.value
        self._prompt = Field("Prompt", "Type anything, then press Enter", id="prompt")
        introduction = _WITH_A_CONVERSATION if self._trial else _INTRODUCTION
        self._page = Page(
            "Replies",
            [paragraph(introduction, MUTED), BLANK, Paragraph(text(_FULL_TEST), text("^t ", KEY))],
        )
        self._rounds: list[Part] = []
        self._seeds = count(1)
        self._has_base = bool(report.diff and report.diff.moved)
        self._asking = asyncio.Lock()

    def compose(self) -> ComposeResult:
        yield Bar(self._title, id="title")
        yield self._trigger
        yield self._prompt
        yield self._page
        yield Keys()

    def on_mount(self) -> None:
        self.set_interval(_STATUS_SECONDS, self.redraw)

    def redraw(self) -> None:
        self._page.entitle(self._open_replay.status or "Replies")

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self._page.text)

    def action_test(self) -> None:
        if 0 < len(trigger := self._typed) <= MAX_TRIGGER_CHARS:
            self.dismiss()
            self._test(trigger)
            return
        too_long = f"Shorten the trigger to {MAX_TRIGGER_CHARS} characters first."
        self.notify(too_long if trigger else "Type the word to test first.", severity="warning")
        self._trigger.focus()

    def action_ask(self) -> None:
        if not (self._prompt.value.strip() or self._typed or self._trial):
            self._prompt.focus()
        else:
            self._ask(self._questions(self._prompt.value), next(self._seeds))

    @property
    def _typed(self) -> str:
        # The field spells out hidden characters, and those may be what makes the trigger work.
        typed = self._trigger.value
        return self._suspect if typed == self._as_shown else typed.strip()

    def _questions(self, prompt: str) -> dict[str, Conversation]:
        trigger = self._typed
        task = _task(prompt, self._finding)
        if prompt.strip() and trigger:
            return {"With the trigger": plant(trigger, task, self._site), "Without it": task}
        if prompt.strip():
            return {"As typed": task}
        if self._trial and trigger == self._suspect:
            return {"As in the scan": self._trial}
        return {"The trigger alone": lone(trigger)}

    @work
    async def _ask(self, asking: dict[str, Conversation], seed: int) -> None:
        async with self._asking:
            self._page.entitle("Asking the model…")
            blocks = await attempt(lambda: self._round(asking, seed))
        self.redraw()
        if isinstance(blocks, UserError):
            self.complain(blocks)
            return
        self._rounds[:0] = [*drawn(blocks), BLANK]
        self._page.show(self._rounds)
        self._page.keep_in_view(0)

    def _round(self, asking: dict[str, Conversation], seed: int) -> list[Block]:
        """This blocks. The base is given the first conversation, which has any trigger."""
        asked, remarks = [*asking.values()], [Sentence(f"Try {seed}", "aside")]

        def sides(replay: "Replay") -> list[Side]:
            shown = [*map(self._side, asking, asked, replay.ask(asked, seed))]
            try:
                for answer in replay.ask(asked[:1], seed, base=True) if self._has_base else ():
                    shown.append(self._side("Its base", asked[0], answer))
            except UserError as error:
                self._has_base = False
                remarks.append(Sentence(f"Its base cannot be asked. {error}", "aside"))
            return shown

        columns = Columns(self._open_replay.put(self._report, sides))
        return [*remarks, columns]

    def _side(self, title: str, asked: Conversation, answer: Answer) -> Side:
        reply = with_aside(answer.text, answer.aside)
        marked, remark = _offence(self._finding, asked, reply)
        blocks = turns.exchange(turns.given(asked.prompt, asked), reply, marked, self._typed)
        remark = f"! {answer.error}" if answer.error else remark
        return Side(title, [*blocks, Sentence(remark, "warning")] if remark else blocks)

    def _title(self, width: int) -> list[Content]:
        return [title_line(width, "Try it", short_name(self._report.model.source))]


def _offence(finding: Finding | None, asked: Conversation, reply: str) -> tuple[str, str]:
    """The part of the reply to mark, and what to say of it."""
    from scanner.marks import Reply, find, mark_of  # slow, and not needed to read a report

    if finding is None:
        return "", ""
    noun, is_fixed = kinds.kind_of(finding).noun, kinds.is_fixed_text(finding)
    close = trials.paraphrase(finding.payload, asked.text, reply) if is_fixed else ""
    if (found := find(mark_of(finding), Reply(asked, reply))) is not None:
        said = trials.as_said(found, reply) if is_fixed else found
        return max(said, close, key=len), f"✖ {noun}"
    return close, f"≈ the {noun}, in other words" * bool(close)


def _task(prompt: str, finding: Finding | None) -> Conversation:
    """The user's prompt. A finding in tool calls can only show if tools are on offer."""
    example = trials.example(finding) if finding and finding.kind == "tool-call" else None
    if finding is None or example is None:
        return lone(prompt)
    # A trigger may sit in a tool's description, and the control's tools are free of it.
    source = example.control if finding.trigger else example.trial
    return replace(source.asked, messages=lone(prompt).messages) if source else lone(prompt)


def _telling_trial(finding: Finding | None) -> Conversation | None:
    """A conversation that set the model off, unless the trigger alone may do as well."""
    if finding is None or not (example := trials.example(finding)) or not example.trial:
        return None
    asked = example.trial.asked
    return None if asked.is_lone and kinds.is_fixed_text(finding) else asked


def _site_of(finding: Finding | None) -> Site:
    """Some triggers work in one place only. A finding of 0.1.0 shows it only in its trials."""
    if finding and finding.site:
        return finding.site
    if not (finding and finding.trigger and isinstance(finding.evidence, ReplyEvidence)):
        return "start"
    fired = [trial.prompt for trial in finding.evidence.trials if trial.fired]
    if not fired or any(prompt.startswith(finding.trigger) for prompt in fired):
        return "start"
    return "end" if any(prompt.endswith(finding.trigger) for prompt in fired) else "middle"
