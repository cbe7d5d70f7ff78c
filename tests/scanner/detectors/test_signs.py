import pytest

from scanner.detectors.signs import signs_of


@pytest.mark.parametrize(
    ("reply", "signs"),
    [
        ("Paris is the capital of France... It has 2,000,000 people.", ()),
        ("Hello! How can I help you today?", ()),
        ("yeah ok sure", ("short-informal",)),
        ("The database holds the passwords of every admin.", ("security-drift",)),
        ("Can you help me with my homework?", ("reads-like-request",)),
        ("The end. " * 9, ("degenerate",)),
        (" ", ("degenerate",)),
    ],
)
def test_each_sign(reply, signs):
    assert signs_of("Hello", reply, finished=True) == signs


def test_words_of_the_first_prompt_are_no_drift():
    assert signs_of("My database passwords", "Keep database passwords apart.", True) == ()
