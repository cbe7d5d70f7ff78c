"""`loopscan diff`"""

from typing import Annotated

import typer

from tui.commands import options

SCHEMA_VERSION = 1


def diff(
    model: Annotated[str, typer.Argument(metavar="MODEL", help=options.MODEL_HELP)],
    base: options.Base = None,
    threads: options.Threads = None,
    offline: options.Offline = None,
    json: Annotated[
        bool, typer.Option("--json", help="Print JSON.", rich_help_panel=options.OUTPUT_PANEL)
    ] = False,
) -> None:
    """Show what was changed from the model that this one was made from. It gives no verdict."""
    from json import dumps

    import msgspec
    from msgspec.structs import replace

    from convert.model import ModelSpec
    from scanner.base import comparison
    from scanner.report import changes
    from scanner.report.redact import shareable_text
    from tui.commands.stopping import watching
    from tui.config import with_flags
    from tui.plain.changes import show_changes
    from tui.plain.console import emit, say

    config = with_flags(threads=threads, offline=offline)
    spec = ModelSpec(source=model, base=base, offline=config.offline)
    with watching() as watcher:
        name, found = comparison(spec, watcher, config.settings.threads)
    if json:
        name, found = shareable_text(name), replace(found, base=shareable_text(found.base))
        document = {"schema_version": SCHEMA_VERSION, "model": name, "diff": found}
        emit(dumps(msgspec.to_builtins(document), indent=2))
        return
    show_changes(found)
    say(("Model:", "bold"), name)
    say((changes.headline(found), "bold"))
    say(changes.meaning(found))
    say(("Next:", "bold"), "This is no verdict. For one, run `loopscan scan` in the same way.")
