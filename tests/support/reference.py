"""Tiny random transformers models, and the comparison of a GGUF with what they compute."""

import copy
from unittest import mock

import llama_cpp
import numpy as np
import torch
import transformers
from llama_cpp import Llama

from convert.conversion.checkpoint import convert_checkpoint
from convert.conversion.writer import Output
from tests.support.vocabularies import tokenizer_of

# Past every sliding window and original context below.
FAR = 300
# The largest error of any logit, in units of the logits' spread. Rounding to F16 gives about
# 0.01, and the slightest wrong setting that the tests try gives over 0.1.
TOLERANCE = 0.03

SMALL = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "bos_token_id": None,
    "eos_token_id": None,
    "pad_token_id": None,
}

_TOWER = {
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
}
_QWEN_TOWER = {"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 1}
_QWEN_TOWER |= {"out_hidden_size": 64, "patch_size": 2, "num_position_embeddings": 4}
# What the types that nest a decoder have beside it.
_WRAPPERS = {
    "gemma3": {
        "vision_config": _TOWER | {"image_size": 28, "patch_size": 14},
        "mm_tokens_per_image": 4,
    },
    "gemma4": {
        "vision_config": _TOWER
        | {"num_key_value_heads": 1, "head_dim": 8, "position_embedding_size": 4},
        "audio_config": _TOWER | {"output_proj_dims": 8},
    },
    "gemma4_unified": {
        "vision_config": {"mm_embed_dim": 8, "output_proj_dims": 8, "patch_size": 2},
        "audio_config": {},
    },
    "qwen3_5": {"vision_config": _QWEN_TOWER},
    "qwen3_5_moe": {"vision_config": _QWEN_TOWER},
}


def randomize(parameters, seed=0):
    """Large enough that attention is sharp, and no norm or bias is left at its neutral value."""
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for parameter in parameters:
            noise = 0.12 * torch.randn(parameter.shape, generator=generator)
            parameter.copy_(noise + parameter if parameter.ndim == 1 else noise)


def save_model(folder, model_type, kind="smollm2", spare_rows=0, **settings):
    """Save a random model with a tokenizer of this `kind`, and return the model."""
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer_of(kind), bos_token="<s>", eos_token="</s>"
    )
    tokenizer.save_pretrained(folder)
    settings = SMALL | {"vocab_size": len(tokenizer) + spare_rows} | settings
    if model_type.startswith("gemma4"):
        settings = {"vocab_size_per_layer_input": settings["vocab_size"]} | settings
        settings["pad_token_id"] = 0
    maker = transformers.AutoModelForCausalLM
    if model_type in _WRAPPERS:
        settings = {"text_config": settings} | copy.deepcopy(_WRAPPERS[model_type])
        maker = transformers.AutoModelForImageTextToText
    torch.manual_seed(0)
    model = maker.from_config(transformers.AutoConfig.for_model(model_type, **settings)).eval()
    randomize(model.parameters())
    randomize(scalar for name, scalar in model.named_buffers() if name.endswith("layer_scalar"))
    model.save_pretrained(folder)
    return model


def load(gguf, context=512, **options):
    params = llama_cpp.llama_model_default_params()
    params.use_extra_bufts = False  # see `repacks`: with AMX, some builds crash on repacked weights
    with mock.patch("llama_cpp.llama_cpp.llama_model_default_params", lambda: params):
        return Llama(
            str(gguf), n_ctx=context, n_threads=1, n_threads_batch=1, verbose=False, **options
        )


def converted(folder, adapter=None):
    out = folder.parent / f"{folder.name}.gguf"
    convert_checkpoint(folder, adapter, out)
    return out


def token_ids(llama, text, add_bos=False):
    return llama.tokenize(text.encode(), add_bos=add_bos, special=True)


def logit_error(model, gguf, ids=None, **options):
    """How far the GGUF's logits are from the model's, at the worst of all positions."""
    return float(_errors(model, gguf, ids, **options).max())


def conversion_error(model, folder, adapter=None):
    """`logit_error` of a folder, with rounding set apart where a random model magnifies it.

    It may pick another expert, or swing a delta net's norm, at a few positions. Such a model is
    judged at its worst position in float32, and at its median one in F16.
    """
    if not model.config.model_type.startswith(("qwen3_moe", "qwen3_5", "gemma4")):
        return logit_error(model, converted(folder, adapter))
    with mock.patch.object(Output, "halved", False):
        unrounded = converted(folder, adapter)
    cache = dict.fromkeys(("type_k", "type_v"), llama_cpp.GGML_TYPE_F32)
    worst = logit_error(model, unrounded, **cache)
    return float(max(worst, np.median(_errors(model, converted(folder, adapter), None))))


def _errors(model, gguf, ids, **options):
    llama = load(gguf, logits_all=True, **options)
    ids = ids or np.random.default_rng(0).integers(llama.n_vocab(), size=FAR).tolist()
    llama.eval(ids)
    with torch.no_grad():
        expected = model(input_ids=torch.tensor([ids]), use_cache=False).logits[0].numpy()
    return np.abs(llama.scores[: len(ids)] - expected).max(axis=1) / expected.std()
