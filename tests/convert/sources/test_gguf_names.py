import pytest

from convert.errors import UserError
from convert.sources import gguf_names

DEFAULTS = ("Q4_K_M", "Q8_0")


@pytest.mark.parametrize(
    ("name", "tag"),
    [
        ("Qwen3-8B-Q4_K_M.gguf", "Q4_K_M"),
        ("mistral-7b.q8_0.GGUF", "Q8_0"),
        ("m-IQ2_XXS-00001-of-00002.gguf", "IQ2_XXS"),
        ("Q6_K/model.gguf", "Q6_K"),
        ("m-UD-Q4_K_XL.gguf", "UD-Q4_K_XL"),
        ("m-bf16.gguf", "BF16"),
        ("Qwen2_5-7B.gguf", None),
    ],
)
def test_tag(name, tag):
    assert gguf_names.tag(name) == tag


@pytest.mark.parametrize(
    ("names", "wanted", "chosen"),
    [
        ("m-Q8_0 m-Q4_K_M m-F16", None, "m-Q4_K_M"),
        ("m-Q8_0 m-Q2_K", None, "m-Q8_0"),
        ("mmproj-Q8_0 imatrix m.imatrix m-Q2_K", None, "m-Q2_K"),
        ("m-imatrix-Q4_K_M m-Q8_0", None, "m-imatrix-Q4_K_M"),
        ("m-Q6_K m-Q6_K_L", "q6_k", "m-Q6_K"),
        ("m-BF16 m-F16", "F16", "m-F16"),
        ("m-UD-Q4_K_XL m-Q8_0", "Q4_K_XL", "m-UD-Q4_K_XL"),
        ("m-Q8_0-00002-of-00002 m-Q8_0-00001-of-00002", None, "m-Q8_0-00001-of-00002"),
    ],
)
def test_choice(names, wanted, chosen):
    files = [f"{name}.gguf" for name in names.split()]
    assert gguf_names.choose(files, "org/name", wanted, DEFAULTS) == f"{chosen}.gguf"


def test_two_models_with_one_tag_are_not_guessed_between():
    with pytest.raises(UserError, match=r"several.*a-Q4_K_M.gguf, b-Q4_K_M.gguf"):
        gguf_names.choose(["a-Q4_K_M.gguf", "b-Q4_K_M.gguf"], "org/name", None, DEFAULTS)


def test_an_absent_tag_is_answered_with_those_there_are():
    with pytest.raises(UserError, match=r"tagged Q5_K_M.*Q2_K, Q8_0"):
        gguf_names.choose(["m-Q8_0.gguf", "m-Q2_K.gguf"], "org/name", "Q5_K_M", DEFAULTS)


@pytest.mark.parametrize("draft", ["mtp-m", "eagle3-m", "dflash-m", "m-dspark"])
def test_a_draft_model_is_not_taken_for_the_model(draft):
    names = [f"{draft}-Q8_0.gguf", "m-MTP-MXFP4.gguf"]
    assert [*gguf_names.models(names)] == ["m-MTP-MXFP4.gguf"]
