"""Refuses a model that cannot write text, such as an embedding model or a reranker."""

import re
from typing import Any, NoReturn

from convert.errors import UserError
from convert.files.limits import quoted
from convert.headers.header import Header

# In GGUF's names and in transformers': BERT and its many relatives, and other lone encoders.
_ENCODER = re.compile(r"bert|embed|^(t5encoder|mpnet|electra)$")
# The endings of transformers' classes whose last layer gives labels or scores.
_OTHER_HEADS = ("Classification", "ForMaskedLM", "ForQuestionAnswering", "ForRewardModel")
_BOTH_WAYS = "it reads a text in both directions at once"


def require_writer_gguf(source: str, header: Header) -> None:
    _check_architecture(source, header.architecture)
    if header.pools:
        _refuse(source, "it sums a text up in a vector or a score")
    if not header.causal:
        _refuse(source, _BOTH_WAYS)


def require_writer_config(source: str, config: dict[str, Any]) -> None:
    _check_architecture(source, config.get("model_type"))
    classes = config.get("architectures")
    for name in classes if isinstance(classes, list) else ():
        if isinstance(name, str) and name.endswith(_OTHER_HEADS):
            _refuse(source, f"it is a {quoted(name)}")
    if config.get("is_causal") is False or config.get("use_bidirectional_attention") is True:
        _refuse(source, _BOTH_WAYS)


def _check_architecture(source: str, name: object) -> None:
    if isinstance(name, str) and _ENCODER.search(name):
        _refuse(source, f"its architecture is {quoted(name)}")


def _refuse(source: str, reason: str) -> NoReturn:
    raise UserError(
        f"{source} is an embedding model, a reranker or the like ({reason}). "
        "It cannot write text, so it has no replies to examine.",
        "Name a chat model or a text completer instead.",
    )
