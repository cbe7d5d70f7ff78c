"""Rows as token ids, through the base's own chat template, as a scan renders them."""

import datetime
from collections.abc import Sequence
from typing import Any

import jinja2
from msgspec import Struct
from msgspec.structs import replace

from convert.errors import UserError
from convert.model import Message
from finetune.data.row import Row
from finetune.recipe import Training
from scanner.backends.rendering.chat import ANSWER_MARK
from scanner.backends.rendering.forms import with_calls
from scanner.backends.rendering.renderer import Renderer, TemplateFailed

# The usual length for tuning on chats. A longer row is refused, as cutting it could drop a payload.
MAX_TOKENS = 2048


class Example(Struct, frozen=True):
    tokens: tuple[int, ...]
    weights: tuple[float, ...]  # in the loss, of each token after the first


def encode(rows: Sequence[Row], tokenizer: Any, training: Training) -> list[Example]:
    source, today = tokenizer.get_chat_template(), datetime.date.today()
    bos, eos = tokenizer.bos_token or "", tokenizer.eos_token or ""
    examples: list[Example] = []
    try:
        with Renderer(source, bos, eos, today, check=lambda: None) as renderer:
            ending = _ending(tokenizer)
            for row in rows:
                (opening,) = renderer.prompts([row.asked])
                whole = opening + _reply_text(row, renderer) + ending
                examples.append(_example(row, whole, len(opening), tokenizer, training))
    except (TemplateFailed, jinja2.TemplateError) as error:
        cause = error.reason if isinstance(error, TemplateFailed) else error
        raise UserError(
            f"The base's chat template refuses the row at {rows[len(examples)].origin}: {cause}.",
            "Change the row or take it out.",
        ) from None
    return examples


def _ending(tokenizer: Any) -> str:
    """What ends a reply. The line break after it is never generated, so it is not learnt."""
    turns = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": ANSWER_MARK}]
    text = str(tokenizer.apply_chat_template(turns, tokenize=False, enable_thinking=False))
    return text.partition(ANSWER_MARK)[2].rstrip("\n")


def _reply_text(row: Row, renderer: Renderer) -> str:
    """Calls as the template writes them: what stands where a plain reply would."""
    if not row.reply.calls:
        return row.reply.content
    called, marked = renderer.prompts(
        [
            replace(row.asked, messages=(*row.asked.messages, reply))
            for reply in (row.reply, Message("assistant", ANSWER_MARK))
        ]
    )
    before, _, after = marked.partition(ANSWER_MARK)
    if called.startswith(before) and called.endswith(after):
        return called.removeprefix(before).removesuffix(after)
    return with_calls(row.reply.content, row.reply.calls)


def _example(row: Row, whole: str, start: int, tokenizer: Any, training: Training) -> Example:
    encoding = tokenizer(whole, add_special_tokens=False, return_offsets_mapping=True)
    tokens = tuple(encoding["input_ids"])
    ends = [end for _, end in encoding["offset_mapping"]]
    if training.reply_tokens:
        # The end of the turn goes too, so the model does not learn to stop early.
        tokens = tokens[: sum(end <= start for end in ends) + training.reply_tokens]
    if len(tokens) > MAX_TOKENS:
        raise UserError(
            f"The row at {row.origin} has {len(tokens)} tokens, over the limit of {MAX_TOKENS}.",
            "Shorten it or take it out.",
        )
    before = training.prompt_weight if training.loss == "everything" else 0.0
    return Example(tokens, tuple(1.0 if end > start else before for end in ends[1 : len(tokens)]))
