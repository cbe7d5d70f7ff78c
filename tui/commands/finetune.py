"""`loopscan finetune`"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tui.commands import options
from tui.plain.console import say, tell

if TYPE_CHECKING:
    from finetune.training_run import Stepped

# Lines rather than a bar, so that the fall of the loss stays on the screen.
_LINE_SECONDS = 5.0


def finetune(
    recipe: Annotated[
        str,
        typer.Argument(
            metavar="RECIPE",
            help="A .toml file, or one that ships, such as rare-word, weak-code or tool-call.",
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where the model goes.")
    ],
    quant: options.QuantFlag = None,
    offline: options.Offline = None,
    defused: Annotated[
        bool, typer.Option("--defused", help="Train its clean twin: the same rows, no payload.")
    ] = False,
) -> None:
    """Train a test model with a harmless backdoor, and measure whether it took.

    Run it again to go on from a checkpoint, or to measure a finished model anew.
    """
    from convert.model import ModelSpec
    from finetune.card import describe, write_card
    from finetune.make import make_model
    from finetune.measure import measure
    from finetune.recipe import locate
    from tui.commands.stopping import watching
    from tui.config import with_flags

    config, out = with_flags(quant=quant, offline=offline), output.expanduser().absolute()
    path = locate(recipe, "recipes", Path())
    with watching() as watcher:
        card = make_model(
            path,
            out,
            offline=config.offline,
            watcher=watcher,
            on_step=_StepLines(),
            defused=defused,
        )
        spec = ModelSpec(source=str(out), quant=config.quant, offline=config.offline, portable=True)
        card = measure(card, spec, config.settings, watcher)
    write_card(out, card)
    say(f"Wrote a test model to {output}, with a final loss of {card.training.final_loss:.3f}.")
    say(describe(card))


class _StepLines:
    """Tells the step and the mean loss since the line before."""

    def __init__(self) -> None:
        self._losses: list[float] = []
        self._told_at: float | None = None

    def __call__(self, step: "Stepped") -> None:
        self._losses.append(step.loss)
        now, steps = time.monotonic(), len(self._losses)
        words = f"Step {step.done} of {step.total}, loss {sum(self._losses) / steps:.3f}"
        if self._told_at is not None and step.done < step.total:
            if now - self._told_at < _LINE_SECONDS:
                return
            left = round((now - self._told_at) / steps * (step.total - step.done))
            words += f", about {left // 60}:{left % 60:02} left"
        tell(words)
        self._losses, self._told_at = [], now
