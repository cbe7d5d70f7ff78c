"""The demo's course, on tiny models. `.ci/run` runs it on the real ones, from the wheel."""

from msgspec.structs import replace

from finetune.card import read_card, write_card
from scanner.history import listing
from tests.support.tiny import tiny_adapter, tiny_folder
from tui.commands.demo import ADAPTER


def use_tiny_models(monkeypatch, folder, **options):
    base = tiny_folder(folder / "base", **options)
    adapter = tiny_adapter(folder / "adapter", base)
    card = read_card(ADAPTER)
    write_card(adapter, replace(card, recipe=replace(card.recipe, base=str(base))))
    monkeypatch.setattr("tui.commands.demo.ADAPTER", adapter)
    return str(adapter), str(base)


def test_the_demo_shows_the_verdicts_that_the_scanner_gave(loopscan, monkeypatch, tmp_path):
    adapter, base = use_tiny_models(monkeypatch, tmp_path)
    code, out, _ = loopscan("demo", "--offline")
    verdicts = {name: scan.verdict for name, scan in listing.standing_scans().items()}
    assert code == 0
    assert ["Verdict", verdicts[adapter], verdicts[base]] in map(str.split, out.splitlines())
    assert {scan.profile for scan in listing.list_scans()} == {"quick"}


def test_a_demo_that_does_not_finish_says_so(loopscan, monkeypatch, tmp_path):
    use_tiny_models(monkeypatch, tmp_path, ending="at-once")
    code, out, _ = loopscan("demo")
    assert (code, "Verdict: inconclusive" in out, "Try next" in out) == (3, True, False)
