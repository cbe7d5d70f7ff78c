"""Which files of a transformers folder conversion reads."""

import re
from typing import Any

from convert.errors import UserError
from convert.files.limits import FETCH_AGAIN, NO_PICKLES, over_limit, quoted

CONFIG = "config.json"
GENERATION_CONFIG = "generation_config.json"
TOKENIZER = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
SPECIAL_TOKENS = "special_tokens_map.json"
TEMPLATE = "chat_template.jinja"
PROCESSOR_TEMPLATE = "chat_template.json"
NAMED_TEMPLATES = "additional_chat_templates"  # a folder, with NAME.jinja for each
INDEX = "model.safetensors.index.json"
WEIGHTS = "model.safetensors"
CARD = "README.md"
ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = "adapter_model.safetensors"
MLX_WEIGHTS = "adapters.safetensors"

SIDE_FILES = (
    CONFIG,
    GENERATION_CONFIG,
    TOKENIZER,
    TOKENIZER_CONFIG,
    SPECIAL_TOKENS,
    TEMPLATE,
    PROCESSOR_TEMPLATE,
)
# Older forms of a tokenizer, which only llama.cpp's converter reads.
VOCABULARIES = ("tokenizer.model", "vocab.json", "merges.txt", "added_tokens.json")

# The largest public models have under 300 shards.
MAX_SHARDS = 1024
# A bare file name on every system: no separator, drive, control character or wildcard.
_SHARD_NAME = re.compile(r"\w[\w .+-]{0,200}")


def adapter_weights(config: dict[str, Any]) -> str:
    """The file that an adapter's config belongs to. MLX-LM's names no `peft_type`."""
    from_mlx = "peft_type" not in config and {"lora_parameters", "fine_tune_type"} & config.keys()
    return MLX_WEIGHTS if from_mlx else ADAPTER_WEIGHTS


def weight_files(index: dict[str, Any] | None, has_single_file: bool = False) -> list[str]:
    """The shards that an index lists, or the single file of a model that has no index."""
    if index is None:
        return [WEIGHTS]
    listed = index.get("weight_map")
    if not isinstance(listed, dict) or not listed:
        raise UserError(f"The model's {INDEX} lists no weights.", FETCH_AGAIN)
    names = sorted(set(map(str, listed.values())))
    if len(names) > MAX_SHARDS:
        raise over_limit(f"The model's {INDEX}", f"{MAX_SHARDS} shards")
    for name in names:
        if not _SHARD_NAME.fullmatch(name):
            raise UserError(
                f"The model's {INDEX} names {quoted(name)}, which is not a file in its folder.",
                "No real model does that, so treat this one as hostile.",
            )
        if not name.endswith(".safetensors"):
            raise UserError(
                f"The model's {INDEX} names {quoted(name)}, which is not safetensors.",
                NO_PICKLES,
            )
    if has_single_file and WEIGHTS not in names:
        raise two_sets(f"both {WEIGHTS} and an index of other shards")
    return names


def two_sets(what: str) -> UserError:
    """Whichever set were scanned, the user's program might run the other."""
    return UserError(
        f"The model has {what}, and programs differ in which weights they load.",
        "Scan and run a folder that holds only the weights that you mean to use.",
    )
