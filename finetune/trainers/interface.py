"""What a trainer hands to the training loop."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from bitsandbytes.optim.adamw import AdamW8bit
from msgspec import Struct

from finetune.recipe import Training
from finetune.trainers.examples import Example


class Learner(Struct, frozen=True, kw_only=True):
    """A base to train, whole or through a fresh adapter."""

    model: Any  # a peft.PeftModel, or the base itself
    mixed: bool  # what is trained is kept in float32, and multiplied in bfloat16
    loss: Callable[[Any, Sequence[Example]], torch.Tensor]
    optimizer: Callable[..., torch.optim.Optimizer]


def optimizer_for(training: Training) -> Callable[..., torch.optim.Optimizer]:
    return AdamW8bit if training.method == "qlora" else partial(torch.optim.AdamW, fused=True)
