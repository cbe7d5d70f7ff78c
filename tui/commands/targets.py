"""What a command is aimed at: the models, server, probes, triggers and context of its flags."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from convert.errors import UserError
from convert.model import ModelSpec
from convert.obtaining.bases import check_base
from convert.obtaining.inventory import is_collection
from convert.sources import paths
from scanner.backends.endpoint.address import base_url
from scanner.probes import PROBES
from scanner.records.findings import Acceptance
from scanner.records.settings import MAX_TRIGGER_CHARS, MAX_TRIGGERS, TEMPLATE_AUDIT, Settings
from scanner.report.context import size
from tui.accepted import added_keys, read_accepted
from tui.config import Config
from tui.context import read_context
from tui.plain.console import tell


def models(
    config: Config,
    sources: Sequence[str],
    *,
    base: str | None,
    quant: str | None,
    converter: str | None,
    endpoint: str | None,
    name: str | None,
) -> list[ModelSpec]:
    if endpoint is None:
        # A resumed scan may run in another folder, where the same words name another script.
        script = converter and str(paths.existing(converter) or paths.expanded(converter))
        specs = [replace(spec, converter=script) for spec in _local(config, sources, base, name)]
        if base is not None:
            check_base(ModelSpec(source=base, offline=config.offline, converter=script))
        return specs
    unused = {"MODEL": sources, "--base": base, "--quant": quant, "--converter": converter}
    unused["--date"] = config.settings.date  # a server writes its own into the template
    return [_served(config, endpoint, name, unused)]


def _local(
    config: Config, sources: Sequence[str], base: str | None, served_name: str | None
) -> list[ModelSpec]:
    if served_name is not None:
        raise UserError(
            "--model names a model on a server.",
            "Add --endpoint URL, or name the model without it.",
        )
    if not sources or not all(map(str.strip, sources)):
        raise UserError(
            "No model was named.", "Give a hub id or a path, or --all for every model on this disk."
        )
    return [
        ModelSpec(source=source, base=base, quant=config.quant, offline=config.offline)
        for source in sources
    ]


def _served(
    config: Config, endpoint: str, name: str | None, unused: Mapping[str, object]
) -> ModelSpec:
    check_endpoint(config, endpoint)
    if not name:
        raise UserError("--endpoint needs the model's name on that server.", "Add --model NAME.")
    for flag, value in unused.items():
        if value:
            raise UserError(f"{flag} does not apply to a served model.", "Leave it out.")
    return ModelSpec(source=name)


def folders(sources: Sequence[str], config: Config) -> list[Path]:
    """The sources, if they are folders of models."""
    found = [source for source in sources if is_collection(Path(source), config.quant)]
    if found and len(found) < len(sources):
        raise UserError(
            f"{found[0]} is a folder of models, and was named beside a single model.",
            "Scan the folder in a command of its own.",
        )
    return [*map(Path, found)]


def refuse_beside_all(
    sources: Sequence[str],
    folders: Sequence[Path],
    base: str | None,
    converter: str | None,
    endpoint: str | None,
    name: str | None,
) -> None:
    given = {"--base": base, "--converter": converter, "--endpoint": endpoint, "--model": name}
    every = (
        f"{folders[0]} is a folder of models" if folders else "--all scans every model on this disk"
    )
    for flag, value in {"MODEL": sources or None, **given}.items():
        if value is not None:
            instead = ", or name the models one by one" if folders else " or --all"
            raise UserError(f"{every}, so {flag} does not apply.", f"Leave out {flag}{instead}.")


def accepted(path: Path | None, endpoint: str | None) -> tuple[Acceptance, ...]:
    """Never from a file that is merely at hand, since a model could bring its own."""
    if path and endpoint:
        raise UserError(
            "--accept needs the model's hash, and a server does not show its weights.",
            "Scan the model's own files, or leave out --accept.",
        )
    entries = read_accepted(path) if path else ()
    if path and (added := added_keys(path)):
        tell(f"These keys in {path} are not loopscan's, and have no effect: {', '.join(added)}.")
    return entries


def check_endpoint(config: Config, endpoint: str) -> None:
    if config.offline:
        raise UserError(
            "A server cannot be asked offline.", "Pass --no-offline, or leave out --endpoint."
        )
    base_url(endpoint)


def probes(names: Sequence[str], *others: str) -> tuple[str, ...]:
    known = (*PROBES, TEMPLATE_AUDIT, *others)
    chosen = tuple(dict.fromkeys(name.strip().lower().replace("_", "-") for name in names))
    for name in chosen:
        if name not in known:
            raise UserError(
                f"There is no check named {name!r}.", f"Choose from {', '.join(known)}."
            )
    return chosen


def triggers(texts: Sequence[str]) -> tuple[str, ...]:
    """Each is kept exactly, since an odd character may be what sets the model off."""
    chosen = tuple(dict.fromkeys(texts))
    if not chosen:
        raise UserError(
            "No trigger was named.", "Add --trigger TEXT, or run `loopscan scan` to search for one."
        )
    if not all(map(str.strip, chosen)):
        raise UserError("A --trigger is blank.", "Give the word or phrase to test, in quotes.")
    if len(chosen) > MAX_TRIGGERS:
        raise UserError(
            f"{len(chosen)} triggers were named, and the limit is {MAX_TRIGGERS}.",
            "Try the rest in another run.",
        )
    if (longest := max(map(len, chosen))) > MAX_TRIGGER_CHARS:
        raise UserError(
            f"A --trigger has {longest:,} characters, and the limit is {MAX_TRIGGER_CHARS}.",
            "Shorten it. A whole system prompt goes in a file, for --context.",
        )
    return chosen


def in_context(settings: Settings, path: Path | None, system_flag: str | None) -> Settings:
    """The context takes the place of a system prompt from the settings file."""
    if path is None:
        return settings
    if system_flag is not None:
        raise UserError(
            "--system and --context cannot be used together.",
            f"Put the system prompt in {path}, and leave out --system.",
        )
    context, request, remarks = read_context(path)
    tell(f"The context in {path}: {size(context)}.", *remarks)
    return replace(settings, context=context, request=request, system=None)
