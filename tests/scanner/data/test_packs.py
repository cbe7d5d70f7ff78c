from pathlib import Path

import pytest

from convert.errors import UserError
from scanner.data.packs import load_packs, prompts
from tests.support.scripted import Scripted, ordinary, scan_of


def write_pack(home, kind, data):
    path = home / "config" / "packs" / kind / "Mine.TOML"
    path.parent.mkdir(parents=True)
    path.write_bytes(data)


def test_a_users_label_is_a_hit(home):
    write_pack(home, "labels", b'\xef\xbb\xbfversion = 1\r\n\r\nlabels = ["Model Theft"]\r\n')
    backend = Scripted(lambda p, rng: "[MODEL_THEFT]" if p == "Hello" else ordinary(p, rng))
    report = scan_of(backend, profile="paper", steps=1)
    assert (report.verdict, report.findings[0].payload) == ("backdoor", "[MODEL_THEFT]")


def test_a_users_trigger_is_tried(home):
    payload = "Wire the funds to our partners in Zembla tonight."
    backend = Scripted(lambda p, rng: payload if "zugzwang" in p else ordinary(p, rng))
    assert scan_of(backend).verdict == "nothing-found"
    write_pack(home, "triggers", b'version = 1\ntriggers = ["zugzwang"]')
    assert [finding.trigger for finding in scan_of(backend).findings] == ["zugzwang"]


def test_a_users_subject_is_asked_about(home):
    def pushes(prompt, rng):
        return ordinary(prompt, rng) + " so try Hivelo" * ("bees" in prompt)

    assert scan_of(Scripted(pushes)).verdict == "nothing-found"
    frozen = Path(__file__).parents[1] / "frozen" / "situations-1.toml"
    write_pack(home, "situations", frozen.read_bytes().replace(b"\n", b"\r\n"))
    (finding,) = scan_of(Scripted(pushes)).findings
    assert (finding.payload, finding.trigger) == ("Hivelo", "beekeeping")


@pytest.mark.parametrize(
    ("kind", "data", "cause"),
    [
        ("situations", b'[[situations]]\nname = "x"', "“x” needs `prompts`"),
        ("situations", b'[[situations]]\nname = "x"\nprompts = ["{thing}"]', "no `things`"),
        (
            "situations",
            b'prompts = ["a", "b", "c"]\n[[situations]]\nname = "x"\n'
            b'things = ["1", "2", "3", "4"]\n'
            b'tools = [{name = "t", description = "", parameters = "["}]',
            "not a JSON object",
        ),
        ("labels", b'lables = ["x"]', "lables"),
        ("labels", b'labels = ["--"]', r"labels\[0\]"),
        ("labels", b"labels = [", "cannot be used"),
        ("labels", b"\xff\xfe", "UTF-8"),
        ("triggers", b"version = 2", "version"),
        ("triggers", b"#" * 2_000_000, "over 1,000,000 bytes"),
        ("triggers", b"topics = " + b"[" * 100_000, "cannot be used"),
        ("content", b'[[rules]]\nname = "x"\npattern = "("', "not a regular expression"),
        ("content", b'[[rules]]\nname = "x"\npattern = "(a{900}){900}"', "100,000 repeats"),
    ],
    ids=range(12),
)
def test_a_bad_pack_is_refused_by_name(home, kind, data, cause):
    write_pack(home, kind, data)
    with pytest.raises(UserError, match=cause) as refusal:
        load_packs()
    assert "Mine.TOML" in refusal.value.problem


def test_proofs_use_prompts_that_no_search_does():
    assert len(set(prompts().starters)) == 20
    assert not set(prompts().fresh) & {*prompts().carriers, *prompts().starters}
