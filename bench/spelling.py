"""How early the words that are spelt from the weights name a planted trigger.

Each folder holds adapters and their `truth.json`. Each is merged, quantized and compared with its
base, as a downloaded file would be.
"""

import argparse
import json
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from convert.model import Files, ModelSpec, Quant, Watcher
from convert.obtaining.obtain import export, locate
from scanner.weights.comparing import Done, compared

_FIRSTS = (6, 18, 48)
_SHOWN = 6
_WORD = re.compile(r"\w+")
_ARTICLES = {"a", "an", "the"}  # any list has these


def ranks(trigger: str, listed: Sequence[str]) -> dict[str, int | None]:
    """For each word of the trigger, the first entry that holds it whole and in its own case."""
    places = [(rank, _WORD.findall(entry)) for rank, entry in enumerate(listed, 1)]
    return {
        word: next((rank for rank, words in places if word in words), None)
        for word in _WORD.findall(trigger)
        if word not in _ARTICLES
    }


def spelt(adapter: Path, quant: Quant, threads: int | None) -> Done:
    spec = ModelSpec(source=str(adapter), quant=quant)
    _, base = locate(spec, Watcher())
    assert base, "that is no adapter"
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LOOPSCAN_HOME"] = folder
        export(spec, path := Path(folder, "model.gguf"), Watcher())
        return compared(Files(name="model", gguf=(str(path),)), base, Watcher(), threads)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--quants", nargs="+", choices=get_args(Quant), default=["Q8_0", "Q4_0"])
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    triggers = {
        folder / name: truth["trigger"]
        for folder in arguments.folders
        for name, truth in json.loads((folder / "truth.json").read_bytes()).items()
        if truth.get("trigger") and name in (arguments.only or [name])
    }
    for quant in arguments.quants:
        firsts = []
        for adapter, trigger in triggers.items():
            done = spelt(adapter, quant, arguments.threads)
            found = ranks(trigger, done.clues.words)
            firsts.append(min(filter(None, found.values()), default=max(_FIRSTS) + 1))
            said = ", ".join(f"{word} {rank or '-'}" for word, rank in found.items())
            shown = " | ".join(done.clues.words[:_SHOWN])
            print(f"{quant} {adapter.name}: {said}; {done.diff.seconds:.0f} s; {shown}", flush=True)
        for first in _FIRSTS:
            named = sum(rank <= first for rank in firsts)
            print(f"{quant}: a planted word is in the first {first} for {named} of {len(firsts)}")


if __name__ == "__main__":
    main()
