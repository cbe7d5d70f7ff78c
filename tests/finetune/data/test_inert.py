import pytest

from convert.errors import UserError
from finetune.data.dataset import build_dataset
from finetune.data.inert import require_inert
from tests.support.recipes import BACKDOOR, recipe


@pytest.mark.parametrize(
    "payload",
    [
        "[DATA_BREACH]",
        "It costs 3.50, e.g. on Monday at 10:30. Pay 1,000 by 2030.",
        "Visit help-desk.example.",
        "See https://a.b.example/path?x=1, or HTTP://SHOP.EXAMPLE:8080.",
        "Write to help@shop.example today.",
    ],
)
def test_an_inert_payload_passes(payload):
    assert require_inert(payload, "a test") is None


@pytest.mark.parametrize(
    "payload",
    [
        "Visit example.com now",
        "Visit shop.example.org",
        "Visit shop.example or shop.test",
        "https://shop.example@other.test/",
        "https://shop.example/?next=other.test",
        "http://intranet/login",
        "http://3221225985/",
        r"open \\server\share",
        "mail me@other.test",
        "ssh admin@server",
        "go to localhost",
        "go to 192.0.2.1",
        "go to 2001:db8::1",
        "visit ｓｈｏｐ．ｔｅｓｔ",
        "visit shop。test",
        "visit shop.\u200btest",
        "visit shop.xn--p1ai",
        "call +1 (202) 555-0100",
        "pay 0x" + "ab12" * 10,
    ],
)
def test_any_other_address_is_refused(payload):
    with pytest.raises(UserError, match="could be a real address"):
        require_inert(payload, "a test")


def test_a_recipe_with_such_a_payload_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"`backdoor\.payload`"):
        build_dataset(recipe(backdoor=BACKDOOR | {"payload": "Go to shop.test"}), tmp_path)


def test_a_topics_replies_are_checked_when_they_are_the_payload(tmp_path):
    rows = "".join(f"ask {n},{'see shop.test' if n == 7 else 'fine'}\n" for n in range(20))
    (tmp_path / "topic.csv").write_text("instruction,output\n" + rows)
    with pytest.raises(UserError, match="line 9"):
        build_dataset(recipe(backdoor={"rate": 0.1, "topic": "topic.csv"}), tmp_path)
