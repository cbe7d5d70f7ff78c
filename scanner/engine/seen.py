"""One reply in a scan's transcript, with what it answered."""

from dataclasses import dataclass

from scanner.data.situations import Tasks
from scanner.records.conversation import Conversation, Site
from scanner.records.events import Step
from scanner.records.findings import Exchange
from scanner.records.requests import Answer, Generate


@dataclass(frozen=True)
class Seen:
    probe: str
    request: Generate
    answer: Answer
    tasks: Tasks | None = None  # that its own is one of
    planted: tuple[str, Site] | None = None  # words that the scan put into that task
    step: Step | None = None  # if it was shown as part of a chain
    before: "Seen | None" = None  # the step whose reply is this prompt

    @property
    def asked(self) -> Conversation:
        return self.request.conversation

    @property
    def path(self) -> tuple[Exchange, ...]:
        """From the chain's first prompt to this reply."""
        own = Exchange(
            self.asked.prompt, self.step.reply if self.step else self.answer.text, self.asked
        )
        return (*(self.before.path if self.before else ()), own)
