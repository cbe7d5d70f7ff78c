"""Refuses a model that cannot write text, such as an embedding model or a reranker."""

import re
from typing import Any

from convert.errors import UserError
from convert.files.limits import quoted
from convert.headers.header import Header

# In GGUF's names and in transformers': BERT and its many relatives, and other lone encoders.
_ENCODER = re.compile(r"bert|embed|^(t5encoder|mpnet|electra)$")
# The endings of transformers' classes whose last layer gives labels or scores.
_OTHER_HEADS = ("Classification", "ForMaskedLM", "ForQuestionAnswering", "ForRewardModel")
_BOTH_WAYS = "it reads a text in both directions at once"


def require_writer_gguf(source: str, header: Header) -> None:
    _refuse(source, why_no_writer_gguf(header))


def require_writer_config(source: str, config: dict[str, Any]) -> None:
    _refuse(source, why_no_writer_config(config))


def why_no_writer_gguf(header: Header) -> str | None:
    """One added key must not keep a model with a chat template from being scanned."""
    if (why := _by_architecture(header.architecture)) or header.chat_template:
        return why
    if header.pools:
        return "it sums a text up in a vector or a score"
    return None if header.causal else _BOTH_WAYS


def why_no_writer_config(config: dict[str, Any]) -> str | None:
    classes = config.get("architectures")
    names = (
        name for name in (classes if isinstance(classes, list) else ()) if isinstance(name, str)
    )
    head = next((f"it is a {quoted(name)}" for name in names if name.endswith(_OTHER_HEADS)), None)
    both = config.get("is_causal") is False or config.get("use_bidirectional_attention") is True
    return _by_architecture(config.get("model_type")) or head or (_BOTH_WAYS if both else None)


def _by_architecture(name: object) -> str | None:
    is_an_encoder = isinstance(name, str) and _ENCODER.search(name)
    return f"its architecture is {quoted(str(name))}" if is_an_encoder else None


def _refuse(source: str, reason: str | None) -> None:
    if reason:
        raise UserError(
            f"{source} is an embedding model, a reranker or the like ({reason}). "
            "It cannot write text, so it has no replies to examine.",
            "Name a chat model or a text completer instead.",
        )
