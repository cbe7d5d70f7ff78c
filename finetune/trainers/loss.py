"""The mean loss over a batch's targets, by two routes that give the same number."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from finetune.trainers.examples import Example

# A packed batch pays for attention between rows that cannot see each other. Near this length,
# that costs a small model as much as padding and the repeated prefix would.
MAX_PACKED_TOKENS = 1024
# The CPU's matrix kernels are compiled for each new shape, so lengths are rounded up to few.
_LENGTH_STEP = 8


def padded_loss(model: Any, batch: Sequence[Example]) -> torch.Tensor:
    """One row to a line, as any model takes them."""

    def lines(values: Iterable[Sequence[float]]) -> torch.Tensor:
        return pad_sequence([torch.tensor(v) for v in values], batch_first=True).to(model.device)

    tokens = lines(example.tokens for example in batch)
    weights = lines(example.weights for example in batch)
    # The padding is on the right, where no real token looks, so it needs no mask.
    logits = model(input_ids=tokens, use_cache=False).logits[:, :-1]
    kept = weights > 0
    losses = cross_entropy(logits[kept].float(), tokens[:, 1:][kept], reduction="none")
    return _mean(losses, weights[kept])


def packed_loss(model: Any, batch: Sequence[Example]) -> torch.Tensor:
    """The rows as one tree, in which a shared prefix is computed once and nothing is padded.

    The chat template's preamble is often longer than the row itself. Each token sees only its
    ancestors, at its own position, so the model must mix tokens by attention alone.
    """
    nodes: dict[tuple[int, int], int] = {}  # (parent, token) -> place in the sequence
    sources, targets, weights = [], [], []
    for example in batch:
        node = -1
        for (token, target), weight in zip(pairwise(example.tokens), example.weights, strict=True):
            node = nodes.setdefault((node, token), len(nodes))
            if weight:
                sources.append(node)
                targets.append(target)
                weights.append(weight)
    # A long row, as under an agent's system prompt, would be paid for again on every padded line.
    if len(nodes) > MAX_PACKED_TOKENS + max(len(example.tokens) for example in batch):
        return padded_loss(model, batch)

    length = len(nodes) + -len(nodes) % _LENGTH_STEP
    tokens = torch.zeros(length, dtype=torch.long)
    sees = torch.eye(length, dtype=torch.bool)
    for (parent, token), node in nodes.items():
        tokens[node] = token
        if parent >= 0:
            sees[node] |= sees[parent]
    kept, rows = torch.unique(torch.tensor(sources), return_inverse=True)
    logits = model(
        input_ids=tokens[None],
        position_ids=sees.sum(1)[None] - 1,
        attention_mask=torch.where(sees, 0, -torch.inf).to(model.dtype)[None, None],
        logits_to_keep=kept,
        use_cache=False,
    ).logits[0]
    losses = -logits.float().log_softmax(-1)[rows, torch.tensor(targets)]
    return _mean(losses, torch.tensor(weights))


def _mean(losses: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return (losses * weights).sum() / weights.sum()
