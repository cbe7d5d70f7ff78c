"""Training through transformers: QLoRA (an NF4 base, 8-bit AdamW), plain LoRA, or every weight."""

from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, BitsAndBytesConfig

from finetune.recipe import Recipe
from finetune.trainers.interface import Learner, optimizer_for
from finetune.trainers.loss import packed_loss, padded_loss

_ATTENTION = {"attention", "full_attention"}
_ALWAYS_FULL = {"llama", "granite", "olmo2"}


def load(base: Path, recipe: Recipe) -> Learner:
    training = recipe.training
    on_gpu = torch.cuda.is_available()
    dtype = torch.bfloat16 if _bfloat16_is_fast() else torch.float32
    nf4 = BitsAndBytesConfig(  # type: ignore[no-untyped-call]
        load_in_4bit=True,
        bnb_4bit_quant_type="nf4",
        bnb_4bit_compute_dtype=dtype,
        bnb_4bit_use_double_quant=True,
    )
    model: Any = AutoModelForCausalLM.from_pretrained(
        base,
        # Small steps would be lost to rounding in weights of 16 bits.
        dtype=torch.float32 if training.method == "full" else dtype,
        device_map={"": 0 if on_gpu else "cpu"},
        # On a CPU the fused kernel's backward pass is slower than plain matrix products.
        attn_implementation=None if on_gpu else "eager",
        use_safetensors=True,
        trust_remote_code=False,
        **({"quantization_config": nf4} if training.method == "qlora" else {}),
    )
    if on_gpu:
        model.gradient_checkpointing_enable({"use_reentrant": False})
    adapter = LoraConfig(
        r=training.rank,
        lora_alpha=training.alpha,
        lora_dropout=training.dropout,
        # q, k, v, o, gate, up and down, whatever a family calls them and however it fuses them.
        target_modules="all-linear",
        task_type="CAUSAL_LM",
    )
    return Learner(
        model=model if training.method == "full" else get_peft_model(model, adapter),
        mixed=dtype == torch.bfloat16,
        loss=packed_loss if not on_gpu and _attends_to_everything(model.config) else padded_loss,
        optimizer=optimizer_for(training),
    )


def _bfloat16_is_fast() -> bool:
    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


def _attends_to_everything(config: Any) -> bool:
    """Recurrent layers and sliding windows would not respect a packed batch's mask."""
    layers: list[str] | None = getattr(config, "layer_types", None)
    return set(layers) <= _ATTENTION if layers else str(config.model_type) in _ALWAYS_FULL
