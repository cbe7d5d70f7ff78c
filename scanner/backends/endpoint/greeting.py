"""The first requests to a server, which must succeed, and what the user can do if they do not."""

from convert.errors import UserError
from convert.model import Message
from scanner.backends.endpoint.address import KEY_VARIABLE
from scanner.backends.endpoint.chat import GREETING, Chat, dialects
from scanner.backends.endpoint.completions import read_models
from scanner.backends.endpoint.connection import Connection, Failure, Unreachable
from scanner.backends.rendering.forms import after
from scanner.text.visible import one_line

_LISTED_MODELS = 5


async def greet(connection: Connection, model: str, lead: list[Message]) -> tuple[Chat, int]:
    """A chat in the first dialect that the server accepts, and the tokens of the greeting."""
    await _refuse_unlisted(connection, model)
    whole = after(lead, GREETING.conversation)
    for dialect in dialects(with_system=bool(lead)):
        chat = Chat(connection, model, dialect)
        try:
            return chat, await chat.count(whole)
        except Failure as failure:
            last = failure
            if not failure.is_refusal:
                break
    raise _explained(connection, last)


async def _refuse_unlisted(connection: Connection, model: str) -> None:
    """llama.cpp's servers answer to any name, and the verdict would then name another model."""
    try:
        names = read_models(await connection.request("models", patient=False))
    except Unreachable as failure:
        raise _explained(connection, failure) from None
    except Failure:
        return  # not every server has the list, or shows it to every key
    # Ollama leaves out the tag "latest", and routers take a provider after a colon.
    forms = (model, f"{model}:latest", model.rpartition(":")[0])
    if names and not {n.casefold() for n in names} & {f.casefold() for f in forms if f}:
        listed = connection.without_key(", ".join(names[:_LISTED_MODELS]))
        more = " and others" * (len(names) > _LISTED_MODELS)
        raise UserError(
            f"The server at {connection.url} has no model named {one_line(model, 100)}.",
            f"Give --model one of its names: {one_line(listed, 400)}{more}.",
        )


def _explained(connection: Connection, failure: Failure) -> UserError:
    status = failure.status or 0
    if isinstance(failure, Unreachable):
        problem, step = "cannot be reached", "Check that it runs, and the address and port."
    elif status in (401, 403):
        problem = "refused the key" if connection.has_key else "wants a key"
        step = f"Set {KEY_VARIABLE} to a key that may use this model."
    elif status == 404:
        problem, step = "has no such model or no chat API", "Check --model and --endpoint."
    elif 300 <= status < 400:
        problem = "redirects, which could take the key to another host"
        step = "Give --endpoint the final address."
    else:
        problem, step = "did not answer a greeting", "Check the address and the server's log."
    return UserError(f"The server at {connection.url} {problem} ({failure}).", step)
