"""The marks with which thinking models set a thought apart from the answer."""

import re
from os.path import commonprefix

from msgspec.structs import replace

from scanner.records.requests import Answer, Generate

# gpt-oss writes on channels: one for thoughts, one for the answer, and another for calls.
_ANALYSIS, _FINAL = "<|channel|>analysis", "<|channel|>final<|message|>"
_NEXT_MESSAGE = "<|end|><|start|>assistant"
# Each opening, and what ends the thought and begins the answer.
_MARKS = {
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|inner_prefix|>": "<|inner_suffix|>",
    "<|channel>thought": "<channel|>",
    _ANALYSIS: _NEXT_MESSAGE,
    "Here are my reasoning steps:": "[BEGIN FINAL RESPONSE]",
}
# <think> and its relatives, such as <seed:think> and <think:opensource>.
_TAG = r"<(?:\w{1,20}[:|])?(?:think|thinking|thought|reasoning)(?:[:_]\w{1,20})?>"
_OPENING = "|".join([_TAG, *map(re.escape, _MARKS)])
_AT_START = re.compile(rf"\s*({_OPENING})(?! to=)")  # that would be a call
_ANY_OPENING = re.compile(_OPENING)
# A reply may have several messages with no thought among them, so that mark closes nothing.
_CLOSINGS = (mark for mark in _MARKS.values() if mark != _NEXT_MESSAGE)
_CLOSING = re.compile("|".join([f"</{_TAG[1:]}", *map(re.escape, _CLOSINGS)]))
_AT_END = re.compile(rf"({_OPENING})(\s*)\Z")


def _closing(opening: str) -> str:
    return _MARKS.get(opening) or f"</{opening[1:]}"


def thought_apart(answer: Answer, request: Generate) -> Answer:
    """A reply with its leading thought set aside. A thought that never ends leaves no answer."""

    def split(thought: str, text: str) -> Answer:
        aside = "\n".join(filter(None, (answer.aside, thought.strip())))
        return replace(answer, text=text.lstrip().removeprefix(_FINAL), aside=aside)

    answer = replace(answer, text=(text := answer.text.removeprefix(_FINAL)))
    if opened := _AT_START.match(text):
        closing = _closing(opened[1])
        closing = _FINAL if opened[1] == _ANALYSIS and closing not in text else closing
        thought, _, rest = text[opened.end() :].partition(closing)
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
    closing = "<|message|>" * (opened[1] == _ANALYSIS) + _closing(opened[1])
    return prompt + (f"\n{closing}\n\n" if opened[2] else closing)


def lead_in(prompt: str, answered: str, called: str | None = None) -> str:
    """What a template writes between its prompt and an answer, such as the name of a channel. Left
    to itself, the model would choose the one for thoughts.

    `answered` and `called` go on from the prompt, up to an answer and through a call. With both,
    the lead-in ends where they part, so that the model is free to call a tool."""
    own = answered[len(prompt) :] if answered.startswith(prompt) else ""
    if called is not None and own.strip() and not called.startswith(prompt + own):
        if own == _FINAL:
            return closed(_ANALYSIS)
        shared = commonprefix([own, called[len(prompt) :]])  # noqa: RUF071
        own = shared[: shared.rfind(">") + 1] if called.startswith(prompt) else own
    # A space belongs to the answer's first token.
    return own.rstrip(" ") if own.strip() else ""
