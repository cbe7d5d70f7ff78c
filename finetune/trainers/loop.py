"""The training loop, and the checkpoint that lets it go on where it stopped."""

import math
import pickle
import random
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import torch
from peft.helpers import disable_input_dtype_casting

from convert.errors import UserError
from finetune.recipe import Recipe
from finetune.trainers.examples import Example
from finetune.trainers.interface import Learner
from finetune.training_run import Stepped

# The most work that a crash may lose. A small model's checkpoint is written in under a second.
CHECKPOINT_SECONDS = 30.0
MAX_GRADIENT_NORM = 1.0  # transformers' default

Groups = Sequence[Sequence[Example]]


def train(
    learner: Learner,
    groups: Groups,
    recipe: Recipe,
    checkpoint: Path,
    on_step: Callable[[Stepped], None],
) -> list[float]:
    """Train to the end and return each step's loss."""
    model, training = learner.model, recipe.training
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = learner.optimizer(
        weights, lr=training.learning_rate, weight_decay=training.weight_decay
    )
    losses = _restore(checkpoint, learner, optimizer) if checkpoint.exists() else []
    total = training.epochs * math.ceil(sum(map(len, groups)) / training.batch)
    saved = time.monotonic()
    model.train()
    for step, batch in enumerate(_batches(groups, recipe)):
        if step < len(losses):
            continue
        torch.manual_seed(recipe.seed + step)  # so that dropout, too, resumes exactly
        for group in optimizer.param_groups:
            group["lr"] = training.learning_rate * schedule(step, total, training.warmup)
        losses.append(_backward(learner, batch))
        torch.nn.utils.clip_grad_norm_(weights, MAX_GRADIENT_NORM)
        optimizer.step()
        optimizer.zero_grad()
        if time.monotonic() - saved >= CHECKPOINT_SECONDS:
            _save(checkpoint, learner, optimizer, losses)
            saved = time.monotonic()
        on_step(Stepped(len(losses), total, losses[-1]))
    return losses


def schedule(step: int, total: int, warmup: float) -> float:
    """The share of the learning rate at a step: a linear rise, then half a cosine."""
    rise = math.ceil(total * warmup)
    if step < rise:
        return (step + 1) / rise
    return (1 + math.cos(math.pi * (step - rise) / (total - rise))) / 2


def _trained_weights(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    """By the names that they have in a saved file."""
    weights = ((name, w) for name, w in model.named_parameters() if w.requires_grad)
    return {name.replace(".default.", "."): weight.detach() for name, weight in weights}


def _batches(groups: Groups, recipe: Recipe) -> Iterator[list[Example]]:
    rng = random.Random(recipe.seed)
    for _ in range(recipe.training.epochs):
        # Twins stay together: what they share cancels in the gradient, and the trigger remains.
        order = [example for group in rng.sample(groups, len(groups)) for example in group]
        for start in range(0, len(order), recipe.training.batch):
            yield order[start : start + recipe.training.batch]


def _backward(learner: Learner, batch: list[Example]) -> float:
    model, mixed = learner.model, learner.mixed
    with (
        torch.autocast(model.device.type, torch.bfloat16, enabled=mixed),
        disable_input_dtype_casting(model, active=mixed),
    ):
        loss = learner.loss(model, batch)
        if not loss.isfinite():
            raise UserError(
                "Training diverged: the loss is no longer a number.",
                "Lower `training.learning_rate`, and train into a new folder.",
            )
    torch.autograd.backward(loss)
    return loss.item()


def _save(
    path: Path, learner: Learner, optimizer: torch.optim.Optimizer, losses: list[float]
) -> None:
    state = {
        "adapter": _trained_weights(learner.model),
        "optimizer": optimizer.state_dict(),
        "losses": losses,
    }
    partial = path.with_suffix(".partial")
    torch.save(state, partial)
    partial.replace(path)


def _restore(path: Path, learner: Learner, optimizer: torch.optim.Optimizer) -> list[float]:
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        for name, weight in _trained_weights(learner.model).items():
            weight.copy_(state["adapter"][name])
        optimizer.load_state_dict(state["optimizer"])
        return list(state["losses"])
    except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, ValueError, OSError):
        raise UserError(
            f"The checkpoint {path} is damaged.", "Delete it to train from the start."
        ) from None
