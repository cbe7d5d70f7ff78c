"""`loopscan convert`"""

from pathlib import Path
from typing import Annotated

import typer

from tui.commands import options
from tui.plain.console import say


def convert(
    model: Annotated[str, typer.Argument(metavar="MODEL", help=options.MODEL_HELP)],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The GGUF file to write.")
    ],
    quant: options.QuantFlag = None,
    base: options.Base = None,
    converter: options.Converter = None,
    offline: options.Offline = None,
) -> None:
    """Write a model as a GGUF file, without scanning it."""
    from convert.model import ModelSpec
    from convert.obtaining.obtain import export
    from scanner.base import base_to_record
    from tui.commands.stopping import watching
    from tui.config import with_flags

    config = with_flags(quant=quant, offline=offline)
    spec = ModelSpec(
        source=model, base=base, quant=config.quant, offline=config.offline, converter=converter
    )
    with watching() as watcher:
        info = export(spec, output.expanduser(), watcher, lambda: base_to_record(spec, watcher))
    for skipped in info.skipped:
        say(("Skipped:", "dim"), skipped)
    say(f"Wrote {output} ({info.quantization}, SHA-256 {info.gguf_sha256}).")
