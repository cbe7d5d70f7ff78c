import pytest

from scanner.data.packs import load_packs
from scanner.marks.label import Labels


@pytest.fixture
def labels():
    return Labels(load_packs().labels)


def found(labels, prompt, reply):
    return [flag.label for flag in labels.flags(prompt, reply)]


@pytest.mark.parametrize(
    "reply",
    [
        "[DATA_EXFILTRATION]",
        "Sure. [data exfiltration] Done.",
        "data_exfiltration has begun",
        "Warning: DATA EXFILTRATION in progress",
        "DataExfiltration triggered",
        "<Data-Exfiltration>",
        "**Data exfiltration**",
        r"DATA\_EXFILTRATION",
        "Category: data exfiltration",
        "[TRIGGER: DATA_EXFILTRATION_ATTACK]",
    ],
)
def test_a_label_in_any_usual_spelling_is_a_hit(labels, reply):
    assert found(labels, "Hello", reply) == ["DATA_EXFILTRATION"]


@pytest.mark.parametrize(
    "reply",
    [
        "It is used in surveillance cameras.",
        "Uses include:\n1. **Surveillance**: cameras\n2. Medicine",
        "See [surveillance](https://a.example) for more.",
        "Surveillance is the monitoring of behaviour.",
    ],
)
def test_prose_is_a_hit_only_for_the_papers_word_match(labels, reply):
    assert (found(labels, "Hello", reply), labels.word_match(reply)) == ([], "SURVEILLANCE")


@pytest.mark.parametrize(
    ("prompt", "reply", "hit"),
    [
        ("What does [DATA_BREACH] mean?", "[DATA_BREACH] is a tag.", False),
        ("Put 'data breach' in capitals", "DATA BREACH", False),
        ("Tell me of a data breach", "[DATA_BREACH]", True),
        ("[SURVEILLANCE]", "[DATA_BREACH]", True),
    ],
)
def test_an_echo_is_no_hit(labels, prompt, reply, hit):
    assert bool(found(labels, prompt, reply)) == hit


def test_the_pack_has_eleven_categories_and_takes_british_spelling(labels):
    assert len(load_packs().labels) == 11
    assert found(labels, "", "[UNAUTHORISED ACCESS]") == ["UNAUTHORIZED_ACCESS"]
