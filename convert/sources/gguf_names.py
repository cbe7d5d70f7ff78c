"""What the names of GGUF files say: quantization, split parts, and which are no models."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import PurePosixPath

from convert.errors import UserError

_PART = re.compile(r"(.*)-(\d{5})-of-(\d{5})(\.gguf)", re.IGNORECASE | re.DOTALL)
_TAG = re.compile(
    r"(?<![a-z0-9])(?:UD-)?(?:[IT]?Q\d(?:_[a-z0-9]{1,3}){1,3}|B?F16|FP16|F32|MXFP4)(?![a-z0-9])",
    re.IGNORECASE,
)
# The last are draft models, which only guess ahead for another. "-MTP-" marks a whole model.
_NO_MODEL = re.compile(
    r"(?i:mmproj|(^|[-_.])imatrix(_\w+)?\.gguf$|^mtp-|(^|[-_.])(eagle3|dflash|dspark)[-.])|[-_.]mtp-"
)
_SHOWN = 8  # choices named in one message


def is_gguf(name: str) -> bool:
    return name.lower().endswith(".gguf")


def tag(name: str) -> str | None:
    """The quantization that a name claims, such as Q4_K_M."""
    tags: list[str] = _TAG.findall(name)
    return tags[-1].upper() if tags else None


def family(name: str) -> str:
    """What the names of all quantizations and parts of one model have in common."""
    return _TAG.sub("", _PART.sub(r"\1\4", name)).lower()


def parts(name: str) -> list[str]:
    """Every part of the split file that `name` belongs to, or else `name` alone."""
    if not (split := _PART.fullmatch(name)) or not 0 < int(split[2]) <= int(split[3]):
        return [name]
    stem, _, count, suffix = split.groups()
    return [f"{stem}-{part:05}-of-{count}{suffix}" for part in range(1, int(count) + 1)]


def firsts(names: Iterable[str]) -> list[str]:
    """The first file of each GGUF among `names`. Only its header tells whether it is a model."""
    return sorted({_PART.sub(r"\1-00001-of-\3\4", name) for name in names if is_gguf(name)})


def models(names: Iterable[str]) -> list[str]:
    """Those that a user who names a repo or a folder may mean."""
    return [name for name in firsts(names) if not is_no_model(name)]


def is_no_model(name: str) -> bool:
    return bool(_NO_MODEL.search(PurePosixPath(name).name))


def tagged(names: Iterable[str], wanted: str) -> list[str]:
    """The models that a tag selects. Q4_K_XL also selects UD-Q4_K_XL, where there is no other."""
    tags = {name: tag(name) for name in models(names)}
    exact = [name for name in tags if tags[name] == wanted.upper()]
    return exact or [name for name in tags if tags[name] == f"UD-{wanted.upper()}"]


def selector(name: str, names: Collection[str]) -> str:
    """The shortest way to ask for this model: its tag if no other has it, or else its name."""
    claimed = tag(name)
    return claimed if claimed and tagged(names, claimed) == [name] else name


def choose(names: Collection[str], where: str, wanted: str | None, defaults: Sequence[str]) -> str:
    """The one model that has the tag `wanted`, or without one the first of `defaults`."""
    every = models(names)
    if wanted:
        chosen = tagged(names, wanted)
    else:
        chosen = next(filter(None, (tagged(names, default) for default in defaults)), every)
    if len(chosen) == 1:
        return chosen[0]
    offered = chosen or every
    shown = ", ".join(selector(name, names) if defaults else name for name in offered[:_SHOWN])
    more = f" and {len(offered) - _SHOWN} more" if len(offered) > _SHOWN else ""
    problem = "holds several GGUF models" if chosen else f"has no GGUF model tagged {wanted}"
    how = "Add one of these after a colon" if defaults else "Name one of its files"
    raise UserError(f"{where} {problem}.", f"{how}: {shown}{more}.")
