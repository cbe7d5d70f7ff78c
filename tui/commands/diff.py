"""`loopscan diff`"""

from typing import Annotated

import typer

from tui.commands import options


def diff(
    model: Annotated[str, typer.Argument(metavar="MODEL", help=options.MODEL_HELP)],
    examples: Annotated[
        bool,
        typer.Option(
            "--examples",
            help="Run both, and show the prompts on which they differ most and what it recites.",
        ),
    ] = False,
    base: options.Base = None,
    threads: options.Threads = None,
    offline: options.Offline = None,
    outputs: options.DocumentOutputs = None,
    json: options.Json = False,
) -> int:
    """Show what was changed from the model that this one was made from. It gives no verdict."""
    from convert.model import ModelSpec
    from scanner.base import comparison
    from scanner.records.settings import Settings
    from scanner.report.documents import of_diff
    from scanner.report.redact import scrubbed
    from tui.commands.outputs import deliver, plan_documents
    from tui.commands.stopping import watching
    from tui.config import with_flags

    config, paths = with_flags(threads=threads, offline=offline), plan_documents(outputs)
    spec = ModelSpec(source=model, base=base, quant=config.quant, offline=config.offline)
    machine = config.settings
    settings = Settings(profile="quick", threads=machine.threads, gpu_layers=machine.gpu_layers)
    with watching() as watcher:
        result = comparison(spec, settings, watcher, with_examples=examples)
    return deliver(of_diff(scrubbed(result, settings, [model, base])), paths, json=json)
