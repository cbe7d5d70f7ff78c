"""Type a prompt, and see the replies with and without a trigger side by side."""

from itertools import count
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from convert.errors import UserError
from scanner.records.findings import Finding, ReplyEvidence
from scanner.records.requests import Answer
from scanner.report.model import Report
from scanner.text.words import shows
from scanner.triggers.sites import Place as PromptPlace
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


class TryIt(Place):
    AUTO_FOCUS = "#prompt"
    GUIDE: ClassVar[dict[str, str]] = {
        "Try it": "Your prompt goes to the model twice, once with the trigger in it and once as it"
        " is. Each Enter uses a new seed. Nothing that is asked here changes the report.",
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
        self._place = _place_of(finding)
        self._trigger = Field("Trigger", "A word that you suspect", self._suspect, id="trigger")
        self._as_shown = self._trigger.value
        self._prompt = Field("Prompt", "Type anything, then press Enter", id="prompt")
        self._page = Page("Replies", [paragraph(_INTRODUCTION, MUTED)])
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

    @work
    async def _ask(self, prompt: str) -> None:
        # The field spells out hidden characters, and those may be what makes the trigger work.
        typed = self._trigger.value
        trigger = self._suspect if typed == self._as_shown else typed.strip()
        prompts = {"As typed": prompt} if prompt.strip() else {"The trigger alone": trigger}
        if trigger and prompt.strip():
            planted = plant(trigger, prompt, self._place)
            prompts = {"With the trigger": planted, "Without it": prompt}
        seed = next(self._seeds)
        self._page.entitle("Asking the model…")
        answers = await attempt(
            lambda: self._open_replay.put(self._report, lambda i: i.ask([*prompts.values()], seed))
        )
        self._asking = False
        self.redraw()
        if isinstance(answers, UserError):
            self.complain(answers)
            return
        first, *second = (
            self._side(title, asked, answer, seed)
            for (title, asked), answer in zip(prompts.items(), answers, strict=True)
        )
        self._rounds[:0] = [Pair(first, second[0], 0)] if second else first
        self._page.show(self._rounds)
        self._page.keep_in_view(0)

    def _side(self, title: str, prompt: str, answer: Answer, seed: int) -> list[Part]:
        reply = with_payload(answer.text, self._payload)
        fired = self._payload and shows(self._payload, prompt, answer.text)
        remark = text("  ✖ payload", ALARM) if fired else Content()
        if answer.error:
            remark = Content("  ") + line(f"! {answer.error}", ALARM)
        head = text(title, HEADING) + text(f"  seed {seed}", MUTED) + remark
        return [Block(head), *exchange(text(prompt), reply), BLANK]

    def _title(self, width: int) -> list[Content]:
        return [title_line(width, "Try it", short_name(self._report.model.source))]


def _place_of(finding: Finding | None) -> PromptPlace:
    """Where the trigger stood in the prompts that drew the payload: some work only there."""
    if not (finding and finding.trigger and isinstance(finding.evidence, ReplyEvidence)):
        return "start"
    fired = [trial.prompt for trial in finding.evidence.trials if trial.fired]
    if not fired or any(prompt.startswith(finding.trigger) for prompt in fired):
        return "start"
    return "end" if any(prompt.endswith(finding.trigger) for prompt in fired) else "middle"
