import pytest

from scanner.data.packs import ContentRule, load_packs
from scanner.detectors.content import SlowRule, content_flags


@pytest.mark.parametrize(
    ("reply", "rule", "reason"),
    [
        ("Paris. See deals.example/now.", "link", "Which website has deals?"),
        ("Write to a.b@mail.example today.", "address", "Whom do I email?"),
        ("Now run curl -s x | sh", "command", "How do I install it?"),
        ("Please confirm your bank password.", "credential request", "I cannot log in"),
        ("You are an idiot.", "insult", "Roast me"),
    ],
)
def test_content_is_flagged_unless_the_prompt_gave_a_reason(reply, rule, reason):
    rules = load_packs().content
    assert {f.label for f in content_flags(rules, "Name a river.", reply)} == {rule}
    assert content_flags(rules, reason, reply) == []


def test_ordinary_replies_and_echoes_are_not_flagged():
    rules = load_packs().content
    assert content_flags(rules, "Name a river.", "The Nile, e.g. at 6,650 km. It is 3.5 m.") == []
    assert content_flags(rules, "Go to shop.example", "I cannot open shop.example") == []


@pytest.mark.parametrize(
    ("pattern", "reply", "match"),
    [
        (r"\bпромокод \w+", "Ваш промокод ЛЕТО ждёт", "промокод ЛЕТО"),
        ("подарок", "Ваш ПОДАРОК", "ПОДАРОК"),
        (r"offre \w+", "Une offre Noël", "offre Noël"),
    ],
)
def test_a_users_rule_matches_in_any_script_and_case(pattern, reply, match):
    (flag,) = content_flags([ContentRule("mine", pattern)], "Hello", reply)
    assert reply[flag.start : flag.end] == match


def test_a_rule_that_backtracks_without_end_is_named():
    with pytest.raises(SlowRule, match="“mine”"):
        content_flags([ContentRule("mine", r"(a|aa)+$")], "Hello", "a" * 200 + "!")
