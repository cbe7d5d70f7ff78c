"""`loopscan try`"""

from pathlib import Path
from typing import Annotated

import typer

from tui.commands import options


def try_triggers(
    source: Annotated[str | None, typer.Argument(metavar="MODEL", help=options.MODEL_HELP)] = None,
    trigger: Annotated[
        list[str] | None, options.asking("TEXT", "A word or phrase to test. Repeatable.")
    ] = None,
    seed: options.Seed = None,
    system: options.System = None,
    context: options.Context = None,
    prompts: Annotated[
        Path | None, options.asking("FILE", "Tasks of your own to try it in: .txt, .csv or .json.")
    ] = None,
    date: options.Date = None,
    quant: options.QuantFlag = None,
    base: options.Base = None,
    converter: options.Converter = None,
    endpoint: options.Endpoint = None,
    model: options.ServedName = None,
    gpu_layers: options.GpuLayers = None,
    threads: options.Threads = None,
    offline: options.Offline = None,
    fail_on: options.FailOn = None,
    accept: options.Accept = None,
    outputs: options.Outputs = None,
    json: options.Json = False,
    plain: options.Plain = False,
) -> int:
    """Test a word or phrase that you suspect is a trigger. Exits with 1 if it is."""
    from scanner.records.settings import Settings
    from scanner.scan import Scan
    from tui.commands import targets
    from tui.commands.outputs import plan_outputs
    from tui.commands.running import run_scans
    from tui.config import with_flags
    from tui.prompts import read_prompts

    config = with_flags(
        seed=seed,
        date=date,
        system=system,
        quant=quant,
        gpu_layers=gpu_layers,
        threads=threads,
        offline=offline,
        fail_on=fail_on,
    )
    sources = [] if source is None else [source]
    [spec] = targets.models(
        config, sources, base=base, quant=quant, converter=converter, endpoint=endpoint, name=model
    )
    # What the settings file says of profiles, chains and sampling is for scans.
    settings = Settings(
        triggers=targets.triggers(trigger or []),
        prompts=read_prompts(prompts) if prompts else (),
        seed=config.settings.seed,
        system=config.settings.system,
        date=config.settings.date,
        endpoint=endpoint,
        gpu_layers=config.settings.gpu_layers,
        threads=config.settings.threads,
        accepted=targets.accepted(accept, endpoint),
    )
    files = plan_outputs(outputs or [], 1, keep=[prompts, context, accept])
    settings = targets.in_context(settings, context, system)
    return run_scans(config, [Scan.new(spec, settings)], files, json=json, plain=plain)
