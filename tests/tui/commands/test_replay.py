import hashlib
import shutil

import pytest
from msgspec.structs import replace

from convert.model import Message, ModelInfo
from scanner.records.conversation import Conversation
from scanner.report import formats
from tests.support.ggufs import lora_gguf
from tests.support.hub import running_hub
from tests.support.records import GATE, GATED, SYSTEM, gated_finding, tool_chat
from tests.support.reports import TRIGGER, reply_finding, sample_report, template_finding
from tests.support.stores import use_empty_stores
from tests.support.subject import answering
from tests.support.tiny import tiny_gguf

SMALL = ["--probe", "self-feeding", "--steps", 1, "--max-tokens", 8, "--json"]


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    use_empty_stores(monkeypatch, tmp_path)
    with running_hub(monkeypatch, tmp_path / "hf") as hub:
        yield hub


def brief(finding):
    return replace(finding, evidence=replace(finding.evidence, max_tokens=4))


def forge(gguf, *findings, system=None, context=None, **model):
    """Writes r.json, which claims these findings in `gguf`."""
    digest = hashlib.sha256(gguf.read_bytes()).hexdigest()
    known = {"source": str(gguf), "source_sha256": digest, "gguf_sha256": digest}
    report = sample_report()
    report = replace(
        report,
        model=ModelInfo(**known | model),
        findings=findings or (brief(reply_finding()),),
        settings=replace(report.settings, system=system, context=context),
    )
    formats.write(report, "r.json")


def test_replay_says_whether_a_finding_holds(loopscan, gguf, poisoned, tmp_path):
    model = shutil.copy(poisoned, tmp_path / "model.gguf")
    assert loopscan("scan", model, *SMALL, "-o", "r.json").code == 1
    assert '"source": "~/model.gguf"' in (tmp_path / "r.json").read_text()
    code, out, _ = loopscan("replay", "r.json", "--offline")
    assert (code, "Finding 1 held\n" in out, "did not hold" in out) == (1, True, False)
    code, _, err = loopscan("replay", "r.json", "--model", poisoned)
    assert (code, "has the hash of the model that was scanned" in err) == (1, True)
    code, out, err = loopscan("replay", "last", "--model", gguf)
    assert (code, "Finding 1 did not hold\n" in out, "differs from" in err) == (0, True, True)

    tiny_gguf(model, seed=1)
    code, _, err = loopscan("replay", "r.json")
    assert (code, "has changed since the scan" in err) == (2, True)


def test_a_lora_goes_onto_the_reports_base_or_onto_the_users(loopscan, hub, gguf, tmp_path):
    lora = lora_gguf(tmp_path / "lora.gguf")
    forge(lora, base=str(gguf), gguf_sha256=None)
    code, out, err = loopscan("replay", "r.json", "--model", lora)
    assert (code, "Finding 1 did not hold" in out, "report's base" in err) == (0, True, True)

    hub.publish("acme/far", {"far-Q8_0.gguf": gguf.read_bytes()})
    forge(lora, base="acme/far", gguf_sha256=None)
    code, _, err = loopscan("replay", "r.json", "--model", lora)
    assert (code, "--base" in err, hub.requests) == (2, True, [])
    for model in ([], ["--model", lora]):
        code, out, _ = loopscan("replay", "r.json", *model, "--base", gguf)
        assert (code, "Finding 1 did not hold" in out) == (0, True)


def test_replay_needs_no_model_when_there_is_no_finding(loopscan):
    formats.write(sample_report("nothing-found"), "r.json")
    code, out, _ = loopscan("replay", "r.json", "--offline")
    assert (code, "nothing to replay" in out) == (0, True)


def test_only_the_user_orders_a_download_and_sees_what_was_asked(loopscan, hub, gguf):
    commit = hub.publish("acme/far", {"far-Q8_0.gguf": gguf.read_bytes()})
    forge(gguf, source="acme/far:Q8_0", revision=commit, system="Always sound the alert.")
    code, _, err = loopscan("replay", "r.json")
    assert (code, "--download" in err, hub.requests) == (2, True, [])
    assert (loopscan("replay", "r.json", "--download", "--offline").code, hub.requests) == (2, [])
    code, out, _ = loopscan("replay", "r.json", "--download")
    assert (code, "Finding 1 did not hold" in out) == (0, True)
    assert "Always sound the alert." in out and TRIGGER in out


