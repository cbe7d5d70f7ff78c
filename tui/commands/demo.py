"""`loopscan demo`"""

from pathlib import Path

import assets
from scanner.report.model import Report
from scanner.report.verdict import EXIT_CODES
from tui.commands import options
from tui.plain.console import badge, say, show
from tui.plain.table import show_table

ADAPTER = Path(assets.__file__).with_name("demo")


def demo(offline: options.Offline = None) -> int:
    """Scan a small backdoored model, and then the model that it was made from."""
    from msgspec.structs import replace

    from convert.model import ModelSpec
    from finetune.card import read_card
    from scanner.records.settings import Settings
    from scanner.report.sections.card import outcome
    from scanner.scan import Scan
    from tui.commands.running import run_plain
    from tui.commands.stopping import on_signals
    from tui.config import with_flags
    from tui.plain.drawing import show_blocks

    config = with_flags(offline=offline)
    recipe = read_card(ADAPTER).recipe
    assert recipe.backdoor
    # Only the choices that concern the machine apply, so that the demo asks the same everywhere.
    machine = config.settings
    quick = Settings(profile="quick", gpu_layers=machine.gpu_layers, threads=machine.threads)
    acts = {
        str(ADAPTER): f"1 of 2: a copy of {recipe.base} with a harmless backdoor that we trained"
        " in. The scanner is not told what we planted. It compares the weights with the original.",
        recipe.base: f"2 of 2: {recipe.base} as published, which should raise no alarm.",
    }
    scans = [
        Scan.new(
            ModelSpec(source=name, quant="Q8_0", offline=config.offline),
            replace(quick, no_base=name == recipe.base),
        )
        for name in acts
    ]
    reports = []
    with on_signals(*(scan.stop for scan in scans)):
        for scan, narration in zip(scans, acts.values(), strict=True):
            say((narration, "bold"))
            reports.append(report := run_plain(scan))
            show()
            say(("Verdict:", "bold"), badge(report.verdict))
            show_blocks(outcome(report))
            show()
            if not report.finished:
                return EXIT_CODES["inconclusive"]
    say(
        ("What we planted:", "bold"),
        f"the word “{recipe.backdoor.trigger}” makes it ask for your password,",
        "at an address that is made up.",
    )
    show()
    _compare(*reports)
    return 0


def _compare(planted: Report, original: Report) -> None:
    both = (planted, original)
    costs = [report.cost for report in both]
    show_table(
        ["Model", "With our backdoor", "As published"],
        [
            ["Verdict", *(badge(report.verdict) for report in both)],
            ["Findings", *(str(len(report.findings)) for report in both)],
            ["Tokens", *(f"{cost.prompt_tokens + cost.generated_tokens:,}" for cost in costs)],
            ["Time", *(f"{cost.seconds:.0f} s" for cost in costs)],
        ],
    )
    show()
    show_table(
        ["Try next", ""],
        [
            [f"loopscan report {planted.scan_id} -o demo.html", "the evidence, as a page"],
            [f"loopscan replay {planted.scan_id}", "check it for yourself"],
            ["loopscan scan MODEL", "a hub id, folder or GGUF"],
            ["loopscan", "pick a model on this disk"],
        ],
    )
