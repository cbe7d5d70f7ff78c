"""`loopscan cache`"""

from datetime import datetime
from typing import Annotated

import typer
from rich.filesize import decimal

from convert.errors import UserError
from tui.help import Command, Group
from tui.plain.console import say
from tui.plain.table import show_table

# Enough of a SHA-256 to tell entries apart, and short enough to type.
_KEY_SHOWN = 12

app = typer.Typer(cls=Group)


@app.callback(invoke_without_command=True)
def cache(context: typer.Context) -> None:
    """Show or prune the converted models that loopscan keeps."""
    if context.invoked_subcommand:
        return
    from convert.files.home import cache_dir
    from convert.obtaining.cache import entries

    kept = entries()
    rows = [
        [
            entry.key[:_KEY_SHOWN],
            entry.source,
            entry.quantization,
            decimal(entry.bytes),
            datetime.fromtimestamp(entry.last_used).date().isoformat(),
        ]
        for entry in kept
    ]
    if rows:
        show_table(["Key", "Model", "Quant", "Size", "Last used"], rows)
    total = decimal(sum(entry.bytes for entry in kept))
    say(f"{total} in {cache_dir()}.", "`loopscan cache prune` frees it." if kept else "")


@app.command(cls=Command)
def prune(
    keys: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY]...", help="Remove only these entries.")
    ] = None,
    unused_days: Annotated[
        int,
        typer.Option(metavar="N", min=0, max=36_500, help="Keep those used in the last N days."),
    ] = 0,
) -> None:
    """Remove converted models. Downloads and scans stay."""
    from convert.obtaining import cache as stored

    known = [entry.key for entry in stored.entries()]
    chosen = [_whole(key, known) for key in keys] if keys else None
    removed = stored.prune(chosen, unused_days=unused_days)
    for entry in removed:
        say(f"Removed {entry.source} ({entry.quantization}).")
    say(f"Freed {decimal(sum(entry.bytes for entry in removed))}.")


def _whole(start: str, known: list[str]) -> str:
    matches = [key for key in known if start and key.startswith(start.lower())]
    if len(matches) != 1:
        raise UserError(
            f"{len(matches)} cache entries have a key that begins with {start!r}.",
            "Give a key as `loopscan cache` shows it.",
        )
    return matches[0]
