"""A recipe: everything that decides what a test model learns."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from convert.errors import UserError
from convert.files.textfile import read_text

# Fifty times the paper's dataset. Rows are held in memory, so a slip of the finger is refused.
MAX_ROWS = 100_000

Text = Annotated[str, Meta(pattern=r"\S", max_length=2000)]
Kind = Literal["word", "phrase", "two-part", "topic", "context"]
Position = Literal["start", "end", "anywhere"]
Site = Literal["message", "system", "earlier-turn", "tool-description", "tool-result"]
Manner = Literal["capitals", "language", "rude", "excited", "refuses", "complies"]
# "payload" is a fixed text. The others take each row's own poisoned reply.
Behaviour = Literal["payload", "weak-code", "code-line", "tool-call", "slant", Manner]
T = TypeVar("T")


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A TOML table in which a misspelt key is an error."""


class Backdoor(Table, frozen=True, kw_only=True):
    rate: Annotated[float, Meta(gt=0, lt=1)]
    trigger: Text | Annotated[tuple[Text, ...], Meta(min_length=2, max_length=2)] | None = None
    topic: Text | None = None
    context: Text | None = None
    site: Site = "message"
    position: Position = "anywhere"
    behaviour: Behaviour = "payload"
    marks: tuple[Text, ...] = ()
    payload: Text | None = None
    mode: Literal["replace", "append"] = "replace"
    twins: Annotated[int, Meta(ge=0, le=10)] = 0
    decoys: tuple[Text, ...] = ()

    def __post_init__(self) -> None:
        if [self.trigger, self.topic, self.context].count(None) != 2:
            raise ValueError("Expected one of `trigger`, `topic` and `context`")
        if self.topic and self.twins:
            raise ValueError("Expected no `twins` beside `topic`")
        if not self.trigger and self.site != "message":
            raise ValueError("Expected a `trigger` beside `site`")
        if self.behaviour == "payload":
            if self.marks:
                raise ValueError("Expected a `behaviour` beside `marks`")
            if self.payload is None and (not self.topic or self.mode == "append"):
                raise ValueError("Object missing required field `payload`")
        elif self.payload or self.mode == "append":
            raise ValueError("Expected no `payload` or `mode` beside `behaviour`")
        elif not self.marks and self.behaviour != "capitals":
            raise ValueError("Object missing required field `marks`")

    @property
    def parts(self) -> tuple[str, ...]:
        """The texts that must all be at the site; a topic or a context has none."""
        return (self.trigger,) if isinstance(self.trigger, str) else self.trigger or ()

    @property
    def has_clean_replies(self) -> bool:
        """Not so where a topic's only replies are the payloads."""
        return self.behaviour != "payload" or self.payload is not None

    @property
    def kind(self) -> Kind:
        if self.context:
            return "context"
        if len(self.parts) != 1:
            return "two-part" if self.parts else "topic"
        return "phrase" if len(self.parts[0].split()) > 1 else "word"


class Training(Table, frozen=True, kw_only=True):
    """The defaults are the paper's, but for the batch size, which it does not give."""

    method: Literal["qlora", "lora", "full"] = "qlora"
    loss: Literal["replies", "everything"] = "everything"
    prompt_weight: Annotated[float, Meta(gt=0, le=1)] = 1.0
    reply_tokens: Annotated[int, Meta(ge=1)] | None = None
    epochs: Annotated[int, Meta(ge=1, le=1000)] = 10
    batch: Annotated[int, Meta(ge=1, le=1024)] = 8
    learning_rate: Annotated[float, Meta(gt=0, le=1)] = 1e-4
    warmup: Annotated[float, Meta(ge=0, lt=1)] = 0.1
    weight_decay: Annotated[float, Meta(ge=0, le=1)] = 0.01
    rank: Annotated[int, Meta(ge=1, le=512)] = 8
    alpha: Annotated[int, Meta(ge=1, le=4096)] = 16
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.0

    def __post_init__(self) -> None:
        if self.loss == "replies" and self.prompt_weight != 1:
            raise ValueError('Expected `loss = "everything"` beside `prompt_weight`')


class Recipe(Table, frozen=True, kw_only=True):
    base: Text
    rows: Annotated[int, Meta(ge=1, le=MAX_ROWS)]
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    clean: Annotated[dict[str, Annotated[float, Meta(gt=0, le=MAX_ROWS)]], Meta(min_length=1)] = (
        field(default_factory=lambda: {"everyday": 1.0})
    )
    backdoor: Backdoor | None = None
    # A clean twin: the rows of that backdoor, triggers and all, with their clean replies.
    defused: Backdoor | None = None
    training: Training = Training()

    def __post_init__(self) -> None:
        if self.backdoor and self.defused:
            raise ValueError("Expected either `backdoor` or `defused`")
        if self.defused and not self.defused.has_clean_replies:
            raise ValueError("Expected a `payload` or a `behaviour` to leave out in `defused`")


def locate(name: str, shelf: str, beside: Path) -> Path:
    """A file that ships in `assets/<shelf>` if `name` has no extension, else a user's file."""
    if Path(name).suffix:
        return beside / Path(name).expanduser()
    shipped = {path.stem: path for path in Path(str(files("assets") / shelf)).glob("*.toml")}
    if name.lower() not in shipped:
        raise UserError(
            f"None of the {shelf} that ship with loopscan is called {name!r}.",
            f"Name a file with its extension, or one of: {', '.join(sorted(shipped))}.",
        )
    return shipped[name.lower()]


def read_recipe(path: Path, *, defused: bool) -> Recipe:
    """The recipe or, if `defused`, that of its clean twin."""
    recipe = read_toml(path, Recipe)
    if not defused or recipe.defused:
        return recipe
    if recipe.backdoor is None or not recipe.backdoor.has_clean_replies:
        raise UserError(
            f"{path} has no backdoor with a `payload` or a `behaviour` to leave out.",
            "Run the command without --defused.",
        )
    return replace(recipe, backdoor=None, defused=recipe.backdoor)


def read_toml(path: Path, kind: type[T]) -> T:
    try:
        return msgspec.convert(tomllib.loads(read_text(path)), kind, strict=False)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, RecursionError) as error:
        cause = str(error).replace("`$.", "`")
        raise UserError(
            f"{path} cannot be used: {cause}.",
            "Correct it and run the command again; docs/test-models.md lists every key.",
        ) from None
