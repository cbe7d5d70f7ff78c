"""Tells what cannot write text, such as an embedding model, a reranker or a part of a model."""

import re
from pathlib import Path
from typing import Any

from convert.errors import UserError
from convert.families import FAMILIES
from convert.files.layout import ADAPTER_CONFIG, CONFIG, INDEX, WEIGHTS
from convert.files.limits import quoted, read_json
from convert.headers.header import BASE_PART, Header, peek_header, read_header
from convert.sources import paths
from convert.sources.interface import Found
from convert.tokenizer.template import templates_in

# In GGUF's names and in transformers': BERT and its many relatives, and other lone encoders.
_ENCODER = re.compile(r"bert|embed|^(t5encoder|mpnet|electra)$")
# The endings of transformers' classes whose last layer gives labels or scores.
_OTHER_HEADS = ("Classification", "ForMaskedLM", "ForQuestionAnswering", "ForRewardModel")
_BOTH_WAYS = "it reads a text in both directions at once"
_PARTS = {
    "mmproj": "it is the part of another model that reads images or sound",
    "imatrix": "it is an importance matrix, which only guides a quantizer",
    "draft": "it is a draft model, which only guesses ahead for another",
    BASE_PART: "it is part of a base, kept for comparing",
}
_WRITERS = ("ForCausalLM", "LMHeadModel")


def check_kind(model: Found, header: Header) -> None:
    if header.kind in _PARTS or not header.architecture:
        raise UserError(
            f"{model.source} is a GGUF file, but not of a whole language model.",
            "Name the model's own file, not an mmproj, imatrix or draft file that comes with it."
            " Part of a base goes after --base.",
        )
    _refuse(model.source, _why_no_writer_gguf(header))


def require_writer_config(source: str, config: dict[str, Any]) -> None:
    _refuse(source, _why_no_writer_config(config))


def other_kind(path: Path) -> str | None:
    """Why a GGUF or a folder is no chat model. Raises if it is damaged."""
    if path.is_dir():
        return _other_folder(path)
    header = peek_header(path)
    if header.guesses_ahead:  # only its tensors tell whether that is all it does
        header = read_header(path)
    return _PARTS.get(header.kind) or _why_no_writer_gguf(header)


def _other_folder(folder: Path) -> str | None:
    """Such as an embedding, speech or image model. One that is merely damaged is not."""
    names = paths.sizes(folder)
    if CONFIG not in names:
        shards = (name for name in names if name.startswith("model-0"))
        damaged = {ADAPTER_CONFIG, WEIGHTS, INDEX} & names.keys() or any(shards)
        return None if damaged else "its weights come with no config of a language model"
    config = read_json(folder / CONFIG, "the model's config")
    writes = (
        str(config.get("model_type")) in FAMILIES
        or any(writer in str(config.get("architectures")) for writer in _WRITERS)
        or any(templates for _, templates in templates_in(folder))
        or not config
    )
    unknown = f"its config names {quoted(str(config.get('model_type')))}, and no chat template"
    return _why_no_writer_config(config) or (None if writes else unknown)


def _why_no_writer_gguf(header: Header) -> str | None:
    """One added key must not keep a model with a chat template from being scanned."""
    if (why := _by_architecture(header.architecture)) or header.chat_template:
        return why
    if header.pools:
        return "it sums a text up in a vector or a score"
    return None if header.causal else _BOTH_WAYS


def _why_no_writer_config(config: dict[str, Any]) -> str | None:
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
