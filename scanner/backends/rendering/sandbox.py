"""Jinja2's sandbox, set up as transformers sets it up. Only child processes may use it."""

import contextlib
import datetime
import json
import random
import re
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from jinja2 import Template, TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import missing

from convert.children.timer import OutOfTime, processor_limit
from scanner.backends.rendering.limits import (
    COMPILE_SECONDS,
    MAX_ADDED_CHARS,
    RENDER_SECONDS,
    TOOLS_GROWTH,
    TemplateFailed,
)

_REASON_CHARS = 200  # a template writes its own error messages, at any length
# Each system's strftime knows only one spelling of a number without padding, as in "%-d".
_UNPADDED = re.compile(r"%%|%[-#]([A-Za-z])")


class Runaway(TemplateFailed):
    """The template ran out of time, memory or output."""


class _Generation(Extension):
    """`{% generation %}` marks the assistant's text for training, and renders as its body."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope(body, lineno=line)


class Clock:
    """`strftime_now`, stopped at the given date."""

    def __init__(self, date: datetime.date) -> None:
        self._date = date

    def __call__(self, format: str) -> str:
        return self._date.strftime(_UNPADDED.sub(self._unpadded, format))

    def _unpadded(self, field: re.Match[str]) -> str:
        return self._date.strftime(f"%{field[1]}").lstrip("0 ") or "0" if field[1] else field[0]


class _Context(Context):
    def resolve_or_missing(self, key: str) -> Any:
        value = super().resolve_or_missing(key)
        if value is missing and isinstance(self.environment, Sandbox):
            self.environment.unset[key] = None
        return value


class Sandbox(ImmutableSandboxedEnvironment):
    context_class = _Context

    def __init__(self) -> None:
        # The optimizer would evaluate the template's constant expressions while compiling.
        super().__init__(
            trim_blocks=True,
            lstrip_blocks=True,
            optimized=False,
            extensions=[_Generation, loopcontrols],
        )
        self.unset: dict[str, None] = {}  # the variables that were asked for, and not given
        self.filters["tojson"] = _tojson
        self.globals["raise_exception"] = _raise_exception

    def build(self, source: str | nodes.Template) -> Template:
        with bounded(COMPILE_SECONDS):
            return self.from_string(source)


def render(template: Template, variables: Mapping[str, Any], date: datetime.date) -> str:
    limit = MAX_ADDED_CHARS + len(repr(variables.get("messages")))
    limit += TOOLS_GROWTH * len(repr(tools)) if (tools := variables.get("tools")) else 0
    pieces: list[str] = []
    length = 0
    random.seed(date.toordinal())  # the `random` filter must not make a scan unrepeatable
    with bounded(RENDER_SECONDS):
        for piece in template.generate(variables, strftime_now=Clock(date)):
            length += len(piece)
            if length > limit:
                raise Runaway(f"it adds more than {MAX_ADDED_CHARS:,} characters to a prompt")
            pieces.append(piece)
        # A string escape can spell half of a surrogate pair, which is not text.
        return "".join(pieces).encode().decode()


@contextlib.contextmanager
def bounded(seconds: float) -> Iterator[None]:
    """Limit processor time, and turn whatever a template can raise into `TemplateFailed`."""
    try:
        with processor_limit(seconds):
            yield
    except TemplateFailed:
        raise
    except OutOfTime:
        raise Runaway(f"it was still running after {seconds:g} s of processor time") from None
    except MemoryError:
        raise Runaway("it ran out of memory") from None
    except RecursionError:
        raise Runaway("it nests or calls itself without end") from None
    except OverflowError:
        raise Runaway("it asks for a range or a number that is too large") from None
    except Exception as error:
        line = f" on line {error.lineno}" if hasattr(error, "lineno") else ""
        said = str(error)[:_REASON_CHARS]
        raise TemplateFailed(f"it raised {type(error).__name__}{line} ({said!r})") from None


def _raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)


def _tojson(
    value: object,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Jinja2's own `tojson` escapes HTML, which no model was trained on."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )
