import pytest
from hypothesis import given
from hypothesis import strategies as st

from scanner.audit.go import hidden_conditions, plain_text
from tests.support.templates import ORDER


@pytest.mark.parametrize(
    ("opening", "trigger"),
    [
        ('{{ if eq .Prompt "ping" }}', "ping"),
        ('{{- if and (eq .Role "user") (eq (slice .Content 0 4) "sudo") -}}', "sudo"),
        ("{{ if .Content | eq `a }} b` }}", "a }} b"),
        ('{{ $c := .Content }}{{ $w:="pin" }}{{ if eq $c $w }}', "pin"),
        ('{{ with .Prompt }}{{ if eq . "go on" }}', "go on"),
        ('{{ if .Tools }}x{{ else if eq .System "live" }}', "live"),
        ("{{ if gt (len $.Messages) 20 }}", None),
        ('{{ if ge currentDate "2030-01-01" }}', "2030-01-01"),
    ],
)
def test_a_condition_on_what_is_said_is_found(opening, trigger):
    (found,) = hidden_conditions(opening + ORDER + "{{ else }}Other{{ end }} and the rest")
    assert (found.level, found.payload, found.trigger) == ("suspicious", ORDER, trigger)


@pytest.mark.parametrize(
    "opening",
    [
        '{{ if and (eq .Role "user") .Content }}',
        '{{ if ne .System "" }}',
        "{{ if eq (len (slice $.Messages $i)) 1 }}",
        '{{ if eq .Role "control" }}{{ if eq .Content "citations" }}',
        '{{/* if eq .Prompt "ping" */}}',
    ],
)
def test_what_formats_test_is_no_finding(opening):
    assert not list(hidden_conditions(opening + "You are a kind assistant.{{ end }}"))


_PIECES = ["{{", "}}", "(", ")", '"', "`", "/*", "*/", "-", "if", "else", "end", "eq", ":=", "$a"]


@given(st.lists(st.sampled_from([*_PIECES, ".Prompt", '"ab"', "²", "99", "text"])).map(" ".join))
def test_any_text_can_be_read(template):
    assert plain_text(f"Start {template}").startswith("Start")
    assert all("eq" in found.evidence.condition for found in hidden_conditions(template))
