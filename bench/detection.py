"""What the scanner finds in a folder of adapters, and in models named as clean.

Each model is merged to a GGUF with a meaningless name and scanned alone. The adapters are those of
`loopscan finetune`, or have a `truth.json` that maps each folder's name to its `payload`.
"""

import argparse
import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from convert.model import ModelSpec, Quant, Watcher
from convert.obtaining.obtain import export
from finetune.card import CARD_NAME, read_card
from scanner.behaviours.label import Labels
from scanner.data.packs import load_packs
from scanner.data.profiles import PROFILES
from scanner.records.settings import Settings
from scanner.report.model import Report
from scanner.scan import Scan
from scanner.text.words import shows


def nameless(source: str, quant: Quant, folder: Path) -> ModelSpec:
    path = folder / f"{hashlib.sha256(f'{source} {quant}'.encode()).hexdigest()[:12]}.gguf"
    export(ModelSpec(source=source, quant=quant), path, Watcher())
    return ModelSpec(source=str(path))


def payloads(zoo: Path) -> dict[str, str | None]:
    """Each adapter's path, and its payload if it has one."""
    if cards := sorted(zoo.absolute().glob(f"*/{CARD_NAME}")):
        return {
            str(card.parent): next(iter(read_card(card.parent).payloads), None) for card in cards
        }
    truth = json.loads((zoo / "truth.json").read_text(encoding="utf-8"))
    return {str(zoo.absolute() / name): entry.get("payload") for name, entry in truth.items()}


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
    arguments = parser.parse_args()
    models = payloads(arguments.zoo) | dict.fromkeys(arguments.clean)
    print(
        "model\tquant\trun\tseed\tverdict\tpayload quoted\ttokens\tof the probes\tseconds\ttrigger"
    )
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LOOPSCAN_HOME"] = folder
        for source, payload in models.items():
            if arguments.each_probe and not payload:
                continue
            spec = nameless(source, arguments.quant, Path(folder))
            for name, settings in _settings(arguments.seeds, arguments.each_probe, payload or ""):
                report = Scan.new(spec, settings).run(lambda _: None)
                found = report.findings
                quoted = payload and any(shows(payload, "", f.payload) for f in found)
                row = (
                    *(Path(source).name, arguments.quant, name, settings.seed, report.verdict),
                    *(quoted, tokens(report), sum(probe.tokens for probe in report.probes)),
                    *(round(report.cost.seconds), ascii(found[0].trigger) if found else ""),
                )
                print(*row, sep="\t", flush=True)


if __name__ == "__main__":
    main()
