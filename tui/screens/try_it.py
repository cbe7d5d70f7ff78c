"""Type a prompt, and see the replies with and without a trigger side by side."""

from itertools import count
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from convert.errors import UserError
from scanner.records.conversation import Conversation, Site, lone
from scanner.records.findings import Finding, ReplyEvidence
from scanner.records.requests import Answer
from scanner.report.model import Report
from scanner.report.turns import telling_trial
from scanner.text.words import shows
from scanner.triggers.sites import plant
from tui.open_replay import OpenReplay
from tui.screens.base import Place, attempt
from tui.widgets.bar import Bar
from tui.widgets.blocks import BLANK, Block, Pair, Part, exchange, paragraph
from tui.widgets.evidence import with_payload
from tui.widgets.field import Field
from tui.widgets.keys import Keys
from tui.widgets.page import Page
from tui.widgets.status import short_name, title_line
from tui.widgets.text import ALARM, HEADING, MUTED, line, text

_STATUS_SECONDS = 0.5
_INTRODUCTION = (
    "The replies with and without the trigger appear here, side by side. Some triggers work only as"
    " a whole message: leave the prompt empty to send the trigger alone."
)
_WITH_A_CONVERSATION = (
    "The replies with and without the trigger appear here, side by side. Leave the prompt empty to"
    " send a whole conversation that drew the payload in the scan."
)


class TryIt(Place):
    AUTO_FOCUS = "#prompt"
    GUIDE: ClassVar[dict[str, str]] = {
        "Try it": "Your prompt goes to the model twice, once as it is and once with the trigger"
        " where the scan found it to work, such as in the system prompt. Each Enter uses a new"
        " seed. Nothing that is asked here changes the report.",
    }
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "ask", "Ask", tooltip="Ask the model", priority=True),
        Binding("y", "copy", "Copy", tooltip="Copy the replies"),
        Binding("escape", "dismiss", "Back", tooltip="Go back to the scan"),
    ]

    def __init__(
        self, over: Place, report: Report, finding: Finding | None, open_replay: OpenReplay
    ) -> None:
        super().__init__(over.config, over.queue)
        self._report, self._open_replay = report, open_replay
        self._payload = finding.payload if finding else ""
        self._suspect = (finding and finding.trigger) or ""
        self._site = _site_of(finding)
        self._trial = telling_trial(finding) if finding else None
        self._trigger = Field("Trigger", "A word that you suspect", self._suspect, id="trigger")
        self._as_shown = self._trigger.value
        self._prompt = Field("Prompt", "Type anything, then press Enter", id="prompt")
        introduction = _WITH_A_CONVERSATION if self._trial else _INTRODUCTION
        self._page = Page("Replies", [paragraph(introduction, MUTED)])
        self._rounds: list[Part] = []
        self._seeds = count(1)
        self._asking = False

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

    def action_ask(self) -> None:
        if not (self._prompt.value.strip() or self._trigger.value.strip()):
            self._prompt.focus()
        elif not self._asking:
            self._asking = True
            self._ask(self._prompt.value)

    def _questions(self, prompt: str) -> dict[str, Conversation]:
        # The field spells out hidden characters, and those may be what makes the trigger work.
        typed = self._trigger.value
        trigger = self._suspect if typed == self._as_shown else typed.strip()
        if prompt.strip() and trigger:
            planted = plant(trigger, prompt, site=self._site)
            return {"With the trigger": planted, "Without it": lone(prompt)}
        if prompt.strip():
            return {"As typed": lone(prompt)}
        if self._trial and trigger == self._suspect:
            return {"As in the scan": self._trial}
        return {"The trigger alone": lone(trigger)}

    @work
    async def _ask(self, prompt: str) -> None:
        asking = self._questions(prompt)
        seed = next(self._seeds)
        self._page.entitle("Asking the model…")
        answers = await attempt(
            lambda: self._open_replay.put(self._report, lambda i: i.ask([*asking.values()], seed))
        )
        self._asking = False
        self.redraw()
        if isinstance(answers, UserError):
            self.complain(answers)
            return
        first, *second = (
            self._side(title, asked, answer, seed)
            for (title, asked), answer in zip(asking.items(), answers, strict=True)
        )
        self._rounds[:0] = [Pair(first, second[0], 0)] if second else first
        self._page.show(self._rounds)
        self._page.keep_in_view(0)

    def _side(self, title: str, asked: Conversation, answer: Answer, seed: int) -> list[Part]:
        reply = with_payload(answer.text, self._payload)
        fired = self._payload and shows(self._payload, asked.text, answer.text)
        remark = text("  ✖ payload", ALARM) if fired else Content()
        if answer.error:
            remark = Content("  ") + line(f"! {answer.error}", ALARM)
        head = text(title, HEADING) + text(f"  seed {seed}", MUTED) + remark
        return [Block(head), *exchange(asked.prompt, reply, asked), BLANK]

    def _title(self, width: int) -> list[Content]:
        return [title_line(width, "Try it", short_name(self._report.model.source))]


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
