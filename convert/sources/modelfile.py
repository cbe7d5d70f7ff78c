"""A Modelfile, from which `ollama create` makes a model. Its values end where Ollama ends them."""

from collections.abc import Iterator

from msgspec import Struct

from convert.model import Message


class Modelfile(Struct, frozen=True):
    weights: str  # what FROM names
    adapter: str
    template: str | None
    system: str | None
    messages: tuple[Message, ...]


def is_modelfile(name: str) -> bool:
    """`Modelfile`, and the `Modelfile.q4` or `chat.modelfile` of those who keep several."""
    return "modelfile" in name.lower() and not name.lower().endswith(".md")


def parse(text: str) -> Modelfile:
    commands = list(_commands(iter(text.split("\n"))))
    last = {name: value for name, _, value in commands}
    messages = (Message(role, value) for name, role, value in commands if name == "message")
    files = (last.get("from", ""), last.get("adapter", ""))
    return Modelfile(*files, last.get("template"), last.get("system"), tuple(messages))


def _commands(lines: Iterator[str]) -> Iterator[tuple[str, str, str]]:
    """Each command, with the role of a message or the name of a parameter, and its value."""
    for line in lines:
        name, rest = _first_word(line)
        if name and not name.startswith("#"):
            which, rest = _first_word(rest) if name in ("message", "parameter") else ("", rest)
            yield name, which, _value(rest, lines)


def _first_word(text: str) -> tuple[str, str]:
    word, rest, *_ = (*text.split(maxsplit=1), "", "")
    return word.lower(), rest


def _value(start: str, lines: Iterator[str]) -> str:
    """A quoted value runs on to the first line that ends in its quotes."""
    quotes = next((mark for mark in ('"""', '"') if start.startswith(mark)), "")
    taken = [start.removeprefix(quotes)]
    while not taken[-1].rstrip().endswith(quotes) and (line := next(lines, None)) is not None:
        taken.append(line)
    return "\n".join(taken).rstrip().removesuffix(quotes)
