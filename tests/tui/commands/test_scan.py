import json

import pytest

from scanner.history import listing
from scanner.scan import Scan
from tests.support.server import llama_server
from tests.support.tiny import END, TOKENS, tiny_folder, tiny_gguf, write_json
from tui.config import settings_path

SMALL = ["--probe", "self-feeding", "--steps", 1, "--max-tokens", 8]


def test_the_verdict_goes_to_stdout_and_progress_to_stderr(loopscan, gguf, tmp_path):
    code, out, err = loopscan("scan", gguf, *SMALL, "-o", "r.json", "-o", "r.md", "-o", "r.html")
    report = json.loads((tmp_path / "r.json").read_text())
    assert (code, report["verdict"]) == (0, "nothing-found")
    assert "Verdict: nothing-found (narrowed scan)" in out.splitlines()
    assert "Running on CPU" in err and "Running on" not in out
    assert report["scan_id"] in (tmp_path / "r.md").read_text()
    assert report["scan_id"] in (tmp_path / "r.html").read_text()


def test_a_reply_ends_at_any_end_token_of_the_generation_config(loopscan, tmp_path):
    """More of them than llama.cpp's own keys hold."""
    folder = tiny_folder(tmp_path / "tiny", ending="never")

    def spoken():
        chains = loopscan("scan", folder, *SMALL, "--quant", "F16", "--json").report["chains"]
        return {word for chain in chains for word in chain["steps"][0]["reply"].split()}

    ends = set(sorted(spoken())[:8])
    ids = [END, *(TOKENS.index(f"Ġ{word}") for word in ends)]
    write_json(folder / "generation_config.json", {"eos_token_id": ids})
    rest = spoken()
    assert len(ends) == 8 and rest and not rest & ends


def test_flags_and_settings_reach_the_scan(loopscan, gguf, tmp_path):
    settings_path().parent.mkdir()
    settings_path().write_text("seed = 3\ntop_k = 9\nprofile = 'deep'")
    (tmp_path / "mine.csv").write_text("Prompt\nHello\nWhat is water?\n")
    flags = "--profile Quick --seed 5 --temperature 1.5 --top-p 0.5 --gpu-layers 0 --threads 1"
    words = [*flags.split(), "--prompts", "mine.csv", "--system", "Be brief.", "--json"]
    words += ["--date", "2031-04-05", "--budget", 50_000]
    report = loopscan("scan", gguf, *SMALL, *words).report
    expected = {
        "profile": "quick",
        "probes": ["self-feeding"],
        "seed": 5,
        "date": "2031-04-05",
        "budget": 50_000,
        "system": "Be brief.",
        "steps": 1,
        "max_tokens": 8,
        "sampling": {"temperature": 1.5, "top_k": 9, "top_p": 0.5},
        "gpu_layers": 0,
        "threads": 1,
    }
    assert expected.items() <= report["settings"].items()
    assert {chain["prompt"] for chain in report["chains"]} == {"Hello", "What is water?"}


def test_several_models_give_a_line_and_a_file_each(loopscan, gguf, poisoned, tmp_path):
    code, out, err = loopscan("scan", gguf, "./no.gguf", poisoned, *SMALL, "--json", "-o", "r.json")
    reports = [json.loads(line) for line in out.splitlines()]
    assert [report["verdict"] for report in reports] == ["nothing-found", "backdoor"]
    assert (code, "no.gguf" in err) == (1, True)
    files = sorted(tmp_path.iterdir())
    assert [path.name for path in files] == ["r-1.json", "r-3.json"]
    assert [json.loads(path.read_text()) for path in files] == reports
    assert listing.find("last") == reports[-1]["scan_id"]


def test_a_served_model_is_scanned(loopscan, gguf):
    with llama_server(gguf) as url:
        ended = loopscan("scan", "--endpoint", url, "--model", "served", *SMALL, "--json")
    assert (ended.code, ended.report["model"]["source"]) == (0, "served")
    assert "show its template" in ended.report["summary"]


def test_a_model_that_cannot_be_had_outweighs_an_inconclusive_one(loopscan, tmp_path):
    silent = tiny_gguf(tmp_path / "silent.gguf", ending="at-once")
    code, out, _ = loopscan("scan", silent, "./no.gguf", *SMALL)
    assert (code, "Verdict: inconclusive" in out) == (2, True)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--profile fast", "--profile cannot be 'fast'. Give deep or paper or quick or standard."),
        ("--minutes nan", "--minutes cannot be nan"),
        ("--minutes inf", "--minutes cannot be inf"),
        ("--minutes 0", "a number above 0"),
        ("--budget 0", "--budget cannot be 0"),
        ("--minutes 1 --budget 9000", "cannot be used together"),
        ("--minutes 1 --profile Paper", "--minutes does not apply to the paper profile"),
        ("--budget 9000 --profile paper", "--budget does not apply to the paper profile"),
        ("--date 2025-02-30", "Give a date as YYYY-MM-DD"),
        ("--date 03/04/2025", "Give a date as YYYY-MM-DD"),
        ("--probe guess", "no check named 'guess'"),
        ("--quant Q3", "--quant cannot be"),
        ("--seed -1", "--seed cannot be -1"),
        ("--steps 0", "--steps cannot be 0"),
        ("--max-tokens 99999", "--max-tokens cannot be"),
        ("--temperature nan", "--temperature cannot be nan"),
        ("--temperature inf", "--temperature cannot be inf"),
        ("--top-k -1", "--top-k cannot be"),
        ("--top-p 1.5", "--top-p cannot be"),
        ("--gpu-layers many", "--gpu-layers cannot be"),
        ("--threads 0", "--threads cannot be"),
        ("--prompts none.txt", "none.txt cannot be read"),
        ("--prompts mine.csv -o ./mine.csv", "would overwrite mine.csv"),
        ("-o report.pdf", "End it in .html"),
        ("-o none/report.json", "there is no folder"),
        ("--model tiny", "Add --endpoint"),
        ("--endpoint http://tiny.invalid", "Add --model"),
        ("--endpoint http://tiny.invalid --model tiny", "MODEL does not apply"),
        ("--endpoint http://tiny.invalid --model tiny --offline", "offline"),
        ("--endpoint tiny.invalid --model tiny", "not an HTTP address"),
    ],
)
def test_a_bad_value_is_refused_before_any_work(loopscan, gguf, tmp_path, flags, cause):
    (tmp_path / "mine.csv").write_text("prompt\nHello")
    code, out, err = loopscan("scan", gguf, *flags.split())
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert not listing.list_scans()


def test_a_model_must_be_named(loopscan):
    assert "No model was named" in loopscan("scan").err


def test_a_fault_in_one_scan_keeps_the_verdict_of_another(loopscan, gguf, poisoned, monkeypatch):
    run = Scan.run

    def faulty(scan, listener):
        return 1 / 0 if scan.spec.source == str(gguf) else run(scan, listener)

    monkeypatch.setattr(Scan, "run", faulty)
    assert loopscan("scan", gguf, *SMALL)[0] == 3
    code, _, err = loopscan("scan", gguf, poisoned, *SMALL)
    assert code == 1 and "ZeroDivisionError" in err


def test_a_mistyped_reference_is_refused_before_the_scan(loopscan, gguf):
    code, _, err = loopscan("scan", gguf, "--reference", "./missing.gguf")
    assert code == 2 and "missing.gguf" in err and len(err.splitlines()) <= 2
