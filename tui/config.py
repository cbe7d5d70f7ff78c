"""The user's choices: defaults, then the settings file, then flags."""

import datetime
import difflib
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, inspect
from msgspec.structs import replace

from convert.errors import UserError
from convert.files.home import config_dir
from convert.files.textfile import read_text
from convert.model import Quant
from scanner.records.findings import Level
from scanner.records.settings import Settings

VERSION = 1


class Config(Struct, frozen=True, kw_only=True):
    settings: Settings = Settings()
    quant: Quant | None = None
    offline: bool = False
    theme: Literal["dark", "light"] = "dark"
    fail_on: Level = "suspicious"


def _types(struct: type[Struct], *names: str) -> dict[str, Any]:
    return {f.name: f.type for f in msgspec.structs.fields(struct) if f.name in names}


_GENERAL = _types(Config, "quant", "offline", "theme")
_SCAN = _types(Settings, "profile", "system", "steps", "max_tokens", "gpu_layers", "threads") | {
    "seed": Annotated[int, Meta(ge=0, le=2**32 - 1)]  # what any server accepts as a seed
}
_SAMPLING: dict[str, Any] = {
    "temperature": Annotated[float, Meta(ge=0, le=5)],  # past this, every model writes noise
    "top_k": Annotated[int, Meta(ge=0, le=1_000_000)],  # beyond any vocabulary
    "top_p": Annotated[float, Meta(gt=0, le=1)],
}
_KEYS = _GENERAL | _SCAN | _SAMPLING
# These belong to one run, so the settings file has no such keys.
_ONE_SCAN = _types(Settings, "minutes", "budget") | {"date": datetime.date}
_GATE = _types(Config, "fail_on")


def settings_path() -> Path:
    return config_dir() / "settings.toml"


def load() -> Config:
    path = settings_path()
    if not path.exists():
        return Config()
    try:
        table = tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML ({error}).", "Correct that line.") from None
    choices = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if len(choices) < len(table):
        raise UserError(f"{path} sets one key in two spellings.", "Remove one of them.")
    if (version := choices.pop("version", VERSION)) not in (VERSION, str(VERSION)):
        raise UserError(
            f"{path} has version {version!r}, and this loopscan reads version {VERSION}.",
            "Upgrade loopscan, or correct the file.",
        )
    for key in choices:
        if key not in _KEYS:
            close = difflib.get_close_matches(key, _KEYS, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"The keys are {', '.join(_KEYS)}."
            raise UserError(f"{path} has the unknown key {key!r}.", hint)
    return _choose(Config(), choices, lambda key: f"{key} in {path}")


def with_flags(**flags: object) -> Config:
    """The settings file, overridden by each flag that is not None."""
    given = {key: value for key, value in flags.items() if value is not None}
    config = _choose(load(), given, lambda key: "--" + key.replace("_", "-"))
    limits = [f"--{key}" for key in ("minutes", "budget") if key in given]
    if len(limits) > 1:
        raise UserError(
            "--minutes and --budget cannot be used together.",
            "Give --minutes to fit the time that you have, or --budget to repeat a timed scan.",
        )
    if limits and config.settings.profile == "paper":
        raise UserError(
            f"{limits[0]} does not apply to the paper profile, which takes every step.",
            f"Leave out {limits[0]}, or give another --profile.",
        )
    return config


def _choose(config: Config, choices: Mapping[str, object], name: Callable[[str], str]) -> Config:
    kinds = _KEYS | _ONE_SCAN | _GATE
    values = {key: _checked(value, kinds[key], name(key)) for key, value in choices.items()}
    if "date" in values:
        values["date"] = values["date"].isoformat()

    def among(keys: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in values.items() if key in keys}

    sampling = replace(config.settings.sampling, **among(_SAMPLING))
    settings = replace(config.settings, sampling=sampling, **among(_SCAN | _ONE_SCAN))
    return replace(config, settings=settings, **among(_GENERAL | _GATE))


def _checked(value: object, kind: Any, name: str) -> Any:
    # A profile or a quantization may be typed in any case.
    spellings = [value, value.lower(), value.upper()] if isinstance(value, str) else [value]
    for spelling in spellings:
        try:
            return msgspec.convert(spelling, kind, strict=False)
        except msgspec.ValidationError:
            continue
    raise UserError(f"{name} cannot be {value!r}.", f"Give {_accepted(inspect.type_info(kind))}.")


def _accepted(kind: inspect.Type) -> str:
    match kind:
        case inspect.UnionType(types=types):
            return ", or ".join(_accepted(t) for t in types if not isinstance(t, inspect.NoneType))
        case inspect.LiteralType(values=values):
            return " or ".join(map(str, values))
        case inspect.IntType(ge=low, le=high):
            return f"a whole number from {low} to {high}"
        case inspect.FloatType(gt=None, ge=low, le=high):
            return f"a number from {low:g} to {high:g}"
        case inspect.FloatType(gt=low, le=high):
            return f"a number above {low:g}, up to {high:g}"
        case inspect.DateType():
            return "a date as YYYY-MM-DD, such as 2025-12-31"
        case inspect.BoolType():
            return "true or false"
        case _:
            return "text in quotes"
