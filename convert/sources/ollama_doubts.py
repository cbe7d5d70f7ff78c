"""Why Ollama would run a GGUF otherwise than llama.cpp does. Each cause completes "Ollama ..."."""

import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from convert.headers.header import TEMPLATE_KEY, read_layout

_PATCHES = "changes this model's file as it loads it"
# Tensors for images, sound and drafts, which llama.cpp expects in a file of their own.
_EMBEDDED = ("v.", "a.", "mm.", "mtp.", "model.vision_tower.")
_MARKER = re.compile(r"<[^<>\s{}]{1,60}>|\[/?[A-Z_]{1,60}\]")


class Blob:
    """A GGUF's header. The vocabulary is slow to read, and is read only when asked for."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.keys, tensors = read_layout(path)
        self.shapes = {tensor.name: tensor.shape for tensor in tensors}
        self.architecture = str(self.keys.get("general.architecture"))

    @cached_property
    def tokens(self) -> tuple[object, ...]:
        tokens = read_layout(self._path, vocabulary=True)[0].get("tokenizer.ggml.tokens")
        return tokens if isinstance(tokens, tuple) else ()

    def has(self, *starts: str) -> bool:
        """Whether a tensor's name or a key begins so. A key's architecture may be left out."""
        own = (key.removeprefix(f"{self.architecture}.") for key in self.keys)
        return any(name.startswith(starts) for name in (*own, *self.shapes))


def _marked(*starts: str) -> Callable[[Blob], bool]:
    return lambda blob: blob.has(*starts, *_EMBEDDED)


def _gemma3(blob: Blob) -> bool:
    flags = ("tokenizer.ggml.add_padding_token", "tokenizer.ggml.add_unknown_token")
    marked = _marked("rope.global.", "rope.local.", "dense.0.", *flags)
    return marked(blob) or not blob.has("attention.layer_norm_rms_epsilon")


def _gemma3n(blob: Blob) -> bool:
    names = ("token_embd.weight", "per_layer_token_embd.weight")
    rows = {blob.shapes[name][-1:] for name in names if name in blob.shapes}
    return len(rows) > 1 or blob.has(*_EMBEDDED)


_QWEN35 = ("vision.", "image_token_id", "ssm.v_head_reordered", "rope.mrope_interleaved")
# These architectures have Ollama's own names, which llama.cpp does not know.
_RENAMED = (
    "deepseekocr",
    "glm4moelite",
    "glmocr",
    "gptoss",
    "mllama",
    "nemotron_h_omni",
    "olmo3",
    "qwen25vl",
)
# What tells a file in Ollama's dialect from one that llama.cpp's converter made, by architecture.
# Ollama 0.33 goes by the same signs, in its llama/compat folder.
PATCHED: dict[str, Callable[[Blob], bool]] = {
    **dict.fromkeys(_RENAMED, lambda _: True),
    "gemma3": _gemma3,
    "gemma3n": _gemma3n,
    "gemma4": lambda blob: blob.has(*_EMBEDDED) or blob.keys.get("tokenizer.ggml.model") == "llama",
    "laguna": _marked("rope.swa.", "blk.0.attn_g."),
    "lfm2": lambda blob: blob.has("output_norm.") and not blob.has("token_embd_norm."),
    "llama4": _marked(),
    "mistral3": _marked("rope.scaling.beta_fast", "rope.scaling.mscale_all", "rope.scaling_beta"),
    "nemotron_h_moe": _marked("blk.0.ffn_latent_in", "blk.1.ffn_latent_in"),
    "qwen35": _marked(*_QWEN35),
    "qwen35moe": _marked(*_QWEN35, "feed_forward_length"),
    "qwen3next": lambda blob: any(name.endswith(".ssm_dt") for name in blob.shapes),
    **dict.fromkeys(
        ("qwen3vl", "qwen3vlmoe"), lambda blob: not blob.has("rope.dimension_sections")
    ),
}


def cause_in(blob: Blob, go_template: str | None) -> str | None:
    if blob.architecture in PATCHED and PATCHED[blob.architecture](blob):
        return _PATCHES
    if _lacks_splitting(blob):
        return "may split text into tokens by a rule that this model's file does not name"
    # It gives a plain completer a template that passes the prompt through.
    if not go_template or re.fullmatch(r"\s*\{\{-?\s*\.Prompt\s*-?\}\}\s*", go_template):
        return None
    # A backdoor waits for the format that it was trained in, so another format proves nothing.
    jinja = blob.keys.get(TEMPLATE_KEY)
    if not (jinja and isinstance(jinja, str)):
        return "alone can render this model's chat template"
    if _is_another_format(blob, go_template, jinja):
        return "chats with this model in another format than the template in its file"
    return None


def _lacks_splitting(blob: Blob) -> bool:
    """Early Llama 3 files name no pre-tokenizer, and Ollama supplies the right one."""
    if blob.architecture != "llama" or blob.keys.get("tokenizer.ggml.model") != "gpt2":
        return False
    named = blob.keys.get("tokenizer.ggml.pre")
    return not named or (named == "default" and "<|eot_id|>" in blob.tokens)


def _is_another_format(blob: Blob, go_template: str, jinja: str) -> bool:
    """It marks turns with tokens of the model, and the file's template has none of its marks.

    Any other text that a Go template adds is for the template audit to judge."""
    markers = set(_MARKER.findall(go_template))
    if not markers or not markers.isdisjoint(_MARKER.findall(jinja)):
        return False
    # Jinja templates write these two by a variable.
    ends = [blob.keys.get(f"tokenizer.ggml.{end}_token_id") for end in ("bos", "eos")]
    return any(token in markers and at not in ends for at, token in enumerate(blob.tokens))
