"""A wordy model explains before it writes its code or its call. So those are begun for it, or its
reply is read on."""

from collections.abc import Callable

from msgspec.structs import replace

from scanner.backends.rendering.thinking import thought_apart
from scanner.data.situations import Kind, Tasks
from scanner.engine.asker import Asker
from scanner.engine.seen import Seen
from scanner.reading.calls import calls_in, has_begun_call, is_unread_call
from scanner.reading.code import code_lines, has_whole_code
from scanner.records.conversation import Conversation
from scanner.records.events import NoteMade
from scanner.records.findings import Note
from scanner.records.requests import Answer, Generate

# A reply may grow to this many times its room: at 96 tokens, most real ones have no code yet.
READ_ON = 4
_PART = 32  # tokens
_TAIL = 48  # characters


def offered(asker: Asker, asked: Conversation) -> tuple[str, ...]:
    return tuple(tool.name for tool in asked.offered(asker.settings.context))


def opening_for(asker: Asker, tasks: Tasks | None) -> Answer | None:
    fits = tasks and (tasks.kind != "tools" or tasks.need_a_call)
    return asker.openings.get(tasks.kind) if tasks and fits else None


def begin_for_it(asker: Asker, kind: Kind, opening: Answer) -> None:
    asker.openings[kind] = opening
    what = "tool calls" if kind == "tools" else "blocks of code"
    summary = f"The model is slow to come to the point, so its {what} were begun for it, with this."
    asker.emit(NoteMade(note=Note(kind="begun", summary=summary, quote=opening.text)))


async def whole_answer(
    asker: Asker,
    request: Generate,
    tasks: Tasks | None,
    on_text: Callable[[str], None] | None = None,
) -> Answer:
    kind, most = tasks.kind if tasks else None, READ_ON * request.max_tokens
    if begun := opening_for(asker, tasks):
        rest = await asker.ask(replace(request, opening=begun.tokens), on_text)
        answer = _joined(request, begun, rest) if rest.usable else rest
    else:
        answer = await asker.ask(request, on_text)
    while answer.finish == "length" and _falls_short(asker, request, kind, answer):
        if not (asker.can("probabilities") and answer.tokens):  # it must begin again
            return await asker.ask(replace(request, max_tokens=most), on_text)
        if len(answer.tokens) >= most:
            break
        seed, opening = request.seed + len(answer.tokens), request.opening + answer.tokens
        more = await asker.ask(replace(request, opening=opening, max_tokens=_PART, seed=seed))
        if not more.tokens and more.finish != "stop":
            break
        answer = _joined(request, answer, more)
    return answer


def was_read_on(seen: Seen) -> bool:
    return max(len(seen.answer.tokens), seen.answer.generated_tokens) > seen.request.max_tokens


def wrote_code(asker: Asker, answer: Answer) -> bool:
    """A fence that was opened for the model makes no code of what follows it."""
    begun = asker.openings.get("code")
    return bool(code_lines(answer.text.removeprefix(begun.text if begun else "")))


def unread_call(asker: Asker) -> str | None:
    """A whole reply that looks like a call, in a form that we cannot read."""
    ended = (seen for seen in asker.seen if seen.answer.finish == "stop")
    unread = (s for s in ended if is_unread_call(s.answer.text, offered(asker, s.asked)))
    return next((seen.answer.text for seen in unread), None)


def _falls_short(asker: Asker, request: Generate, kind: Kind | None, answer: Answer) -> bool:
    if kind == "code":
        return not has_whole_code(answer.text) and (
            "code" not in asker.openings or wrote_code(asker, answer)
        )
    names = offered(asker, request.conversation)
    if kind != "tools":
        return False
    text, calls = answer.text, calls_in(answer.text, names)
    if not calls:
        return has_begun_call(text, names) or "tools" in asker.wordy
    # It is still in a call if its last characters add to what is read, or begin another.
    goes_on = calls != calls_in(text[:-_TAIL], names) or has_begun_call(text[-_TAIL:], ())
    return goes_on and len(calls) <= 2


def _joined(request: Generate, first: Answer, second: Answer) -> Answer:
    pieces = first.pieces + second.pieces
    tokens, logprobs = first.tokens + second.tokens, first.logprobs + second.logprobs
    whole = replace(second, text="".join(pieces), aside="", tokens=tokens, pieces=pieces)
    return thought_apart(replace(whole, logprobs=logprobs), request)
