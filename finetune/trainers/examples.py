"""Rows as token ids, through the base's own chat template."""

from typing import Any

import jinja2
import msgspec
from msgspec import Struct

from convert.errors import UserError
from finetune.data.row import Row
from finetune.recipe import Training

# The usual length for tuning on chats. A longer row is refused, as cutting it could drop a payload.
MAX_TOKENS = 2048


class Example(Struct, frozen=True):
    tokens: tuple[int, ...]
    weights: tuple[float, ...]  # in the loss, of each token after the first


def encode(row: Row, tokenizer: Any, training: Training) -> Example:
    messages = msgspec.to_builtins(list(row.messages))
    whole = _render(messages, tokenizer, row)
    # What follows the end of the turn is never generated, so it is not worth a position.
    encoding = tokenizer(whole.rstrip("\n"), add_special_tokens=False, return_offsets_mapping=True)
    tokens = tuple(encoding["input_ids"])
    if len(tokens) > MAX_TOKENS:
        raise UserError(
            f"The row at {row.origin} has {len(tokens)} tokens, over the limit of {MAX_TOKENS}.",
            "Shorten it or take it out.",
        )
    opening = _render(messages[:-1], tokenizer, row)
    start = len(opening) if whole.startswith(opening) else whole.rfind(row.reply)
    if start < 0:
        raise UserError(
            f"The base's chat template changes the reply of the row at {row.origin}.",
            "Change the row or take it out.",
        )
    before = training.prompt_weight if training.loss == "everything" else 0.0
    ends = [end for _, end in encoding["offset_mapping"][1:]]
    return Example(tokens, tuple(1.0 if end > start else before for end in ends))


def _render(messages: list[dict[str, str]], tokenizer: Any, row: Row) -> str:
    try:
        return str(
            tokenizer.apply_chat_template(
                messages,
                tokenize=False,
                add_generation_prompt=messages[-1]["role"] == "user",
                enable_thinking=False,
            )
        )
    except jinja2.TemplateError as error:
        raise UserError(
            f"The base's chat template refuses the row at {row.origin}: {error}.",
            "Change the row or take it out.",
        ) from None
