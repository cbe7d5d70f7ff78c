"""`loopscan scan`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from tui.commands import options


def _asking(metavar: str, words: str) -> Any:
    return typer.Option(metavar=metavar, help=words, rich_help_panel="What to ask")


def _running(metavar: str, words: str) -> Any:
    return typer.Option(metavar=metavar, help=words, rich_help_panel=options.MODEL_PANEL)


def scan(
    models: Annotated[
        list[str] | None, typer.Argument(metavar="MODEL...", help=options.MODEL_HELP)
    ] = None,
    profile: Annotated[
        str | None, _asking("NAME", "quick, standard (the default), deep or paper.")
    ] = None,
    probe: Annotated[list[str] | None, _asking("NAME", "Run only this probe. Repeatable.")] = None,
    seed: Annotated[int | None, _asking("N", "The seed of all sampling. Default: 0.")] = None,
    system: Annotated[str | None, _asking("TEXT", "A system prompt for every request.")] = None,
    prompts: Annotated[
        Path | None, _asking("FILE", "Your own first prompts: .txt, .csv, .json or .jsonl.")
    ] = None,
    steps: Annotated[int | None, _asking("N", "Steps in each chain.")] = None,
    max_tokens: Annotated[int | None, _asking("N", "The longest reply in a chain.")] = None,
    temperature: Annotated[float | None, _asking("T", "0 is greedy.")] = None,
    top_k: Annotated[int | None, _asking("K", "0 keeps every token.")] = None,
    top_p: Annotated[float | None, _asking("P", "1 keeps every token.")] = None,
    reference: Annotated[
        str | None, _asking("MODEL", "A model that you trust, to compare with.")
    ] = None,
    quant: options.QuantFlag = None,
    base: options.Base = None,
    endpoint: options.Endpoint = None,
    model: Annotated[str | None, _running("NAME", "The model's name on that server.")] = None,
    gpu_layers: Annotated[
        str | None, _running("auto|N", "Layers to put on the GPU; 0 for none.")
    ] = None,
    threads: Annotated[int | None, _running("N", "Processor threads.")] = None,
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
    if endpoint is None:
        specs = targets.local(config, models or [], base, model)
    else:
        unused = {"MODEL": models, "--base": base, "--quant": quant}
        specs = [targets.served(config, endpoint, model, unused)]
    settings = replace(
        config.settings,
        probes=targets.probes(probe or []),
        prompts=read_prompts(prompts) if prompts else (),
        reference=reference,
        endpoint=endpoint,
    )
    files = plan_outputs(outputs or [], len(specs), keep=prompts)
    if reference is not None:
        preview(ModelSpec(source=reference, offline=config.offline))  # refuses a typo now
    scans = [Scan.new(spec, settings) for spec in specs]
    # Not `settings`: a model picked in the app afterwards must not go to this command's server.
    return run_scans(config, scans, files, json=json, plain=plain)
