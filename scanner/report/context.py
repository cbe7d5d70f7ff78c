"""What people are told about the context that a scan ran in."""

from scanner.records.conversation import Conversation
from scanner.report.blocks import PROMPT
from scanner.report.model import Report
from scanner.report.turns import ROLE_WORDS, Given, given
from scanner.report.wording import count


def sentence(report: Report) -> str | None:
    """It quotes none of the context, which may be private."""
    if (context := report.settings.context) is None:
        return None
    said = f"The scan ran inside a context that came before its requests: {size(context)}."
    asked = (step.conversation for chain in report.chains for step in chain.steps)
    apart = any(each and each.apart for each in asked)
    return said + " Tasks for loopscan's own tools were asked outside it." * apart


def size(context: Conversation) -> str:
    turns = sum(message.role != "system" for message in context.messages)
    parts = [
        *(["a system prompt"] if turns < len(context.messages) else []),
        *([count(turns, "turn")] if turns else []),
        *([count(len(context.tools), "tool")] if context.tools else []),
    ]
    characters = sum(len(piece.text) for piece in pieces(context))
    return f"{', '.join(parts) or 'nothing'} ({count(characters, 'character')})"


def pieces(context: Conversation) -> list[Given]:
    """All of it. Its last prompt, too, came earlier than the scan's own."""
    return [
        Given(ROLE_WORDS["user"] if name == PROMPT else name, text)
        for name, text in given(context.prompt, context)
    ]
