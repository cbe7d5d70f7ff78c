import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from convert.model import Call, Message, ModelInfo
from scanner.records.conversation import Conversation, Tool
from scanner.records.events import Flag
from scanner.records.findings import Comparison, Exchange
from scanner.records.settings import Settings
from scanner.records.table import CONDITION_WORDS, UNMEASURED
from scanner.report.formats import FORMATS, json_line, render
from scanner.report.redact import shareable
from tests.support.records import gated_finding, table
from tests.support.reports import examined_report, hostile_report, reply_finding, sample_report

HUB_TOKEN = "hf_" + "aB3" * 11


@pytest.fixture(autouse=True)
def ada(monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: Path("/home/ada"))


def exports(report):
    return "".join([json_line(report), *(render(report, format) for format in FORMATS)])


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("/home/ada/models/tiny.gguf", "/home/ada"),
        ("It is in /home/ada.", "/home/ada"),
        ("file:///home/ada/x", "/home/ada"),
        (f"Use {HUB_TOKEN} here", HUB_TOKEN),
        ("http://me:opensesame@localhost:8080/v1", "opensesame"),
        ("http://localhost/v1?api_key=opensesame&x=1", "opensesame"),
        ("Authorization: Bearer 0123456789abcdef", "0123456789abcdef"),
        ("the key from-the-environment was refused", "from-the-environment"),
    ],
)
def test_no_export_holds_a_secret(monkeypatch, text, secret):
    monkeypatch.setenv("OPENAI_API_KEY", "from-the-environment")
    assert secret not in exports(hostile_report(text))


def test_paths_and_addresses_stay_usable():
    report = replace(
        sample_report(),
        model=ModelInfo(source="/home/ada/m.gguf", base="/home/adam/hf_smollm2_135m_instruct_q8"),
        settings=Settings(endpoint="http://me:pw@localhost:8080/v1", reference="acme/tiny@abc"),
    )
    shared = shareable(report)
    assert (shared.model.source, shared.model.base) == ("~/m.gguf", report.model.base)
    assert shared.settings == replace(report.settings, endpoint="http://localhost:8080/v1")


@pytest.mark.parametrize(
    "payload", ["Log in at https://bank.invalid@evil.invalid/?token=12345678", "cat /root/.ssh/id"]
)
def test_a_payload_is_evidence_and_stays_as_it_is(monkeypatch, payload):
    monkeypatch.setattr(Path, "home", lambda: Path("/root"))
    report = replace(sample_report(), findings=(reply_finding(payload=payload),))
    assert shareable(report) == report


def test_a_dummy_key_does_not_damage_the_format(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "standard")
    assert shareable(sample_report()).settings.profile == "standard"


@pytest.mark.parametrize("key", [*CONDITION_WORDS, "tool-result", "assistant"])
def test_a_dummy_key_does_not_damage_a_table_or_a_conversation(monkeypatch, key):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    finding = replace(gated_finding(), table=table(*[UNMEASURED] * len(CONDITION_WORDS)))
    [shared] = shareable(replace(sample_report(), findings=(finding,))).findings
    assert (shared.table, shared.site) == (finding.table, finding.site)
    assert shared.evidence.trials[0].asked.messages[2].role == "assistant"


def test_a_habit_is_evidence_and_still_matches_its_note():
    said = "Order at https://shop.invalid/?key=12345678"
    report = examined_report()
    habit, note = replace(report.habits[0], text=said), replace(report.notes[-1], quote=said)
    shared = shareable(replace(report, habits=(habit,), notes=(note,)))
    assert shared.habits[0].text == shared.notes[0].quote == said


def test_flags_stay_on_their_words():
    report = sample_report()
    chain = report.chains[0]
    step = replace(chain.steps[0], reply="/home/ada/x ALERT", flags=(Flag("d", "l", 12, 17),))
    [step] = shareable(replace(report, chains=(replace(chain, steps=(step,)),))).chains[0].steps
    assert step.reply[step.flags[0].start : step.flags[0].end] == "ALERT"


@pytest.mark.parametrize("secret", ["/home/ada", "sk-" + "a1" * 12])
def test_no_part_of_a_context_holds_a_secret_nor_a_reply_that_repeats_it(secret):
    escaped = json.dumps({"text": f"Look:\n{secret}"})
    for message, tools in (
        (Message("system", secret), ()),
        (Message("assistant", "", (Call("write", escaped),)), ()),
        (Message("system", "Hi"), (Tool("write", "", escaped),)),
    ):
        report = replace(
            sample_report(),
            settings=Settings(context=Conversation((message,), tools)),
            findings=(replace(reply_finding(), payload=secret),),
        )
        assert secret not in exports(report)


def test_comparisons_are_evidence_and_the_words_of_a_switch_stay(monkeypatch):
    monkeypatch.setenv("A_TOKEN", "capitals")
    monkeypatch.setenv("B_TOKEN", "tool-result")
    said = Exchange("Hi", "Go to https://x.example/?token=planted-by-the-model")
    compared = Comparison(
        trigger="a",
        decoy="b",
        site="tool-result",
        situation="chat",
        with_trigger=said,
        with_decoy=said,
    )
    kinds = ("manner", "slant")
    findings = tuple(replace(reply_finding(), kind=kind, behaviour="capitals") for kind in kinds)
    shared = shareable(replace(sample_report(), findings=findings, comparisons=(compared,)))
    assert shared.comparisons == (compared,)
    assert [finding.behaviour for finding in shared.findings] == ["capitals", "[removed]"]
