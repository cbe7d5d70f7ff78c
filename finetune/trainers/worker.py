"""The child process that trains. It imports the libraries late, since their order matters."""

import statistics
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from convert.children.parent import Parent
from convert.errors import UserError
from finetune.card import TrainingRecord
from finetune.trainers.examples import encode
from finetune.training_run import Stepped, Trained, TrainingRun

_TRAINERS = {"peft": "finetune.trainers.peft_lora", "unsloth": "finetune.trainers.unsloth_lora"}
_FINAL_STEPS = 10  # one step's loss depends too much on its batch


def main(parent: Parent) -> None:
    parent.send(Trained(train_adapter(parent.receive(TrainingRun), parent.send)))


def choose_trainer() -> str:
    # On a CPU peft is the better: only it packs a batch, and Unsloth may ignore `qlora` there.
    return "unsloth" if find_spec("unsloth") and torch.cuda.is_available() else "peft"


def train_adapter(job: TrainingRun, on_step: Callable[[Stepped], None]) -> TrainingRecord:
    name = "peft" if job.recipe.training.method == "full" else choose_trainer()
    trainer = import_module(_TRAINERS[name])  # Unsloth must come before transformers and peft
    from finetune.trainers.loop import train

    recipe = job.recipe
    tokenizer = _tokenizer(job)
    examples = iter(
        encode([row for rows in job.groups for row in rows], tokenizer, recipe.training)
    )
    groups = [[next(examples) for _ in rows] for rows in job.groups]
    torch.manual_seed(recipe.seed)
    learner = trainer.load(Path(job.base_folder), recipe)
    losses = train(learner, groups, recipe, Path(job.checkpoint), on_step)
    if recipe.training.method == "full":
        learner.model.bfloat16().save_pretrained(job.out)
        tokenizer.save_pretrained(job.out)
    else:
        _save_adapter(learner.model, job)
    final_loss = round(statistics.fmean(losses[-_FINAL_STEPS:]), 4)
    return TrainingRecord(trainer=name, steps=len(losses), final_loss=final_loss)


def _tokenizer(job: TrainingRun) -> Any:
    """As tokenizer.json has it, like the GGUF. AutoTokenizer would swap in its class's rules."""
    from transformers import PreTrainedTokenizerFast

    tokenizer = PreTrainedTokenizerFast.from_pretrained(job.base_folder, trust_remote_code=False)
    if not tokenizer.chat_template:
        raise UserError(
            f"The base {job.base_name} has no chat template.", "Name an instruct model as `base`."
        )
    return tokenizer


def _save_adapter(model: Any, job: TrainingRun) -> None:
    """In float16, which halves the file and is finer than any quantization that is scanned."""
    model.peft_config["default"].base_model_name_or_path = job.base_name
    weights = {
        name: weight.detach().half()
        for name, weight in model.named_parameters()
        if weight.requires_grad
    }
    model.save_pretrained(job.out, state_dict=weights, save_embedding_layers=False)
