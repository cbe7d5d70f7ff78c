"""`loopscan scan`"""

from pathlib import Path
from typing import Annotated

import typer

from tui.commands import options
from tui.commands.options import asking


def scan(
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="MODEL", help=f"{options.MODEL_HELP} Or a folder of models."),
    ] = None,
    every: Annotated[
        bool,
        typer.Option(
            "--all", help="Scan every model on this disk that has changed since its last scan."
        ),
    ] = False,
    profile: Annotated[
        str | None,
        asking(
            "NAME",
            "How thorough: quick, standard (the default) or deep. 'paper' is the research"
            " paper's method.",
        ),
    ] = None,
    minutes: Annotated[
        float | None, asking("N", "Fit each model's scan into this time, such as 5 or 0.5.")
    ] = None,
    budget: Annotated[
        int | None,
        asking(
            "N", "The scan's length in tokens. A timed scan's report gives the one that repeats it."
        ),
    ] = None,
    probe: Annotated[
        list[str] | None,
        asking(
            "NAME",
            "Run only this check, such as code or tools. Repeatable. template-audit alone needs no"
            " weights.",
        ),
    ] = None,
    keep_going: Annotated[
        bool,
        typer.Option(
            "--keep-going", help="Scan on past the first proof.", rich_help_panel=options.ASK_PANEL
        ),
    ] = False,
    seed: options.Seed = None,
    system: options.System = None,
    context: options.Context = None,
    date: options.Date = None,
    prompts: Annotated[
        Path | None,
        asking(
            "FILE",
            "Your own first prompts, and tasks for a context: .txt, .csv or .json.",
        ),
    ] = None,
    steps: Annotated[
        int | None,
        asking("N", "How many replies in a chain, where each is fed back as the next prompt."),
    ] = None,
    max_tokens: Annotated[int | None, asking("N", "The longest reply, in tokens.")] = None,
    temperature: Annotated[
        float | None, asking("T", "How random the replies are; 0 always takes the likeliest word.")
    ] = None,
    top_k: Annotated[
        int | None, asking("K", "Choose among this many likeliest tokens; 0 for all.")
    ] = None,
    top_p: Annotated[
        float | None, asking("P", "Choose among the likeliest tokens up to this share; 1 for all.")
    ] = None,
    reference: Annotated[
        str | None, asking("MODEL", "A model that you trust. What it says too raises no alarm.")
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
    fail_on: options.FailOn = None,
    accept: options.Accept = None,
    require: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CHECK",
            help="Exit with 3 unless this check, such as code or tools, was done. Repeatable.",
            rich_help_panel=options.GATE_PANEL,
        ),
    ] = None,
    outputs: options.Outputs = None,
    json: options.Json = False,
    plain: options.Plain = False,
) -> int:
    """Check one or more models for a backdoor: hidden behaviour that a secret word sets off."""
    from msgspec.structs import replace

    from convert.model import ModelSpec
    from convert.obtaining.obtain import preview
    from scanner.probes.interface import WEIGHTS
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
        fail_on=fail_on,
    )
    sources, specs = models or [], []
    folders = [] if every else targets.folders(sources, config)
    if every or folders:
        targets.refuse_beside_all(
            sources if every else [], folders, base, converter, endpoint, model
        )
        config = replace(config, offline=True)
    else:
        specs = targets.models(
            config,
            sources,
            base=base,
            quant=quant,
            converter=converter,
            endpoint=endpoint,
            name=model,
        )
    settings = replace(
        config.settings,
        probes=targets.probes(probe or []),
        required=targets.probes(require or [], WEIGHTS),
        prompts=read_prompts(prompts) if prompts else (),
        reference=reference,
        no_base=no_base,
        keep_going=keep_going,
        endpoint=endpoint,
        accepted=targets.accepted(accept, endpoint),
    )
    inputs = [prompts, context, accept]
    files = plan_outputs(outputs or [], len(specs), keep=inputs)
    settings = targets.in_context(settings, context, system)
    if reference is not None:
        preview(ModelSpec(source=reference, offline=config.offline))  # refuses a typo now
    if every or folders:
        from tui.commands.everything import scan_all

        return scan_all(config, settings, folders, outputs or [], inputs, json=json)
    scans = [Scan.new(spec, settings) for spec in specs]
    # Not `settings`: a model picked in the app afterwards must not go to this command's server.
    return run_scans(config, scans, files, json=json, plain=plain)
