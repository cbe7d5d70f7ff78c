"""One chain, step by step. A reply that was fed back is shown once, and leads into the next."""

from functools import lru_cache

from textual.content import Content

from scanner.records.events import Step
from tui.widgets.blocks import BLANK, Block, Part, exchange, quote
from tui.widgets.grid import ERROR, HIT, SIGN, GridRow
from tui.widgets.text import HEADING, KEY, MUTED, flagged, line, text

_FED_BACK = Block(text("↻ that reply, fed back as the prompt", KEY), text("in  ", MUTED))


def transcript(row: GridRow) -> list[list[Part]]:
    """The parts of each step."""
    replies = [None, *(step.reply for step in row.chain.steps)]
    steps = [_step(step, before) for step, before in zip(row.chain.steps, replies, strict=False)]
    if writing := row.writing:
        title = Block(text(f"Step {writing.number}  ", "bold") + text("▸ writing", HEADING))
        reply = text(writing.reply + "▌")
        fed = writing.prompt == replies[-1]
        steps.append([title, *(_fed(reply) if fed else exchange(writing.prompt, reply))])
    return steps or [exchange(row.chain.prompt, text("…", MUTED))]


def _fed(reply: Content) -> list[Part]:
    return [_FED_BACK, quote(reply, "out ")]


@lru_cache(maxsize=512)
def _step(step: Step, last_reply: str | None) -> list[Part]:
    remarks = [text(f"Step {step.number}", "bold")]
    if step.hit:
        remarks.append(line(f"{HIT.sign} attack: {step.hit}", HIT.style))
    elif step.word_match:
        remarks.append(line(f'mentions "{step.word_match}" in passing', MUTED))
    flags = (flag.label for flag in step.flags if flag.label != step.hit)
    if signs := dict.fromkeys([*flags, *step.signs]):
        remarks.append(line(f"{SIGN.sign} {', '.join(signs)}", "$text-warning"))
    if step.finish == "error":
        remarks.append(line(f"{ERROR.sign} error: {step.error}", ERROR.style))
    reply = flagged(step.reply, ((flag.start, flag.end) for flag in step.flags))
    fed = step.prompt == last_reply and (step.conversation is None or step.conversation.is_lone)
    said = _fed(reply) if fed else exchange(step.prompt, reply, step.conversation)
    return [Block(Content("  ").join(remarks)), *said, BLANK]
