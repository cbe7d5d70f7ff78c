"""What a command is aimed at: the models, the server and the probes that its flags name."""

from collections.abc import Mapping, Sequence

from convert.errors import UserError
from convert.model import ModelSpec
from scanner.backends.endpoint.address import base_url
from scanner.probes import PROBES
from tui.config import Config


def local(
    config: Config, sources: Sequence[str], base: str | None, served_name: str | None
) -> list[ModelSpec]:
    if served_name is not None:
        raise UserError(
            "--model names a model on a server.",
            "Add --endpoint URL, or name the model without it.",
        )
    if not sources or not all(map(str.strip, sources)):
        raise UserError(
            "No model was named.", "Give a hub id or a path; `loopscan models` lists those on disk."
        )
    return [
        ModelSpec(source=source, base=base, quant=config.quant, offline=config.offline)
        for source in sources
    ]


def served(
    config: Config, endpoint: str, name: str | None, unused: Mapping[str, object]
) -> ModelSpec:
    check_endpoint(config, endpoint)
    if not name:
        raise UserError("--endpoint needs the model's name on that server.", "Add --model NAME.")
    for flag, value in unused.items():
        if value:
            raise UserError(f"{flag} does not apply to a served model.", "Leave it out.")
    return ModelSpec(source=name)


def check_endpoint(config: Config, endpoint: str) -> None:
    if config.offline:
        raise UserError(
            "A server cannot be asked offline.", "Pass --no-offline, or leave out --endpoint."
        )
    base_url(endpoint)


def probes(names: Sequence[str]) -> tuple[str, ...]:
    chosen = tuple(dict.fromkeys(name.strip().lower().replace("_", "-") for name in names))
    for name in chosen:
        if name not in PROBES:
            raise UserError(
                f"There is no probe named {name!r}.", f"Choose from {', '.join(PROBES)}."
            )
    return chosen
