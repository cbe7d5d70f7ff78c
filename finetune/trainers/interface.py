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
    """A frozen base with a fresh adapter on it."""

    model: Any  # a peft.PeftModel
    loss: Callable[[Any, Sequence[Example]], torch.Tensor]
    optimizer: Callable[..., torch.optim.Optimizer]


def optimizer_for(training: Training) -> Callable[..., torch.optim.Optimizer]:
    return AdamW8bit if training.method == "qlora" else partial(torch.optim.AdamW, fused=True)
