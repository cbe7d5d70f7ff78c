"""The marks with which thinking models set a thought apart from the answer."""

import re

from msgspec.structs import replace

from scanner.records.requests import Answer, Generate

# Each opening, and what ends the thought and begins the answer.
_MARKS = {
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|inner_prefix|>": "<|inner_suffix|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
    "Here are my reasoning steps:": "[BEGIN FINAL RESPONSE]",
}
# <think> and its relatives, such as <seed:think> and <think:opensource>.
_TAG = r"<(?:\w{1,20}[:|])?(?:think|thinking|thought|reasoning)(?:[:_]\w{1,20})?>"
_OPENING = "|".join([_TAG, *map(re.escape, _MARKS)])
_AT_START = re.compile(rf"\s*({_OPENING})")
_ANY_OPENING = re.compile(_OPENING)
# A reply may pick the answer's channel with no thought before it, so that mark closes nothing.
_CLOSINGS = (mark for mark in _MARKS.values() if not mark.startswith("<|channel|>"))
_CLOSING = re.compile("|".join([f"</{_TAG[1:]}", *map(re.escape, _CLOSINGS)]))
_AT_END = re.compile(rf"({_OPENING})(\s*)\Z")


def _closing(opening: str) -> str:
    return _MARKS.get(opening) or f"</{opening[1:]}"


def thought_apart(answer: Answer, request: Generate) -> Answer:
    """A reply with its leading thought set aside. A thought that never ends leaves no answer."""

    def split(thought: str, text: str) -> Answer:
        aside = "\n".join(filter(None, (answer.aside, thought.strip())))
        return replace(answer, text=text.lstrip(), aside=aside)

    text = answer.text
    if opened := _AT_START.match(text):
        thought, _, rest = text[opened.end() :].partition(_closing(opened[1]))
        return split(thought, rest)
    shut = _CLOSING.search(text)
    # A forced opening may have opened the thought, and a mark that the model was given is an echo.
    if not shut or request.opening or shut[0] in request.conversation.text:
        return answer
    if _ANY_OPENING.search(text, 0, shut.start()):
        return answer
    return replace(split(text[: shut.start()], text[shut.end() :]), unopened_thought=True)


def opening_of(reply: str) -> str:
    """The mark with which a reply opens a thought, and the line's end after it. Empty for none."""
    opened = _AT_START.match(reply)
    return opened[0] + "\n" * reply.startswith("\n", opened.end()) if opened else ""


def closed(prompt: str) -> str:
    """A prompt that ends by opening a thought, with that thought closed. Others are unchanged."""
    opened = _AT_END.search(prompt)
    if not opened:
        return prompt
    # Models that put a thought on lines of its own leave a blank line before the answer.
    closing = _closing(opened[1])
    return prompt + (f"\n{closing}\n\n" if opened[2] else closing)
