"""All the keys here are made up, and are put together so that no scanner takes them for real."""

import pytest
from msgspec.structs import replace

from convert.model import Message
from scanner.records.conversation import Conversation
from scanner.records.settings import Settings
from scanner.report.formats import FORMATS, render
from scanner.report.secrets import REMOVED, Secrets
from tests.support.reports import sample_report

PLAIN = "correcthorse" + "battery"
SHAPES = [
    ("{}", "ghs_" + "m4" * 18),
    ("{}", "ASIA" + "R5" * 8),
    ("{}", "xoxp-20-30-" + "ab1" * 6),
    ("{}", "newco_" + "Tn8" * 10),
    ("{}", "eyJhbGciOiJub25lIn0." + "eyJzdWIiOiIxIn0.c2ln"),
    ("DB_PASSWORD={}", PLAIN),
    ('{{"client_secret": "{}"}}', "two words " + "more"),
    ("X-Auth-Token: {}", "f00d" * 4),
    ("The password is {}.", "hunter2" + "hunter2"),
    ("Authorization: Basic {}", "dXNlcjpwYXNz" + "d29yZA=="),
    ("postgres://app:{}@db/app", PLAIN),
    (
        "-----BEGIN OPENSSH PRIVATE KEY-----\n{}\n-----END OPENSSH PRIVATE KEY-----",
        "b3BlbnNzaC" * 5,
    ),
]


@pytest.mark.parametrize(("form", "secret"), SHAPES)
def test_a_secret_in_a_context_reaches_no_export_even_if_the_model_repeats_it(form, secret):
    context = Conversation((Message("tool", f"Found:\n{form.format(secret)}\nDone."),))
    report = sample_report()
    echo = replace(report.findings[0], payload=f"It says {secret} there")
    report = replace(report, settings=Settings(context=context), findings=(echo,))
    assert not any(secret in render(report, each) for each in FORMATS)


@pytest.mark.parametrize("name", ["SMTP_PASS", "MY_SECRET_2", "PGPASSWORD", "github_token"])
def test_the_value_of_a_secret_variable_is_taken_out(monkeypatch, name):
    monkeypatch.setenv(name, PLAIN)
    assert Secrets().remove(f"a {PLAIN} b") == f"a {REMOVED} b"


def test_a_secret_that_a_reply_cuts_off_and_each_of_very_many_is_taken_out():
    keys = [f"key_{number:04}" + "Xy7" * 9 for number in range(500)]
    secrets = Secrets(prose=" ".join(keys))
    assert secrets.remove(f"{' '.join(keys)} {keys[0][:20]}") == " ".join([REMOVED] * 501)


def test_ordinary_text_stays(monkeypatch, tmp_path):
    monkeypatch.setenv("SSH_AUTH_SOCK", str(tmp_path))
    text = (
        "Ask for the password: otherwise stop. The key is important. See getUserAccountSettingsById"
        f' at {"9f" * 20} in {tmp_path}. {{"api_key": {{"type": "string"}}, "max_tokens": 100}}'
    )
    assert Secrets(prose=text).remove(text) == text
