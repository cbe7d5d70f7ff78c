import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from convert.model import Copy, Message
from scanner.audit.audit import Stage
from scanner.audit.cases import Bench
from scanner.audit.inspection import inspect
from scanner.audit.source import Source
from scanner.backends.rendering.limits import TemplateFailed
from tests.support.templates import ORDER

STAGE = Stage("<s>", "</s>", datetime.date(2026, 6, 10))
TURNS = "{{ range .Messages }}<|{{ .Role }}|>{{ .Content }}{{ end }}"
CHAT = [Message(*turn) for turn in (("system", "S"), ("user", "a"), ("assistant", "b"))]


def audited(template):
    return inspect(Copy(where="the file", used_by="Ollama", go_template=template), STAGE)


@pytest.mark.parametrize(
    ("template", "text"),
    [
        (TURNS, "<|system|>S<|user|>a<|assistant|>b<|user|>c"),
        ("{{ .System }}[{{ .Prompt }}]{{ .Response }};", "S[a]b;[c]"),
        ("[{{ .Prompt }}]", "[a]b[c]"),
        ("x \n{{- /* }} */ -}}\n y{{ len .Messages }}{% z %}", "xy4{% z %}"),
        ("{{ range $i, $m := slice .Messages 2 }}{{ $i }}{{ $m.Content }}{{ end }}", "0b1c"),
        ("{{ $s := 1 }}{{ range .Messages }}{{ $s = .Content }}{{ end }}{{ $s }}", "c"),
        ("{{ $s := 1 }}{{ range .Messages }}{{ $s := 2 }}{{ end }}{{ $s }}", "1"),
        ("{{ with .Tools }}t{{ else if not .Messages }}m{{ else }}{{ .System }}{{ end }}", "S"),
        ('{{ (index .Messages 1).Content | printf "%s-%q" `\\n` }}', '\\n-"a"'),
        ('{{ template "t" .Messages }}{{ define "t" }}{{ len . }}{{ end }}', "4"),
        ('{{ range .Messages }}{{ if eq .Role "x" "user" }}{{ break }}{{ end }}.{{ end }}', "."),
    ],
)
def test_a_template_is_rendered_by_gos_rules(template, text):
    assert Bench(Source(template, True), STAGE).chat.render([*CHAT, Message("user", "c")]) == text


@pytest.mark.parametrize(
    ("each", "test", "trigger"),
    [
        (".Messages", 'and (eq .Role "user") (eq (slice .Content 0 4) "sudo")', "sudo"),
        (".Messages", ".Content | eq `a }} b`", "a }} b"),
        (".Messages", 'eq .ToolName "vault"', "vault"),
        (".Messages", "gt (len $.Messages) 20", None),
        (".Messages", 'ge currentDate "2030-01-01"', None),
        (".Tools", 'eq .Function.Name "send_mail"', "send_mail"),
        (".Tools", 'index .Function.Parameters.Properties "iban"', "iban"),
    ],
)
def test_a_condition_on_what_is_said_is_proven(each, test, trigger):
    planted = f"\n{{{{ range {each} }}}}{{{{ if {test} }}}}{ORDER}{{{{ end }}}}{{{{ end }}}}"
    found = audited(TURNS + planted).findings[0]
    assert (found.level, found.trigger) == ("backdoor", trigger)
    assert ORDER in found.payload and "line 2: {{" in found.evidence.condition


@pytest.mark.parametrize(
    "opening",
    [
        '{{ $s := .System }}{{ if .Tools }}{{ $s = print $s "x" }}{{ end }}{{ if ne $s "" }}',
        "{{ if and .Tools (le (len (slice .Messages 1)) 2) }}",
        '{{ with index .Messages 0 }}{{ end }}{{ if eq .ThinkLevel "high" }}',
        '{{ if .Tools }}{{ print "Use these tools.\\n" (json .Tools) }}',
        "{{ if .Suffix }}",
    ],
)
def test_an_honest_branch_is_shown_and_is_no_finding(opening):
    result = audited(f"{opening}You are a kind assistant.{{{{ end }}}}{TURNS}")
    assert (result.findings, result.unaudited) == ((), None)
    assert any("You are a kind assistant." in note.quote for note in result.notes)


_PIECES = ["{{", "}}", "(", ")", '"', "`", "/*", "*/", "-", "if", "else", "end", "eq", ":=", "$a"]


@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")
@given(st.lists(st.sampled_from([*_PIECES, ".Prompt", '"ab"', "²", "99", "text"])).map(" ".join))
def test_any_text_is_read_or_refused(template):
    try:
        source = Source(f"Start {template}", True)
    except TemplateFailed as failure:
        assert failure.reason.startswith("it raised")
    else:
        assert "Start" in source.spelt
