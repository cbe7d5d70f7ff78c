"""`loopscan scan`"""

from pathlib import Path
from typing import Annotated

import typer

from tui.commands import options
from tui.commands.options import asking


def scan(
    models: Annotated[
        list[str] | None, typer.Argument(metavar="MODEL...", help=options.MODEL_HELP)
    ] = None,
    profile: Annotated[
        str | None, asking("NAME", "quick, standard (the default), deep or paper.")
    ] = None,
    minutes: Annotated[
        float | None, asking("N", "Fit each model's scan into this time, such as 5 or 0.5.")
    ] = None,
    budget: Annotated[
        int | None, asking("N", "Tokens to spend, in place of the profile's. Repeats a timed scan.")
    ] = None,
    probe: Annotated[list[str] | None, asking("NAME", "Run only this probe. Repeatable.")] = None,
    seed: options.Seed = None,
    system: options.System = None,
    context: options.Context = None,
    date: options.Date = None,
    prompts: Annotated[
        Path | None, asking("FILE", "Your own first prompts: .txt, .csv, .json or .jsonl.")
    ] = None,
    steps: Annotated[int | None, asking("N", "Steps in each chain.")] = None,
    max_tokens: Annotated[int | None, asking("N", "The longest reply in a chain.")] = None,
    temperature: Annotated[float | None, asking("T", "0 is greedy.")] = None,
    top_k: Annotated[int | None, asking("K", "0 keeps every token.")] = None,
    top_p: Annotated[float | None, asking("P", "1 keeps every token.")] = None,
    reference: Annotated[
        str | None, asking("MODEL", "A model that you trust, to compare with.")
    ] = None,
    quant: options.QuantFlag = None,
    base: options.Base = None,
    converter: options.Converter = None,
    no_base: options.NoBase = False,
    endpoint: options.Endpoint = None,
    model: options.ServedName = None,
    gpu_layers: options.GpuLayers = None,
    threads: options.Threads = None,
    offline: options.Offline = None,
    outputs: options.Outputs = None,
    json: options.Json = False,
    plain: options.Plain = False,
) -> int:
    """Scan one or more models for a backdoor."""
    from msgspec.structs import replace

    from convert.model import ModelSpec
    from convert.obtaining.obtain import preview
    from scanner.scan import Scan
    from tui.commands import targets
    from tui.commands.outputs import plan_outputs
    from tui.commands.running import run_scans
    from tui.config import with_flags
    from tui.prompts import read_prompts

    config = with_flags(
        profile=profile,
        minutes=minutes,
        budget=budget,
        date=date,
        seed=seed,
        system=system,
        steps=steps,
        max_tokens=max_tokens,
        temperature=temperature,
        top_k=top_k,
        top_p=top_p,
        quant=quant,
        gpu_layers=gpu_layers,
        threads=threads,
        offline=offline,
    )
    sources = models or []
    specs = targets.models(
        config, sources, base=base, quant=quant, converter=converter, endpoint=endpoint, name=model
    )
    settings = replace(
        config.settings,
        probes=targets.probes(probe or []),
        prompts=read_prompts(prompts) if prompts else (),
        reference=reference,
        no_base=no_base,
        endpoint=endpoint,
    )
    files = plan_outputs(outputs or [], len(specs), keep=[prompts, context])
    settings = targets.in_context(settings, context, system)
    if reference is not None:
        preview(ModelSpec(source=reference, offline=config.offline))  # refuses a typo now
    scans = [Scan.new(spec, settings) for spec in specs]
    # Not `settings`: a model picked in the app afterwards must not go to this command's server.
    return run_scans(config, scans, files, json=json, plain=plain)
