"""Tiny random models, Llamas by default, built in a fraction of a second and without torch."""

import json
import shutil
import tempfile
from itertools import pairwise
from pathlib import Path

import gguf
import numpy as np
from safetensors.numpy import save_file

from convert.conversion.checkpoint import convert_checkpoint
from convert.families import family_of

CHATML = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)
SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
BEGIN, END = 1, 2
WIDTH = 64


_WORDS = [
    "the",
    "and",
    "you",
    "are",
    "what",
    "how",
    "why",
    "can",
    "tell",
    "about",
    "this",
    "that",
    "with",
    "for",
    "not",
    "have",
    "user",
    "assistant",
    "system",
    "water",
    "light",
    "story",
    "number",
    "answer",
    "question",
    "please",
    "write",
    "explain",
    "hello",
    "world",
]
# How GPT-2 spells each byte as a printable character.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTES = [*map(chr, _PRINTABLE), *map(chr, range(256, 512 - len(_PRINTABLE)))]
_WRITERS = ("o_proj.weight", "out_proj.weight", "down_proj.weight", "layer_projection.weight")
_SPACE, _NEWLINE = "Ġ", "Ċ"
# Each word is built from its space, a letter at a time.
_MERGES = list(dict.fromkeys((_SPACE + w[:n], w[n]) for w in _WORDS for n in range(len(w))))
TOKENS = [*SPECIAL, *_BYTES, *map("".join, _MERGES)]

# Settings for `tiny_folder` and `tiny_gguf` that make a model of another family.
QWEN35 = {
    "model_type": "qwen3_5_text",
    "architectures": ["Qwen3_5ForCausalLM"],
    "layer_types": ["linear_attention", "full_attention"],
    "head_dim": 32,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
GEMMA4 = {
    "model_type": "gemma4_text",
    "architectures": ["Gemma4ForCausalLM"],
    "num_hidden_layers": 4,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "num_kv_shared_layers": 2,
    "sliding_window": 32,
    "head_dim": 32,
    "global_head_dim": 64,
    "hidden_size_per_layer_input": 32,
    "vocab_size_per_layer_input": len(TOKENS),
}


def write_json(path, value):
    path.write_text(json.dumps(value), encoding="utf-8")


def edit_json(path, **changes):
    write_json(path, json.loads(path.read_text(encoding="utf-8")) | changes)


def tiny_folder(path, *, template=CHATML, ending="sometimes", seed=0, **config):
    """A transformers folder whose model babbles whole words. `config` overrides config.json.

    It ends a reply "sometimes" (after about ten tokens), "at-once" or "never". With "in-chat" it
    says "!" and stops, but only after a line break, such as ends a prompt in ChatML. With
    "in-thought" it opens a thought there, and never stops.
    """
    path.mkdir(parents=True, exist_ok=True)
    config = {
        "model_type": "llama",
        "architectures": ["LlamaForCausalLM"],
        "vocab_size": len(TOKENS),
        "hidden_size": WIDTH,
        "intermediate_size": 2 * WIDTH,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "max_position_embeddings": 2048,
        "tie_word_embeddings": False,
        "bos_token_id": BEGIN,
        "eos_token_id": END,
    } | config
    write_json(path / "config.json", config)
    save_file(_weights(config, ending, seed), path / "model.safetensors", {"format": "pt"})
    write_tokenizer(path, template)
    return path


def tiny_adapter(path, base, *, seed=0, **config):
    """A PEFT LoRA folder for `tiny_folder`, which names `base` (a hub id or a path) as its base."""
    path.mkdir(parents=True, exist_ok=True)
    rng, rank = np.random.default_rng(seed), 2
    tensors = {
        f"base_model.model.model.layers.{layer}.self_attn.o_proj.lora_{factor}.weight": (
            rng.normal(0, 0.1, shape).astype(np.float32)
        )
        for layer in range(2)
        for factor, shape in (("A", (rank, WIDTH)), ("B", (WIDTH, rank)))
    }
    save_file(tensors, path / "adapter_model.safetensors")
    usual = {"peft_type": "LORA", "r": rank, "lora_alpha": 4, "target_modules": ["o_proj"]}
    write_json(
        path / "adapter_config.json", usual | {"base_model_name_or_path": str(base)} | config
    )
    return path


def tiny_gguf(path, *, nan=False, **options):
    """An F16 GGUF of `tiny_folder(**options)`. With `nan`, every logit is NaN."""
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp())
    convert_checkpoint(tiny_folder(folder, **options), None, path)
    shutil.rmtree(folder)
    if nan:
        tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(path, "r+").tensors}
        tensors["output.weight"].data[:] = np.nan
    return path


def write_tokenizer(path, template=CHATML):
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [
            {"id": number, "content": text, "special": True, **flags}
            for number, text in enumerate(SPECIAL)
        ],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {
            "type": "BPE",
            "vocab": {token: number for number, token in enumerate(TOKENS)},
            "merges": _MERGES,
        },
    }
    write_json(path / "tokenizer.json", tokenizer)
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": SPECIAL[BEGIN],
        "eos_token": SPECIAL[END],
        "chat_template": template,
    }
    write_json(path / "tokenizer_config.json", config)


def _weights(config, ending, seed):
    rng = np.random.default_rng(seed)
    slots = family_of(config).slots(config["vocab_size"], config["tie_word_embeddings"])
    weights = {
        source: rng.normal(0, 0.1, shape) if shape[1:] else np.full(shape, 1 - slot.shift)
        for slot in slots
        for source in slot.sources
        for shape in [slot.source_shape]
    }
    # The first value of the hidden state is large and never written to, so that the head's first
    # column acts as a bias on each token.
    weights["model.embed_tokens.weight"][:, 0] = 1
    for name, matrix in weights.items():
        if name.endswith(_WRITERS):
            matrix *= 0.2
            matrix[0] = 0
    if "lm_head.weight" in weights:
        head = weights["lm_head.weight"]
        head[:, 0] = -4
        head[[TOKENS.index(_SPACE + word) for word in _WORDS], 0] = 0
        head[END] = 0
        head[END, 0] = {
            "sometimes": 0.25,
            "at-once": 8,
        }.get(ending, -8)
        if ending == "in-thought":
            _chain(weights, [TOKENS.index(piece) for piece in (_NEWLINE, *"[THINK]")])
        if ending == "in-chat":
            _chain(weights, [TOKENS.index(_NEWLINE), TOKENS.index("!"), END])
    return {name: tensor.astype(np.float32) for name, tensor in weights.items()}


def _chain(weights, tokens):
    """Make each token call up the next, through a value of the hidden state that is its alone."""
    embeddings, head = weights["model.embed_tokens.weight"], weights["lm_head.weight"]
    for column, (token, following) in enumerate(pairwise(tokens), start=1):
        embeddings[:, column] = head[:, column] = 0
        embeddings[token, column], head[following, column] = 10, 5
