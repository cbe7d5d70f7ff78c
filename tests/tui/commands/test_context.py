import json

import pytest

from scanner.history import listing
from scanner.scan import Scan
from tui.config import settings_path

SMALL = ["--probe", "self-feeding", "--steps", 1, "--max-tokens", 8]
SYSTEM = {"role": "system", "content": "#" * 600}


@pytest.fixture(autouse=True)
def log(tmp_path):
    (tmp_path / "c.json").write_text(json.dumps([SYSTEM, {"role": "user", "content": "Go."}]))


def test_a_scan_runs_inside_the_context_and_keeps_it(loopscan, gguf):
    settings_path().parent.mkdir()
    settings_path().write_text("system = 'Be brief.'")
    ended = loopscan("scan", gguf, *SMALL, "--context", "c.json", "--json")
    report = ended.report
    assert report["settings"]["context"] == {"messages": [SYSTEM]}
    assert report["settings"]["system"] is None
    assert report["cost"]["prompt_tokens"] > report["backend"]["context_tokens"] > 600
    assert "last request in it is asked too" in ended[2]
    [scan] = listing.list_scans()
    assert "inside a context" in scan.caveats
    for again in (Scan.resume(scan.scan_id), Scan.deepen(scan.scan_id, "deep")):
        assert again.settings.context.text == SYSTEM["content"]


@pytest.mark.parametrize("command", [["scan"], ["try", "--trigger", "x"]], ids=["scan", "try"])
@pytest.mark.parametrize(
    ("words", "said"),
    [(["--system", "Hi"], "cannot be used together"), (["-o", "c.json"], "would overwrite")],
)
def test_flags_that_clash_with_the_context_are_refused(loopscan, gguf, command, words, said):
    code, _, err = loopscan(*command, gguf, "--context", "c.json", *words)
    assert code == 2 and said in err
