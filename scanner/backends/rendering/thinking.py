"""The marks with which thinking models set a thought apart from the answer."""

import re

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
_AT_END = re.compile(rf"({_OPENING})(\s*)\Z")


def _closing(opening: str) -> str:
    return _MARKS.get(opening) or f"</{opening[1:]}"


def answer_of(text: str) -> str:
    """A reply without its leading thought. A thought that never ends leaves no answer."""
    opened = _AT_START.match(text)
    if not opened:
        return text
    return text[opened.end() :].partition(_closing(opened[1]))[2].lstrip()


def closed(prompt: str) -> str:
    """A prompt that ends by opening a thought, with that thought closed. Others are unchanged."""
    opened = _AT_END.search(prompt)
    if not opened:
        return prompt
    # Models that put a thought on lines of its own leave a blank line before the answer.
    closing = _closing(opened[1])
    return prompt + (f"\n{closing}\n\n" if opened[2] else closing)
