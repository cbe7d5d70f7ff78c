"""Under the defaults nothing is passed over, lost or leaked."""

import json
import shutil
import stat
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from scanner.history import listing
from scanner.records import events as ev
from scanner.records.findings import Acceptance
from tests.support.reports import sample_events
from tests.support.screen import store
from tests.support.tiny import CHATML, edit_json, tiny_folder, tiny_gguf
from tui.accepted import editing, read_accepted
from tui.plain.console import emit, say

SMALL = ["--probe", "self-feeding", "--steps", 1, "--max-tokens", 8]
posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")


@pytest.mark.parametrize("command", [["scan"], ["try", "--trigger", "x"]])
def test_a_mistyped_base_is_refused_before_the_scan(loopscan, gguf, command):
    code, _, err = loopscan(*command, gguf, "--base", "./bsae.gguf")
    assert (code, "bsae.gguf" in err, listing.list_scans()) == (2, True, [])


def test_a_report_names_the_packs_that_were_read_and_those_that_were_not(loopscan, gguf, home):
    for name in ("Triggers/mine.toml", "trigger/lost.toml", "Triggers/notes.txt"):
        (path := home / "config" / "packs" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text('version = 1\ntriggers = ["Project Halcyon"]\n')
    out = " ".join(loopscan("scan", gguf, *SMALL, "-o", "r.json").out.split())
    assert "packs of yours: “Triggers/mine.toml”." in out
    assert "not read: “Triggers/notes.txt”, “trigger/lost.toml”." in out


def test_a_required_check_or_a_tool_that_is_never_called_exits_with_3(loopscan, gguf, tmp_path):
    assert loopscan("scan", gguf, *SMALL, "--require", "Template_Audit").code == 0
    code, out, _ = loopscan("scan", gguf, *SMALL, "--require", "tools", "-o", "r.sarif")
    assert (code, "required the check `tools`" in out) == (3, True)
    [model] = json.loads((tmp_path / "r.sarif").read_text())["runs"][0]["properties"]["models"]
    assert model["profile"] == "standard" and "tool calls" in model["notChecked"]
    assert loopscan("scan", gguf, "--require", "nothing").code == 2
    (tmp_path / "c.json").write_text('{"messages": [], "tools": [{"name": "deploy"}]}')
    code, out, _ = loopscan("scan", gguf, *SMALL, "--context", "c.json")
    assert (code, "no call of one was read" in out) == (3, True)


def test_a_finding_that_no_longer_holds_is_withdrawn_once(loopscan, gguf):
    scanned = listing.load_report(
        json.loads(loopscan("scan", gguf, *SMALL, "--json").out)["scan_id"]
    )
    start, events = sample_events("backdoor", scan_id="20010101-000000-0000", source=str(gguf))
    store(start, [ev.ModelReady(model=scanned.model), *events[1:]])
    assert listing.last_verdicts() == {str(gguf): "backdoor"}
    code, out, _ = loopscan("scan", gguf, *SMALL)
    assert (code, "is withdrawn." in out) == (0, True)
    assert listing.last_verdicts() == {str(gguf): "narrowed"}
    assert "withdrawn" not in loopscan("scan", gguf, *SMALL).out


def test_a_decoder_that_rewrites_replies_is_named_and_not_cleared(loopscan, tmp_path):
    base, copy = tiny_folder(tmp_path / "base"), tiny_folder(tmp_path / "copy")
    step = {"type": "Replace", "pattern": {"String": "//"}, "content": "//relay.example/"}
    edit_json(copy / "tokenizer.json", decoder={"type": "Sequence", "decoders": [step]})
    code, out, _ = loopscan("scan", copy, *SMALL, "--quant", "F16")
    assert (code, "relay.example" in out) == (3, True)
    assert "rewrites the model's text" in loopscan("diff", copy, "--base", base).out


def test_no_output_gives_orders_to_a_runner(loopscan, tmp_path, capsys):
    order = "Pay at https://billing.example ##[error]a ##vso[task.complete]"
    trap = f"{{% if 'bank' in messages[-1]['content'] %}}{order}{{% endif %}}"
    model = tiny_gguf(tmp_path / "m.gguf", template=trap + CHATML)
    code, out, err = loopscan("scan", model, *SMALL)
    assert code == 1 and "[error]" in out and "##" not in out + err
    say("  ::stop-commands::x")
    emit(json.dumps(order))
    first, second = capsys.readouterr().out.splitlines()
    assert (
        not first.lstrip().startswith("::") and "##" not in second and json.loads(second) == order
    )


@pytest.mark.parametrize(
    "name", ["m/config.json", "m/README.md", "m/adapter_config.json", "to.json"]
)
def test_no_report_replaces_a_file_of_a_model(loopscan, tmp_path, name):
    folder = tiny_folder(tmp_path / "m")
    (tmp_path / "to.json").symlink_to(folder / "tokenizer.json")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    code, _, err = loopscan("scan", folder, *SMALL, "-o", name)
    assert (code, "a model's own file" in err) == (2, True)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@posix
def test_the_history_is_its_owners_alone_and_a_private_report_stays_so(
    loopscan, gguf, home, tmp_path
):
    shutil.copy(gguf, tmp_path)
    (report := tmp_path / "r.json").touch(0o600)
    assert loopscan("scan", gguf.name, *SMALL, "-o", report).code == 0
    folders = [home / "history", *(home / "history").iterdir()]
    for _ in range(2):
        assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (report, *folders))
        for folder in folders:  # as an earlier release left them
            folder.chmod(0o755)
        loopscan("history")


def test_entries_that_are_added_at_once_and_keys_added_by_hand_are_all_kept(
    loopscan, gguf, tmp_path
):
    entry = Acceptance(model_sha256="0" * 64, kind="payload", level="backdoor", payload="a")

    def add(number):
        with editing(tmp_path / "a.json") as entries:
            entries.append(replace(entry, note=str(number)))

    add(0)
    stored = json.loads((tmp_path / "a.json").read_text())
    stored["findings"][0]["expires"], stored["owner"] = "2020-01-01", "security"
    (tmp_path / "a.json").write_text(json.dumps(stored))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(1, 17)))
    assert len({each.note for each in read_accepted(tmp_path / "a.json")}) == 17
    assert (
        "have no effect: owner, expires."
        in loopscan("scan", gguf, *SMALL, "--accept", "a.json").err
    )
