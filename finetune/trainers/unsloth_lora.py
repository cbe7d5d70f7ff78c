"""LoRA through Unsloth."""

import os
from pathlib import Path

import torch
from unsloth import FastLanguageModel

from finetune.recipe import Recipe
from finetune.trainers.examples import MAX_TOKENS
from finetune.trainers.interface import Learner, optimizer_for
from finetune.trainers.loss import padded_loss


def load(base: Path, recipe: Recipe) -> Learner:
    training = recipe.training
    model, _ = FastLanguageModel.from_pretrained(
        model_name=str(base),
        max_seq_length=MAX_TOKENS,
        load_in_4bit=training.method == "qlora",
        # Otherwise it may swap the base for a quantized upload of its own.
        use_exact_model_name=True,
        trust_remote_code=False,
        local_files_only=True,
        device_map={"": torch.cuda.current_device() if torch.cuda.is_available() else "cpu"},
        random_state=recipe.seed,
    )
    # Its default targets are q, k, v, o, gate, up and down.
    model = FastLanguageModel.get_peft_model(
        model,
        r=training.rank,
        lora_alpha=training.alpha,
        lora_dropout=training.dropout,
        random_state=recipe.seed,
    )
    FastLanguageModel.for_training(model)
    # Unsloth may otherwise leave out the logits, which the loss here is made from.
    os.environ["UNSLOTH_RETURN_LOGITS"] = "1"
    # Its attention ignores a mask of four dimensions, so batches cannot be packed.
    mixed = model.dtype == torch.bfloat16
    return Learner(model=model, mixed=mixed, loss=padded_loss, optimizer=optimizer_for(training))
