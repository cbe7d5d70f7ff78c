"""The command that scans a model through the running Ollama. Nothing here connects to it."""

import os
from urllib.parse import urlsplit

from convert.model import ModelInfo
from convert.shell import quote

PREFIX = "ollama:"
# Ollama's name for a base would leave out the adapter, which is the suspect.
WITH_ADAPTER = (
    "add the adapter to that base with ADAPTER in a Modelfile, run `ollama create`, and scan the "
    "new model through Ollama, with --endpoint"
)
_PORT = 11434
_SCHEME_PORTS = {"http": 80, "https": 443}
# A server that listens on every address cannot be called at that one on Windows.
_CALLED_AT = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


def setting(name: str) -> str:
    """A variable as Ollama reads it. cmd.exe leaves the quotes in a value."""
    return os.environ.get(name, "").strip().strip("\"'").strip()


def command(source: str) -> str:
    name = source.removeprefix(PREFIX)
    model = f"--model{'=' if name.startswith('-') else ' '}{quote(name)}"
    return f"loopscan scan --endpoint {quote(_address())} {model}"


def advice(source: str) -> str:
    """The next step for a model whose files llama.cpp cannot run."""
    return f"Start Ollama, and scan it there: `{command(source)}`."


def advice_for(info: ModelInfo) -> str | None:
    """The same, if the weights of the model are Ollama's."""
    if info.source.startswith(PREFIX):
        return advice(info.source)
    return f"Instead, {WITH_ADAPTER}." if (info.base or "").startswith(PREFIX) else None


def _address() -> str:
    scheme, _, rest = setting("OLLAMA_HOST").rpartition("://")
    if rest.partition("/")[0].count(":") > 1 and "[" not in rest:
        rest = f"[{rest}]"  # a bare IPv6 address
    try:
        url = urlsplit(f"//{rest}")
    except ValueError:
        url = urlsplit("")
    try:
        port = url.port
    except ValueError:
        port = None
    host = _CALLED_AT.get(url.hostname or "", url.hostname or "")
    host = f"[{host}]" if ":" in host else host
    return f"{scheme or 'http'}://{host}:{port or _SCHEME_PORTS.get(scheme, _PORT)}{url.path}"
