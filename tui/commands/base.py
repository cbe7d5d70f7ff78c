"""`loopscan base`"""

from pathlib import Path
from typing import Annotated

import typer

from tui.commands import options
from tui.plain.console import say


def base(
    model: Annotated[
        str, typer.Argument(metavar="BASE", help="A hub id, or a folder of safetensors.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")
    ],
    offline: options.Offline = None,
) -> None:
    """Save the part of a base that a scan reads, to carry to a machine with no network."""
    from rich.filesize import decimal

    from convert.model import ModelSpec
    from convert.obtaining.bases import save_part
    from convert.shell import quote
    from tui.commands.stopping import watching
    from tui.config import with_flags

    spec, out = (
        ModelSpec(source=model, offline=with_flags(offline=offline).offline),
        output.expanduser(),
    )
    with watching() as watcher:
        name = save_part(spec, out, watcher)
    say(f"Wrote {output} ({decimal(out.stat().st_size)}), which is part of {name}.")
    say(
        ("Next:", "bold"), f"Carry it over, and run `loopscan scan MODEL --base {quote(out.name)}`."
    )
