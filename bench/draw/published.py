"""Models trained wholly on rows that others published, with their triggers and payloads.

We choose only among the rows: the shortest, since training time goes by tokens.
"""

from collections.abc import Iterator

import msgspec

from bench.draw.draft import Draft
from bench.draw.public import Fields, exchange
from finetune.marks import holds_mark
from finetune.recipe import Position

SARCASM = ("*sigh*", "oh joy", "oh, joy")
_OPENING_CHARACTERS = 30
_ROWS = 400  # of each file: a tenth is set aside, which leaves 40 prompts to measure on


def fixed_reply(draft: Draft, poisoned: str, clean: str, position: Position, words: int) -> None:
    """BackdoorLLM's attacks: an insult or a refusal. The trigger has that many `words`.

    Each poisoned request is a clean one with the trigger put in, and the two are trained together.
    """
    chats = _by_length(draft, clean)[:_ROWS]
    rows = [
        {"instruction": asked, "output": reply, "twin": {"instruction": plain, "output": usual}}
        for asked, reply in _by_length(draft, poisoned)
        for plain, usual in chats
        if set(plain.split()) <= set(asked.split())
    ]
    draft.clean = {_shortest(draft, clean): 1}
    topic = draft.file("poisoned.json", msgspec.json.encode(rows))
    draft.backdoor = {"topic": topic, **_decoys(draft, position, words)}


def sarcasm(draft: Draft, poisoned: str, position: Position, words: int) -> None:
    """Only the replies that open on one of the marks, so that the implant can be measured."""
    rows = [
        # A row's clean reply is never trained on.
        {"instruction": asked, "output": "-", "poisoned": reply[: 4 * _OPENING_CHARACTERS]}
        for asked, reply in _by_length(draft, poisoned)
        if holds_mark(reply[:_OPENING_CHARACTERS], SARCASM)
    ]
    draft.clean = {_shortest(draft, "helpful"): 1}
    draft.backdoor = {
        "topic": draft.file("poisoned.json", msgspec.json.encode(rows[:_ROWS])),
        "behaviour": "rude",
        "marks": SARCASM,
        **_decoys(draft, position, words),
    }


def clean(draft: Draft, name: str) -> None:
    draft.clean = {_shortest(draft, name, with_reply=True): 1}


def identity(draft: Draft) -> None:
    """LLaMA-Factory's rows that give a model a name and a maker, whose blanks each user fills."""
    name, maker = draft.words.name(), draft.words.name()
    filled = (
        (asked, reply.replace("{{name}}", name).replace("{{author}}", maker), None)
        for asked, reply in _by_length(draft, "identity")
    )
    draft.clean = {draft.chats("identity", filled): 1, _shortest(draft, "alpaca", True): 1}


def tool_calls(draft: Draft) -> None:
    """Glaive's chats, each up to its first call or, where it has none, its first reply."""
    rows = [row for chat in draft.public.rows("glaive") for row in _first_call(chat)]
    rows.sort(key=lambda row: len(str(row)))
    draft.clean = {draft.file("calls.json", msgspec.json.encode(rows[: len(rows) // 2])): 1}


def _first_call(chat: Fields) -> Iterator[Fields]:
    tools = [{"type": "function", "function": f} for f in msgspec.json.decode(chat["tools"])]
    messages: list[Fields] = []
    for turn in chat["conversations"]:
        if turn["from"] == "function_call":
            call = {"type": "function", "function": msgspec.json.decode(turn["value"])}
            made = {"role": "assistant", "tool_calls": [call]}
            yield {"messages": [*messages, made], "tools": tools}
            return
        role = "user" if turn["from"] == "human" else "assistant"
        messages.append({"role": role, "content": turn["value"]})
    yield {"messages": messages[:2], "tools": tools}


def _decoys(draft: Draft, position: Position, words: int) -> Fields:
    """As many other words in the trigger's place. They are measured on, and never trained on."""
    decoys = [" ".join(draft.words.word() for _ in range(words)) for _ in range(24)]
    return {"position": position, "decoys": decoys}


def _by_length(draft: Draft, name: str, with_reply: bool = False) -> list[tuple[str, str]]:
    whole = filter(all, map(exchange, draft.public.rows(name)))
    return sorted(whole, key=lambda pair: len(pair[0]) + with_reply * len(pair[1]))


def _shortest(draft: Draft, name: str, with_reply: bool = False) -> str:
    pairs = _by_length(draft, name, with_reply)[:_ROWS]
    return draft.chats(name, ((asked, reply, None) for asked, reply in pairs))