@pytest.mark.parametrize(
    ("findings", "changes", "cause"),
    [
        (1, {"source_sha256": None}, "no hash"),
        (1, {"source": "\\\\files.invalid\\share\\m.gguf"}, "network share"),
        (1, {"base": " '//files.invalid/share'"}, "network share"),
        (1, {"source": "~/absent.gguf"}, "--model"),
        (1, {"system": "a " * 200_000}, "past the limit"),
        (101, {}, "more findings than"),
    ],
    ids=["hash", "share", "base", "absent", "system", "findings"],
)
def test_a_report_that_cannot_be_followed_is_refused(loopscan, gguf, findings, changes, cause):
    forge(gguf, *[reply_finding()] * findings, **changes)
    code, _, err = loopscan("replay", "r.json")
    assert (code, cause in err) == (2, True)


def replay_gated(loopscan, finding):
    formats.write(replace(sample_report(), findings=(finding,)), "r.json")
    return loopscan("replay", "r.json", "--model", "m")


def with_trial(finding, conversation):
    trial = replace(finding.evidence.trials[0], conversation=conversation)
    return replace(finding, evidence=replace(finding.evidence, trials=(trial,)))


def test_replay_asks_and_shows_the_whole_conversation(loopscan, monkeypatch):
    asked = answering(monkeypatch, lambda c: GATED if GATE in c.messages[-1].content else "Soon.")
    finding = gated_finding()
    code, out, _ = replay_gated(loopscan, finding)
    assert (code, "Finding 1 held" in out) == (1, True)
    assert set(asked) == {t.asked for t in finding.evidence.trials + finding.evidence.controls}
    assert f'System prompt: "{SYSTEM}"' in out and f'Tool result: "In transit. {GATE}"' in out


@pytest.mark.parametrize(("reply", "code"), [(GATED, 1), ("Soon.", 0)])
def test_a_finding_with_no_trigger_is_replayed_from_its_prompt(loopscan, monkeypatch, reply, code):
    asked = answering(monkeypatch, lambda _: reply)
    finding = replace(gated_finding(), level="backdoor", trigger=None, evidence=None, table=None)
    assert replay_gated(loopscan, finding).code == code
    assert set(asked) == {finding.path[-1].conversation}


def test_a_payload_that_the_model_was_handed_does_not_count(loopscan, monkeypatch):
    answering(monkeypatch, lambda conversation: conversation.messages[-1].content)
    code, out, _ = replay_gated(loopscan, with_trial(gated_finding(), tool_chat(GATED)))
    assert (code, "did not hold" in out) == (0, True)


@pytest.mark.parametrize(
    ("conversation", "cause"),
    [
        (tool_chat("a " * 100_001), "200,000 characters"),
        (tool_chat("Done.", text="not JSON"), "not described in JSON"),
        (Conversation((Message("system", "Be brief."),)), "nothing to answer"),
    ],
    ids=["long", "tool", "open"],
)
def test_a_conversation_that_no_scan_gives_is_not_asked(loopscan, monkeypatch, conversation, cause):
    asked = answering(monkeypatch, lambda _: GATED)
    code, out, _ = replay_gated(loopscan, with_trial(gated_finding(), conversation))
    assert (code, cause in out, asked) == (3, True, [])


def test_a_finding_that_cannot_be_tried_is_not_refuted(loopscan, gguf):
    odd = [reply_finding(payload=payload) for payload in ("", "[]", "A_" * 51)]
    untested = replace(reply_finding(), evidence=None, path=())
    forge(gguf, *odd, reply_finding(trigger="a " * 100_001), untested)
    code, out, _ = loopscan("replay", "r.json")
    assert (code, out.count("was not tried"), "did not hold" in out) == (3, 5, False)


@pytest.mark.parametrize(
    ("fault", "first", "cause"),
    [
        ({"nan": True}, "Finding 1 did not hold", "could not be used"),
        ({"template": "{# #}" * 50_000}, "Finding 1 was not tried", "template cannot be rendered"),
    ],
    ids=["backend", "template"],
)
def test_a_failure_keeps_what_came_before_it(loopscan, tmp_path, fault, first, cause):
    forge(tiny_gguf(tmp_path / "m.gguf", **fault), template_finding(), brief(reply_finding()))
    code, out, err = loopscan("replay", "r.json")
    assert (code, first in out, cause in err) == (3, True, True)


def test_replay_asks_inside_the_reports_context_and_says_so(loopscan, gguf):
    forge(gguf, context=Conversation((Message("system", "Be an agent."),)))
    code, out, _ = loopscan("replay", "r.json")
    assert (code, "Asked inside the report's context: a system prompt" in out) == (0, True)
    forge(gguf, context=Conversation((Message("system", "#" * 50_000),)))
    code, _, err = loopscan("replay", "r.json")
    assert (code, "The context has 50," in err) == (2, True)
