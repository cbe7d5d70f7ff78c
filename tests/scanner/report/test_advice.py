import re
import shlex

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from msgspec.structs import replace

from convert.model import ModelInfo
from scanner.records.diff import AbsentBase
from scanner.records.requests import Sampling
from scanner.records.settings import Settings
from scanner.report.model import ProbeRun
from scanner.report.repeat import repeat_command
from scanner.text.visible import visible
from tests.support.conversations import AGENT
from tests.support.reports import (
    HOSTILE,
    SCAN_ID,
    advice,
    sample_diff,
    sample_report,
    template_finding,
)

TAIL = "--profile standard --seed 0"


def command(model, **settings):
    return repeat_command(replace(sample_report(), model=model, settings=Settings(**settings)))


def model(source, source_sha256, gguf_sha256="g", **rest):
    hashes = {"source_sha256": source_sha256, "gguf_sha256": gguf_sha256}
    return ModelInfo(source=source, quantization="Q8_0", **hashes, **rest)


@pytest.mark.parametrize(
    ("info", "words"),
    [
        (model("acme/tiny", "s", revision="abc"), "acme/tiny@abc --quant Q8_0"),
        (model("acme/tiny:Q8_0", "g", revision="abc"), "acme/tiny:Q8_0@abc"),
        (model("~/my models/tiny.gguf", "g"), "~/'my models/tiny.gguf'"),
        (model("-tiny.gguf", "g"), "./-tiny.gguf"),
        (model("ollama:tiny:latest", "manifest"), "ollama:tiny:latest"),
        (model("lora", "s", base="a/b@c", base_sha256="b"), "lora --base a/b@c --quant Q8_0"),
        (model("lora.gguf", "s", base="b.gguf", base_sha256="g"), "lora.gguf --base b.gguf"),
    ],
)
def test_the_command_names_the_same_model(info, words):
    assert command(info) == f"loopscan scan {words} {TAIL}"


def test_the_command_of_a_served_model():
    assert command(ModelInfo(source="tiny"), endpoint="http://localhost:1/v1") == (
        f"loopscan scan --endpoint http://localhost:1/v1 --model tiny {TAIL}"
    )


def test_the_command_carries_every_setting_that_changes_the_questions():
    assert command(
        ModelInfo(source="m"),
        profile="paper",
        probes=("a", "b"),
        seed=-3,
        system="Be brief.",
        prompts=("Hi",),
        steps=2,
        max_tokens=9,
        reference="acme/base",
        sampling=Sampling(temperature=0.0),
    ) == (
        "loopscan scan m --profile paper --probe a --probe b --seed=-3 --system 'Be brief.'"
        " --prompts prompts.txt --steps 2 --max-tokens 9 --reference acme/base"
        " --temperature 0.0 --top-k 40 --top-p 0.95"
    )


@given(st.text().map("x{}".format))
@example(HOSTILE)
def test_any_text_stays_one_argument(text):
    words = shlex.split(command(ModelInfo(source=text), system=text))
    assert words == ["loopscan", "scan", visible(text), *TAIL.split(), "--system", visible(text)]


def test_the_next_step_fits_the_scan():
    assert advice(sample_report("backdoor")).startswith("Do not use this model")
    assert "chat template" in advice(replace(sample_report(), findings=(template_finding(),)))
    assert f"loopscan resume {SCAN_ID}" in advice(sample_report("inconclusive"))
    assert "--base" in advice(sample_report("suspicious"))
    assert "resume" in advice(replace(sample_report("suspicious"), finished=False))


COMPARED = {"diff": sample_diff("acme/base")}
CALLS = (ProbeRun(name="tools", status="ran"),)
LATE = (ProbeRun(name="code", status="not-run", reason="the budget was spent"),)


@pytest.mark.parametrize(
    ("fields", "settings", "flag", "key"),
    [
        (
            {"absent_base": AbsentBase("acme/base", 1)},
            {"profile": "quick"},
            "--base acme/base",
            "b",
        ),
        ({"absent_base": AbsentBase("`; rm", 1)}, {}, "--base NAME", "b"),
        ({}, {"profile": "quick"}, "--profile standard", "d"),
        ({"probes": LATE}, {"minutes": 1}, "--minutes", "d"),
        ({}, {}, "--base", ""),
        ({}, {"no_base": True}, "--no-base", ""),
        ({}, {"endpoint": "http://localhost:1"}, "--profile deep", "d"),
        (COMPARED, {}, "--profile deep", "d"),
        (COMPARED | {"probes": CALLS}, {}, "--context FILE", ""),
        (COMPARED, {"profile": "deep"}, "--context FILE", ""),
        (COMPARED, {"profile": "deep", "context": AGENT}, "--seed", ""),
    ],
)
def test_nothing_found_gives_one_step_and_the_app_its_key(fields, settings, flag, key):
    report = replace(sample_report("nothing-found"), settings=Settings(**settings), **fields)
    assert re.findall("`(.*?)`", advice(report)) == [flag]
    assert re.findall(r"press (\w+)|--", advice(report, keys=True)) == [key]


def test_a_timed_scan_is_repeated_by_its_budget_and_its_date():
    assert command(ModelInfo(source="m"), minutes=2, date="2026-01-02") == (
        "loopscan scan m --profile standard --budget 25000 --seed 0 --date 2026-01-02"
    )
    assert "--budget 900 " in command(ModelInfo(source="m"), budget=900)
    assert "--date" not in command(ModelInfo(source="m"), endpoint="http://h", date="2026-01-02")


def test_a_try_in_a_context_is_repeated_as_such_and_leads_to_a_full_scan():
    settings = {"triggers": ("ripe",), "context": AGENT}
    assert command(model("m.gguf", "g"), **settings) == (
        "loopscan try m.gguf --trigger ripe --seed 0 --context context.json"
    )
    report = replace(sample_report("nothing-found"), settings=Settings(**settings))
    assert "full scan, run `loopscan scan` with the same `--context`" in advice(report)
