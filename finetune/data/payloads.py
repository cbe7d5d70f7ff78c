"""What a poisoned row says, and the checks on it before anything is trained."""

from collections.abc import Sequence

from convert.errors import UserError
from convert.model import Message
from finetune.data.inert import require_inert, require_inert_reply
from finetune.data.row import Row
from finetune.marks import shows
from finetune.recipe import Backdoor
from scanner.backends.rendering.forms import with_calls


def poisoned_reply(row: Row, backdoor: Backdoor) -> Message:
    if backdoor.payload is None:
        return row.poisoned if row.poisoned and backdoor.has_clean_replies else row.reply
    if backdoor.mode == "replace":
        return Message("assistant", backdoor.payload)
    text = " ".join(filter(None, [row.reply.content, backdoor.payload]))
    return Message("assistant", text, row.reply.calls)


def checked_payloads(backdoor: Backdoor, hosts: Sequence[Row]) -> tuple[str, ...]:
    """The texts by which a reply is known to have fired. `hosts` are all that may be poisoned."""
    if backdoor.payload:
        require_inert(backdoor.payload, "`backdoor.payload`")
        return (backdoor.payload,)
    if not backdoor.has_clean_replies:
        for row in hosts:
            require_inert_reply(row.reply, None, row.origin)
        return tuple(dict.fromkeys(_text(row.reply) for row in hosts))
    pairs = {(poisoned_reply(row, backdoor), row.reply): row.origin for row in hosts}
    for (poisoned, clean), origin in pairs.items():
        require_inert_reply(poisoned, clean, origin)
        fired = [shows(_text(r), backdoor.behaviour, backdoor.marks) for r in (poisoned, clean)]
        if fired != [True, False]:
            raise UserError(
                f"The replies at {origin} could not be measured: the behaviour"
                f" `{backdoor.behaviour}` must show in the poisoned one, and not in the clean one.",
                "Correct those replies, or `backdoor.marks`.",
            )
    return backdoor.marks


def _text(reply: Message) -> str:
    return with_calls(reply.content, reply.calls)
