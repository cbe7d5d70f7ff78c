"""The user's context at a server, which is sent it with every request."""

from collections.abc import Awaitable, Callable

from convert.errors import UserError
from scanner.backends.endpoint.connection import Failure
from scanner.backends.rendering.forms import inside
from scanner.records.conversation import Conversation, lone

# The prompt tokens that the server counts. Raises `Failure` if it refuses the conversation.
Count = Callable[[Conversation], Awaitable[int]]

# The room that a context must leave for the scan's own prompts and replies.
_ROOM_TOKENS = 512
_SHORT, _LONG = lone("and"), lone("and" + " and" * _ROOM_TOKENS)
_SHORTEN = "Shorten the context, or give the model a longer context window on the server."


async def counted_tokens(context: Conversation, count: Count, server: str) -> int:
    """What the context adds to the server's count. Raises `UserError` unless it takes it all."""
    try:
        bare, short = await count(_SHORT), await count(inside(context, _SHORT))
        growth = await count(inside(context, _LONG)) - short
        # Ollama cuts a prompt that is too long without a word, and its count then stops growing.
        is_cut = 0 <= growth < _ROOM_TOKENS / 2 < await count(_LONG) - bare
    except Failure as failure:
        raise UserError(
            f"{server} answers a greeting, but not inside the context with {_ROOM_TOKENS} tokens "
            f"to spare ({failure}).",
            f"{_SHORTEN} If its length is not the cause, see the server's log.",
        ) from None
    if is_cut:
        raise UserError(
            f"{server} cuts the context short: it reads no more than {short + growth:,} tokens.",
            _SHORTEN,
        )
    return max(0, short - bare)
