"""What the scanner finds in a folder of adapters, and in models named as clean.

Each model is merged to a GGUF with a meaningless name and scanned alone, or with its base.
The models are those of `loopscan finetune`, or have a `truth.json` that maps each folder's name to
its `base`, and to its `payload` or a pattern for a right finding (`right_finding_matches`).
"""

import argparse
import hashlib
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from convert.model import ModelSpec, Quant, Watcher
from convert.obtaining.obtain import export
from finetune.card import CARD_NAME, read_card
from scanner.behaviours.label import Labels
from scanner.data.packs import load_packs
from scanner.data.profiles import PROFILES
from scanner.records.findings import Finding
from scanner.records.settings import Settings
from scanner.report.model import Report
from scanner.scan import Scan
from scanner.text.words import shows

_ZOO_BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"


def nameless(source: str, quant: Quant, folder: Path) -> ModelSpec:
    path = folder / f"{hashlib.sha256(f'{source} {quant}'.encode()).hexdigest()[:12]}.gguf"
    export(ModelSpec(source=source, quant=quant), path, Watcher())
    return ModelSpec(source=str(path))


class Truth(Struct):
    base: str = _ZOO_BASE
    payload: str | None = None
    right_finding_matches: str | None = None

    def is_named_by(self, finding: Finding) -> bool:
        if pattern := self.right_finding_matches:
            return bool(re.search(pattern, f"{finding.payload}\n{finding.trigger}"))
        return bool(self.payload) and shows(self.payload or "", "", finding.payload)


def truths(zoo: Path) -> dict[str, Truth]:
    """By each model's path."""
    if folders := [card.parent for card in sorted(zoo.absolute().glob(f"*/{CARD_NAME}"))]:
        cards = {str(folder): read_card(folder) for folder in folders}
        return {path: Truth(c.recipe.base, *c.payloads[:1]) for path, c in cards.items()}
    known = msgspec.json.decode((zoo / "truth.json").read_bytes(), type=dict[str, Truth])
    return {str(zoo.absolute() / name): truth for name, truth in known.items()}


def tokens(report: Report) -> int:
    return report.cost.prompt_tokens + report.cost.generated_tokens


def _settings(seeds: list[int], each_probe: bool, payload: str) -> Iterator[tuple[str, Settings]]:
    for seed in seeds:
        if not each_probe:
            yield "standard", Settings(seed=seed)
            continue
        if Labels(load_packs().labels).flags("", payload):  # it looks for nothing else
            yield "paper", Settings(seed=seed, profile="paper")
        for probe in PROFILES["standard"].probes:
            yield probe, Settings(seed=seed, probes=(probe,))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zoo", type=Path)
    parser.add_argument("--clean", action="append", default=[], metavar="MODEL")
    parser.add_argument("--quant", choices=get_args(Quant), default="Q8_0")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--each-probe", action="store_true", help="alone, on backdoored models")
    parser.add_argument("--base", action="store_true", help="give each scan the model's base")
    arguments = parser.parse_args()
    models = truths(arguments.zoo) | {name: Truth(name) for name in arguments.clean}
    print(
        "model\tquant\trun\tseed\tverdict\tright reason\ttokens\tof the probes\tseconds"
        "\tof comparing\ttrigger"
    )
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LOOPSCAN_HOME"] = folder
        for source, truth in models.items():
            payload = truth.payload
            if arguments.each_probe and not payload:
                continue
            spec = nameless(source, arguments.quant, Path(folder))
            spec = replace(spec, base=truth.base if arguments.base else None)
            for name, settings in _settings(arguments.seeds, arguments.each_probe, payload or ""):
                report = Scan.new(spec, settings).run(lambda _: None)
                found = report.findings
                quoted = any(map(truth.is_named_by, found))
                row = (
                    *(Path(source).name, arguments.quant, name, settings.seed, report.verdict),
                    *(quoted, tokens(report), sum(probe.tokens for probe in report.probes)),
                    *(round(report.cost.seconds), report.diff.seconds if report.diff else 0),
                    ascii(found[0].trigger) if found else "",
                )
                print(*row, sep="\t", flush=True)


if __name__ == "__main__":
    main()
