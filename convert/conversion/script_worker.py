"""The child's side of `convert.conversion.converter`. The script brings its own `gguf` package, so
nothing here may import ours."""

import runpy
import sys
import threading
from pathlib import Path

from convert.children.parent import Parent

_POLL_SECONDS = 0.5


def run(parent: Parent) -> None:
    """Sends the size of the file as it grows, and None once the script has ended."""
    script, model, out, half = parent.receive(tuple[Path, Path, Path, str])
    ended = threading.Event()

    def follow() -> None:
        told = 0
        while not ended.wait(_POLL_SECONDS):
            if out.exists() and (size := out.stat().st_size) > told:
                parent.send(told := size)

    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    sys.addaudithook(_refuse_network)
    sys.path.insert(0, str(script.parent))
    sys.argv = [str(script), str(model), "--outfile", str(out), "--outtype", half.lower()]
    try:
        runpy.run_path(str(script), run_name="__main__")
    except SystemExit as stop:
        if stop.code:
            raise
    ended.set()
    follower.join()
    parent.send(None)


def _refuse_network(event: str, _: object) -> None:
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        raise PermissionError("loopscan gives the converter no network")
